"""Sets of tasks of which no two may overlap, found among the rows.

A *disjunction* is a pair of rows, `x + p <= y` and `y + q <= x`, whose conditions cannot both be false. Where every two
of some tasks have one, they share a machine. CP-SAT reasons about all the tasks of a machine at once, which on a job
shop is up to a hundred times as fast as about the pairs.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import product
from typing import NamedTuple

import numpy as np

from modelang.compiler.matrix import Booleans, Floats, Integers
from modelang.solvers.cpsat.conditions import Conditional, literals

_FEWEST_TASKS = 3


class Task(NamedTuple):
    """It runs for `length`, from a column's value plus `offset`."""

    column: int
    offset: int
    length: int


class _Order(NamedTuple):
    """The row that says `earlier + lag <= later` if a literal is true."""

    row: int
    literal: int
    earlier: int
    later: int
    lag: int


class _Disjunction(NamedTuple):
    one: _Order
    other: _Order
    links: list[int]
    """The rows that keep the two literals from both being false. There are none if one is the other's negation."""


@dataclass(frozen=True, eq=False)
class Machines:
    tasks: list[list[Task]]
    rest: Conditional
    """The rows that are still needed."""
    settled: Integers = field(default_factory=lambda: np.zeros((0, len(_Order._fields)), int))
    """The orders, as an array, whose literals nothing in `rest` reads. Each is true just if its row holds."""

    def completed(self, solution: Floats) -> Floats:
        """A solution of the machines and the other rows, with values for the binaries that were left out."""
        _, literal, earlier, later, lag = self.settled.T
        holds = solution[earlier] + lag <= solution[later]
        result = solution.copy()
        result[np.maximum(literal, ~literal)] = holds == (literal >= 0)
        return result


def machines_among(rows: Conditional, is_binary: Booleans, is_read: Booleans) -> Machines:
    """`rows` has no big-Ms, and `is_read` marks the columns that something other than a row reads."""
    disjunctions = _disjunctions(rows, is_binary)
    edges = min((_edges(disjunctions, by_ends) for by_ends in (False, True)), key=lambda own: len(set().union(*own)))
    machines = [clique for clique in _cliques(edges) if len(clique) >= _FEWEST_TASKS]
    places: dict[Task, set[int]] = defaultdict(set)
    for number, machine in enumerate(machines):
        for task in machine:
            places[task].add(number)
    uses = np.bincount(np.append(rows.matrix.indices, rows.conditions.indices), minlength=len(is_read)) + is_read
    is_kept = np.ones(len(rows), bool)
    settled: list[_Order] = []
    for (one, other, links), (first, second) in zip(disjunctions, edges, strict=True):
        own_uses = 2 if one.literal == ~other.literal else 1 + len(links)
        is_private = all(uses[max(order.literal, ~order.literal)] == own_uses for order in (one, other))
        if is_private and places[first] & places[second]:
            is_kept[[one.row, other.row, *links]] = False
            settled += (one, other)
    return Machines(
        machines, rows.take(np.flatnonzero(is_kept)), np.reshape(settled, (-1, len(_Order._fields))).astype(np.int64)
    )


def _orders(rows: Conditional) -> list[_Order]:
    chosen = np.flatnonzero(rows.differences() & (np.diff(rows.conditions.indptr) == 1) & (rows.upper < 0))
    part = rows.take(chosen)
    columns = part.matrix.indices.reshape(-1, 2)
    factors = part.matrix.data[::2]
    earlier, later = np.where(factors > 0, columns.T, columns.T[::-1])
    lags = -(part.upper.astype(np.int64) // np.abs(factors).astype(np.int64))
    table = np.column_stack([chosen, literals(part.conditions), earlier, later, lags])
    return [_Order(*order) for order in table.tolist()]


def _links(rows: Conditional, is_binary: Booleans) -> dict[tuple[int, int], list[int]]:
    """For pairs of literals, the rows that ask for one of them at least, and are met if just one is true."""
    is_pair = (np.diff(rows.matrix.indptr) == 2) & (abs(rows.matrix) @ ~is_binary == 0)
    chosen = np.flatnonzero(is_pair & (np.diff(rows.conditions.indptr) == 0))
    part = rows.take(chosen)
    columns = part.matrix.indices.reshape(-1, 2)

    def allows(first: int, second: int) -> Booleans:
        totals = part.matrix.data.reshape(-1, 2) @ [first, second]
        result: Booleans = (part.lower <= totals) & (totals <= part.upper)
        return result

    links = defaultdict(list)
    for first, second in product((0, 1), repeat=2):
        forbids = ~allows(first, second) & allows(1 - first, second) & allows(first, 1 - second)
        pairs = np.where([first, second], ~columns[forbids], columns[forbids])
        for row, (one, other) in zip(chosen[forbids].tolist(), np.sort(pairs).tolist(), strict=True):
            links[one, other].append(row)
    return links


def _disjunctions(rows: Conditional, is_binary: Booleans) -> list[_Disjunction]:
    if not (orders := _orders(rows)):
        return []
    links = _links(rows, is_binary)
    seen: dict[tuple[int, int], list[_Order]] = defaultdict(list)
    result = []
    for one in orders:
        for other in seen[one.later, one.earlier]:
            own = links.get((min(one.literal, other.literal), max(one.literal, other.literal)), [])
            if own or one.literal == ~other.literal:
                result.append(_Disjunction(one, other, own))
        seen[one.earlier, one.later].append(one)
    return result


def _edges(disjunctions: list[_Disjunction], by_ends: bool) -> list[tuple[Task, Task]]:
    """The two tasks of each, if the columns are the times at which tasks end, or else those at which they start."""

    def task(order: _Order) -> Task:
        return Task(order.later, -order.lag, order.lag) if by_ends else Task(order.earlier, 0, order.lag)

    return [(task(one), task(other)) for one, other, _ in disjunctions]


def _cliques(edges: list[tuple[Task, Task]]) -> Iterator[list[Task]]:
    """Maximal cliques that cover the edges, each grown greedily from one that is not yet covered."""
    neighbours: dict[Task, set[Task]] = defaultdict(set)
    for first, second in edges:
        neighbours[first].add(second)
        neighbours[second].add(first)
    covered: dict[Task, set[Task]] = defaultdict(set)
    for first, second in edges:
        if second in covered[first]:
            continue
        clique = [first, second]
        candidates = neighbours[first] & neighbours[second]
        for task in sorted(candidates):
            if task in candidates:
                clique.append(task)
                candidates &= neighbours[task]
        for task in clique:
            covered[task].update(clique)
        yield sorted(clique)
