"""Constraint bodies in normal form: `lower <= body <= upper`, with every constant in the bounds."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from modelang.algebra import nodes
from modelang.algebra.declarations import Constraint, Variable
from modelang.algebra.errors import ModelError
from modelang.algebra.nodes import Compare, Node
from modelang.algebra.rerolling import Picked, scaled_terms
from modelang.algebra.walking import walk
from modelang.compiler import families, linear, reductions
from modelang.compiler.columns import Shape
from modelang.compiler.evaluator import Evaluator
from modelang.compiler.frame import Frame, frame_over
from modelang.compiler.linear import Linear
from modelang.compiler.matrix import Integers


@dataclass(slots=True, eq=False)
class Relation:
    body: Linear
    lower: Any
    upper: Any


def compile_constraint(evaluator: Evaluator, constraint: Constraint) -> Relation:
    """All the rows of a family, in the order of its index."""
    members, body = evaluator.data.index(constraint), constraint.body
    if not members.size:
        return Relation(Linear((0,), []), 0.0, 0.0)
    if type(body) is nodes.Rows:
        return written_relations(evaluator, body.bodies)
    if type(body) is nodes.Cases:
        parts = [(relation(evaluator, one, own), rows) for one, own, rows in families.cases(evaluator, body, members)]
        families.check_covered(constraint, members, [rows for _, rows in parts])
        return _gathered(parts, (members.size,))
    return relation(evaluator, body, frame_over(constraint.indexing.keys, members))


def written_relations(evaluator: Evaluator, bodies: Sequence[Node]) -> Relation:
    """Relations with no free dummies, evaluated together."""
    simple: dict[str, list[int]] = {"<=": [], "==": [], ">=": []}
    others: list[int] = []
    for place, body in enumerate(bodies):
        (simple.get(body.operator, others) if type(body) is Compare else others).append(place)
    parts = []
    for operator, places in simple.items():
        if places:
            own: list[Any] = [bodies[place] for place in places]
            difference = families.written_rows(
                evaluator, [scaled_terms(one.left) + scaled_terms(one.right, -1.0) for one in own]
            )
            parts.append((_compared(operator, difference), np.array(places)))
    for sharing, roll in families.rolls(evaluator, [bodies[place] for place in others]):
        rows = np.array(others)[roll.places]
        parts.append((relation(sharing, roll.template, families.rolled_frame(roll, Frame())), rows))
    return _gathered(parts, (len(bodies),))


def _gathered(parts: Sequence[tuple[Relation, Integers]], shape: Shape) -> Relation:
    terms = [term for part, rows in parts for term in part.body.moved(rows)]
    lower = families.gathered([(part.lower, rows) for part, rows in parts], shape)
    return Relation(Linear(shape, terms), lower, families.gathered([(part.upper, rows) for part, rows in parts], shape))


def relation(evaluator: Evaluator, node: Node, frame: Frame) -> Relation:
    """The result's body has exactly the frame's shape."""
    match node:
        case Compare(operator, left, right):
            left, right = evaluator.quantity(left, frame), evaluator.quantity(right, frame)
            if type(right) is Linear:
                return _compared(operator, linear.add([left, right.times(-1.0)]).broadcast(frame.shape))
            return _compared(operator, Linear.lift(left, frame.shape), right)
        case nodes.Between(lower, middle, upper):
            ends = [evaluator.quantity(end, frame) for end in (lower, upper)]
            if any(type(end) is Linear for end in ends):
                raise ModelError("The ends of a range cannot hold variables. Write it as two constraints.")
            body = Linear.lift(evaluator.quantity(middle, frame), frame.shape)
            return Relation(Linear(body.shape, body.terms), ends[0] - body.constant, ends[1] - body.constant)
        case nodes.Conditional():
            branches = evaluator.branches(node, frame)
            if len(branches) == 1:
                return relation(evaluator, *branches[0])
            return _gathered([(relation(evaluator, one, own), own.parents()) for one, own in branches], frame.shape)
        case nodes.Implies(switch, then, otherwise):
            on = evaluator.quantity(switch, frame)
            _check_switch(on)
            if any(type(part) is nodes.OrderedSet for part in walk(node)):
                raise ModelError("A special ordered set cannot stand under a condition. Give it its own constraint.")
            arms = [(on, then)]
            if otherwise is not None:
                arms.append((linear.add([1.0, Linear.lift(on, frame.shape).times(-1.0)]), otherwise))
            outputs = [
                linear.elementwise("implies", [own, _excess(relation(evaluator, arm, frame))]) for own, arm in arms
            ]
            return Relation(linear.add(outputs).broadcast(frame.shape), -math.inf, 0.0)
        case nodes.AllDifferent(parts):
            terms, counts = _listed(evaluator, parts, frame)
            if not _is_whole(terms):
                raise ModelError("alldiff needs integer variables. Declare them as integers, with bounds.")
            return _structured("alldiff", terms, counts, frame)
        case nodes.OrderedSet(kind, nodes.Terms(parts)):
            return _structured(kind, *_listed(evaluator, parts, frame), frame)
    raise ModelError("A constraint needs a relation: two sides with <=, >= or == between them.")


def _compared(operator: str, left: Linear, right: Any = 0.0) -> Relation:
    body = Linear(left.shape, left.terms)
    with np.errstate(invalid="ignore"):
        bound = right if type(left.constant) is float and left.constant == 0 else right - left.constant
    if operator in ("<", ">", "!="):
        if not _is_whole(body):
            raise ModelError(
                f"A constraint with {operator} needs integer variables and coefficients, since no solver can hold a "
                "real number strictly apart from another. Use <= or >=."
            )
        if operator == "!=":
            distance = linear.elementwise("abs", [linear.add([body, -bound])])
            return Relation(distance, (bound == np.floor(bound)) * 1.0, math.inf)
        bound = np.ceil(bound) - 1 if operator == "<" else np.floor(bound) + 1
    return Relation(body, -math.inf if "<" in operator else bound, math.inf if ">" in operator else bound)


def _variables_of(source: Any) -> list[Any]:
    return source.variables if type(source) is Picked else [source]


def _is_whole(expression: Linear) -> bool:
    """Whether the terms add up to a whole number at every integer point."""
    for term in expression.terms:
        if type(term.source) is linear.Atom:
            whole = term.source.operation in ("abs", "min", "max", "square", "multiply", "prod") and all(
                _is_whole(argument) and not np.any(argument.constant % 1) for argument in term.source.arguments
            )
        else:
            whole = all(variable.integer or variable.binary for variable in _variables_of(term.source))
        if not whole or np.any(term.values * term.scale % 1):
            return False
    return True


def _check_switch(switch: Any) -> None:
    for term in switch.terms if type(switch) is Linear else ():
        for variable in _variables_of(term.source):
            if type(variable) is not Variable or not variable.binary:
                name = variable.name if type(variable) is Variable else "this"
                raise ModelError(f"The condition of an implication must be a binary variable, and {name} is not one.")


def _excess(held: Relation) -> Linear:
    """An expression that is at most zero exactly where the relation holds."""
    sides = []
    for bound, sign in ((held.upper, 1.0), (held.lower, -1.0)):
        present = np.isfinite(bound) | np.isnan(bound)
        if present.all():
            sides.append(linear.add([held.body, -bound]).times(sign))
        elif present.any():
            sides.append(linear.add([held.body, -np.where(present, bound, 0.0)]).times(sign * present))
    return linear.elementwise("max", sides) if len(sides) == 2 else sides[0] if sides else Linear(held.body.shape, [])


def _listed(
    evaluator: Evaluator, parts: Sequence[tuple[nodes.Indexing, Node]], frame: Frame
) -> tuple[Linear, Integers]:
    """The terms that the parts enumerate, in order, for one row of the frame after another; and each row's count."""
    found: list[tuple[Any, Integers]] = []
    for indexing, body in parts:
        inner = evaluator.passes(indexing, frame)
        if inner.size and type(body) is nodes.Terms:
            terms, counts = _listed(evaluator, body.parts, inner)
            found.append((terms, np.repeat(inner.parents().ravel(), counts)))
        elif inner.size:
            found.append((evaluator.quantity(body, inner), inner.parents()))
    if not any(owners.size for _, owners in found):
        return Linear((0,), []), np.zeros(frame.size, int)
    values, counts = reductions.in_segments(found, frame.size)
    return Linear.lift(values, (int(counts.sum()),)), counts


def _structured(kind: str, terms: Linear, counts: Integers, frame: Frame) -> Relation:
    """A constraint on each run of the terms, as a row that bounds its breach by zero."""
    breach = linear.segmented(kind, terms, counts, frame.shape) if counts.any() else Linear(frame.shape, [])
    return Relation(breach, -math.inf, 0.0)
