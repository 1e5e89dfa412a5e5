"""The operators and functions that models are written with."""

from __future__ import annotations

import math
import numbers
from collections.abc import Callable, Iterable, Mapping
from itertools import pairwise
from typing import Any, Literal

from modelang.algebra import nodes
from modelang.algebra.declarations import Variable
from modelang.embedded import comprehensions, pieces
from modelang.embedded.formulas import Condition, Formula, Term, as_formula, call, owner
from modelang.embedded.handles import Handle
from modelang.embedded.proxy import StandIn, view_of
from modelang.embedded.tracing import is_tracing, refuse

_LARGEST_NORM_POWER = 100


def _term(item: Any) -> Formula:
    formula = as_formula(item)
    if type(formula) is Condition and formula.has_variables:
        refuse("The relation is inside the sum. Close the bracket first, as in Sum(X[i] for i in SET) <= limit.")
    return formula


def _drained(terms: Any, each: Callable[[Any], Formula], name: str) -> comprehensions.Drained:
    """The terms of a comprehension or a collection, or all the elements of an indexed declaration."""
    if type(terms) is StandIn:
        terms = view_of(terms).terms()
    if isinstance(terms, Handle) and terms.declaration.indexing.clauses:
        indexing = terms.declaration.indexing
        element = each(Term(nodes.Reference(terms.declaration, indexing.keys), terms.model, terms.has_variables))
        piece = pieces.Piece(clauses=indexing.clauses, body=element.node)
        return comprehensions.Drained([piece], terms.model, terms.has_variables, arity=0, names=[])
    if isinstance(terms, Formula | Mapping | str) or not isinstance(terms, Iterable):
        refuse(f"{name} takes a comprehension, as in {name}(X[i] for i in SET). For a dict, give its .values().")
    return comprehensions.drain(terms, each)


def _aggregate(
    operator: pieces.Operator, terms: Any, each: Callable[[Any], Formula] = _term, name: str = ""
) -> Formula:
    """`each` makes the formula that counts for one of the terms. `name` is the caller's, if not the operator's."""
    found = _drained(terms, each, name or operator.capitalize())
    if not found.pieces and operator in ("min", "max"):
        if not is_tracing():
            refuse(f"There is nothing to take the {operator} of: the loop is empty.")
        # Perhaps no member takes this branch, so the error waits for one that does.
        found.pieces = [pieces.Piece(guard=nodes.Constant(0.0), body=nodes.Constant(0.0))]
    return Term(pieces.aggregated(operator, found.pieces), found.model, found.has_variables, found.leaves)


def Sum(terms: Iterable[Any]) -> Formula:
    """The sum of a comprehension, or of all the elements of an indexed variable or parameter."""
    return _aggregate("sum", terms)


def Prod(factors: Iterable[Any]) -> Formula:
    """The product of a comprehension."""
    return _aggregate("prod", factors)


def Min(*values: Any) -> Formula:
    """The least of a comprehension, or of several arguments."""
    return _aggregate("min", values[0] if len(values) == 1 else values)


def Max(*values: Any) -> Formula:
    """The greatest of a comprehension, or of several arguments."""
    return _aggregate("max", values[0] if len(values) == 1 else values)


def quantified(operator: Literal["and", "or"], conditions: Iterable[Any]) -> Formula:
    """Whether all, or any, of some conditions on data hold."""

    def condition(item: Any) -> Formula:
        return item if isinstance(item, Formula) and not item.has_variables else as_formula(bool(item))

    found = _aggregate(operator, conditions, condition)
    return Condition(found.node, found.model, False)


def norm(terms: Iterable[Any], p: float = 2) -> Formula:
    """The p-norm of a comprehension, a list, or all the elements of an indexed variable. `p` may be `math.inf`."""
    if not isinstance(p, numbers.Real) or isinstance(p, bool) or not p >= 1:
        refuse("ml.norm takes its terms together and then a number p of 1 or more, as in ml.norm([X, Y], p=2).")
    if _LARGEST_NORM_POWER < p < math.inf:
        refuse(f"Powers above {_LARGEST_NORM_POWER} leave the range of floats. For the largest term, use p=math.inf.")
    if p == 2:
        return call("sqrt", _aggregate("sum", terms, lambda term: _term(term) ** 2, "ml.norm"))
    if p in (1, math.inf):
        return _aggregate("sum" if p == 1 else "max", terms, lambda term: abs(_term(term)), "ml.norm")
    return _aggregate("sum", terms, lambda term: abs(_term(term)) ** p, "ml.norm") ** (as_formula(1) / p)


def huber(r: Any, k: Any) -> Formula:
    """Huber's loss of a residual: `r ** 2 / 2` while `abs(r) <= k`, and `k * (abs(r) - k / 2)` beyond."""
    if as_formula(k).has_variables:
        refuse("The threshold k of ml.huber(r, k) is data, and cannot hold variables.")
    return call("huber", _term(r), k)


def between(lower: Any, body: Any, upper: Any) -> Formula:
    """The relation `lower <= body <= upper`, which Python cannot pass on in that form."""
    parts = [_term(part) for part in (lower, body, upper)]
    if parts[0].has_variables or parts[2].has_variables:
        refuse("The ends of ml.between cannot hold variables. Write it as two constraints.")
    if not parts[1].has_variables:
        return (parts[0] <= parts[1]) & (parts[1] <= parts[2])
    return Condition(nodes.Between(*(part.node for part in parts)), owner(parts), True)


