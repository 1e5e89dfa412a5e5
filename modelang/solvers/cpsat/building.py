"""A problem in whole numbers, as CP-SAT's model. Its message is filled directly, which is thrice as fast as its API."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from ortools.sat.python import cp_model

from modelang.calculus.intervals import span
from modelang.calculus.operations import Interval
from modelang.compiler import affine
from modelang.compiler.matrix import Affine, Floats
from modelang.solvers.cpsat.conditions import Conditional, literals
from modelang.solvers.cpsat.machines import Task
from modelang.solvers.cpsat.whole import Term, Whole

_INFINITY = 2.0**62
"""No sum reaches it, so a limit from here on says nothing more than one at it."""


def _integers(values: Floats) -> list[int]:
    result: list[int] = np.clip(values, -_INFINITY, _INFINITY).astype(np.int64).tolist()
    return result


def _sums(rows: Any) -> Iterator[tuple[list[int], list[int]]]:
    """The columns and the coefficients of each row of a sparse matrix."""
    columns = rows.indices.tolist()
    coefficients = _integers(rows.data)
    for first, last in pairwise(rows.indptr.tolist()):
        yield columns[first:last], coefficients[first:last]


class _Expression(NamedTuple):
    columns: list[int]
    coefficients: list[int]
    constant: int = 0

    def negated(self) -> _Expression:
        return _Expression(self.columns, [-coefficient for coefficient in self.coefficients], -self.constant)

    def write(self, message: Any) -> None:
        message.vars.extend(self.columns)
        message.coeffs.extend(self.coefficients)
        message.offset = self.constant


def built(whole: Whole, most: float = np.inf, hint: Floats | None = None) -> Any:
    """The model, with `costs @ z` at most `most`. Its first variables are z, of which `hint` may suggest values."""
    model = cp_model.CpModel()
    proto = model.proto
    for domain in zip(*map(_integers, whole.bounds), strict=True):
        proto.variables.add().domain.extend(domain)
    _add_rows(proto, whole.machines.rest)
    _add_machines(proto, whole.machines.tasks)
    for term in whole.terms:
        _add_term(proto, term, whole.bounds)
    if len(priced := np.flatnonzero(whole.costs)):
        proto.objective.vars.extend(priced.tolist())
        proto.objective.coeffs.extend(_integers(whole.costs[priced]))
        if most < np.inf:
            proto.objective.domain.extend(_integers(np.array([-np.inf, most])))
    if hint is not None:
        proto.solution_hint.vars.extend(list(range(len(hint))))
        proto.solution_hint.values.extend(_integers(hint))
    return model


def _add_rows(proto: Any, rows: Conditional) -> None:
    conditions = literals(rows.conditions).tolist()
    ends = pairwise(rows.conditions.indptr.tolist())
    limits = zip(_integers(rows.lower), _integers(rows.upper), strict=True)
    add = proto.constraints.add
    for (columns, coefficients), domain, (first, last) in zip(_sums(rows.matrix), limits, ends, strict=True):
        constraint = add()
        if first < last:
            constraint.enforcement_literal.extend(conditions[first:last])
        row = constraint.linear
        row.vars.extend(columns)
        row.coeffs.extend(coefficients)
        # An empty domain is how CP-SAT is told that no whole number lies between the limits.
        row.domain.extend(domain if domain[0] <= domain[1] else ())


def _add_machines(proto: Any, machines: list[list[Task]]) -> None:
    intervals: dict[Task, int] = {}
    for task in dict.fromkeys(task for machine in machines for task in machine):
        intervals[task] = len(proto.constraints)
        interval = proto.constraints.add().interval
        _Expression([task.column], [1], task.offset).write(interval.start)
        _Expression([task.column], [1], task.offset + task.length).write(interval.end)
        interval.size.offset = task.length
    for machine in machines:
        proto.constraints.add().no_overlap.intervals.extend([intervals[task] for task in machine])


def _add_term(proto: Any, term: Term, bounds: Interval) -> None:
    takes_sums = term.operation in ("abs", "min", "max")
    parts: list[list[_Expression]] = [[] for _ in term.columns]
    for argument in term.arguments:
        for owner, expression in zip(
            term.owners.tolist(), _expressions(proto, argument, bounds, takes_sums), strict=True
        ):
            parts[owner].append(expression)
    for column, expressions in zip(term.columns.tolist(), parts, strict=True):
        constraint = proto.constraints.add()
        target = _Expression([column], [1])
        match term.operation:
            case "alldiff":
                message = constraint.all_diff
            case "multiply" | "square":
                message = constraint.int_prod
                expressions = [expressions[0], expressions[-1]]
            case "abs":
                message = constraint.lin_max
                expressions = [expressions[0], expressions[0].negated()]
            case "max":
                message = constraint.lin_max
            case "min":
                message = constraint.lin_max
                target = target.negated()
                expressions = [expression.negated() for expression in expressions]
            case other:
                raise AssertionError(f"The normal form has left a step of {other}.")
        if term.operation != "alldiff":
            target.write(message.target)
        for expression in expressions:
            expression.write(message.exprs.add())


def _expressions(proto: Any, vector: Affine, bounds: Interval, takes_sums: bool) -> Iterator[_Expression]:
    """The rows of a vector. Unless the constraint takes sums, each sum is given a variable of its own."""
    rows = affine.sparse(vector.matrix, len(bounds[0])).tocsr()
    ranges = zip(*map(_integers, span(vector, bounds)), strict=True)
    for (columns, coefficients), constant, domain in zip(_sums(rows), _integers(vector.constant), ranges, strict=True):
        if takes_sums or len(columns) <= 1:
            yield _Expression(columns, coefficients, constant)
            continue
        column = len(proto.variables)
        proto.variables.add().domain.extend(domain)
        row = proto.constraints.add().linear
        row.vars.extend([*columns, column])
        row.coeffs.extend([*coefficients, -1])
        row.domain.extend([-constant, -constant])
        yield _Expression([column], [1])