def implies(condition: Any, then: Any, otherwise: Any = None) -> Formula:
    """A relation that must hold if a binary variable is 1 (`B`, `B == 1`) or is 0 (`B == 0`); and one for if not."""
    condition = as_formula(condition)
    switch, wanted = condition.node, 1.0
    match switch:
        case nodes.Compare("==", left, nodes.Constant(value)):
            switch, wanted = left, value
    variable = switch.declaration if type(switch) is nodes.Reference else None
    if not isinstance(variable, Variable) or not variable.binary or wanted not in (0, 1):
        refuse("The condition of ml.implies is a variable declared with binary=True, as in ml.implies(B == 1, X <= 5).")
    if not wanted:
        switch = nodes.Add((nodes.Constant(1.0), nodes.Negate(switch)))
    arms = [as_relation(arm).node for arm in ([then] if otherwise is None else [then, otherwise])]
    return Condition(nodes.Implies(switch, *arms), condition.model, True)


def sos1(terms: Iterable[Any]) -> Formula:
    """The constraint that at most one of the terms is not zero: a special ordered set of type 1."""
    return _ordered_set("sos1", terms)


def sos2(terms: Iterable[Any]) -> Formula:
    """The constraint that at most two of the terms are not zero, and those are neighbours in the order given."""
    if isinstance(terms, set | frozenset):
        refuse("The order of the terms of ml.sos2 matters, and a Python set has none. Give a list or a comprehension.")
    return _ordered_set("sos2", terms)


def _ordered_set(kind: Literal["sos1", "sos2"], terms: Any) -> Formula:
    def member(item: Any) -> Formula:
        formula = as_formula(item)
        if type(formula) is Condition and formula.has_variables:
            refuse(f"ml.{kind} takes quantities and not relations, as in ml.{kind}(X[i] for i in SET).")
        return formula

    found = _drained(terms, member, f"ml.{kind}")
    return Condition(nodes.OrderedSet(kind, pieces.in_order(found.pieces)), found.model, True)


def as_relation(item: Any) -> Formula:
    if type(item) is not Condition:
        if type(item).__name__ == "bool":
            refuse(
                f"This is the plain value {item}, not a relation, so Python has compared two things that hold no "
                "variable. Check that one side has a variable, and use Sum, which gives a formula even with no terms."
            )
        refuse("A constraint needs a relation, such as X + Y <= 4. Use ==, not =, for an equation.")
    node = item.node
    match node:
        case nodes.Logical("and", (nodes.Compare("<=") as low, nodes.Compare("<=") as high)) if low.right is high.left:
            # This is ml.between on a branch that has no variable.
            return Condition(nodes.Between(low.left, low.right, high.right), item.model, False)
    if type(node) is nodes.Compare and node.operator in ("<", ">", "!="):
        refuse(
            f"A constraint cannot use {node.operator}, since no solver can hold a number strictly apart from another. "
            "Use <= or >=; for integers, X < 5 is X <= 4, and X != Y is abs(X - Y) >= 1."
        )
    return item


def piecewise(argument: Any, breakpoints: Iterable[Any], values: Iterable[Any]) -> Formula:
    """The piecewise-linear function through the points `(breakpoints[k], values[k])`; the end pieces run on."""
    if not isinstance(breakpoints, Iterable) or not isinstance(values, Iterable):
        refuse("ml.piecewise takes a list of breakpoints and a list of values, as in ml.piecewise(X, [0, 5], [0, 9]).")
    places, heights = [as_formula(one) for one in breakpoints], [as_formula(one) for one in values]
    if len(places) != len(heights) or len(places) < 2:
        refuse("ml.piecewise needs at least two breakpoints, and as many values as breakpoints.")
    if any(one.has_variables for one in places + heights):
        refuse("The breakpoints and values of ml.piecewise are data, and cannot hold variables.")
    points = list(zip(places, heights, strict=True))
    slopes = [(high - low) / call("breakpoint_gap", left, right) for (left, low), (right, high) in pairwise(points)]
    hinges = [
        (after - before) * Max(argument - place, 0)
        for (before, after), place in zip(pairwise(slopes), places[1:], strict=False)
    ]
    return Sum([heights[0], slopes[0] * (argument - places[0]), *hinges])


def _function(name: str, meaning: str) -> Callable[[Any], Formula]:
    def function(argument: Any) -> Formula:
        return call(name, argument)

    function.__name__ = function.__qualname__ = name
    function.__doc__ = meaning
    return function


exp = _function("exp", "The exponential.")
log = _function("log", "The natural logarithm.")
log10 = _function("log10", "The logarithm to base 10.")
sqrt = _function("sqrt", "The square root.")
sin = _function("sin", "The sine, of radians.")
cos = _function("cos", "The cosine, of radians.")
tan = _function("tan", "The tangent, of radians.")
asin = _function("asin", "The inverse sine.")
acos = _function("acos", "The inverse cosine.")
atan = _function("atan", "The inverse tangent.")
sinh = _function("sinh", "The hyperbolic sine.")
cosh = _function("cosh", "The hyperbolic cosine.")
tanh = _function("tanh", "The hyperbolic tangent.")
floor = _function("floor", "Data, rounded down.")
ceil = _function("ceil", "Data, rounded up.")
