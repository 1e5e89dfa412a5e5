"""CP-SAT against brute force, on seeded random models with awkward numbers."""

from fractions import Fraction
from itertools import combinations, permutations, product

import numpy as np
import pytest
from pytest import approx

import modelang as ml

pytest.importorskip("ortools")

SEEDS = range(40)
DECIMALS = ("1", "-1", "2", "-3", "0.1", "-0.3", "2.35", "-0.07", "1000.001", "-0.0001")
NUMBERS = [*map(Fraction, DECIMALS), Fraction(1, 3), Fraction(-5, 6), Fraction(7, 60)]


class Exact:
    """The operations on fractions."""

    number = Fraction
    largest = max
    least = min

    @staticmethod
    def implies(switch, then, otherwise):
        return then if switch else otherwise


class Modelled:
    number = float
    largest = ml.Max
    least = ml.Min

    @staticmethod
    def implies(switch, then, otherwise):
        return ml.implies(switch == 1, then, otherwise)


def random_model(seed):
    """A function of three integers, two binaries and the operations, which gives the relations and the objective."""
    rng = np.random.default_rng(seed)
    coefficients = [[NUMBERS[k] for k in rng.integers(len(NUMBERS), size=4)] for _ in range(12)]
    kinds = rng.integers(8, size=3)
    big = Fraction(int(rng.choice([7, 10**4, 10**8])))
    goal = rng.integers(4)

    def written(x, y, ops):
        sums = [sum(ops.number(a) * one for a, one in zip(row, [*x, 1], strict=True)) for row in coefficients]

        def relation(kind, first, second, third):
            choices = [
                lambda: first <= second,
                lambda: first <= ops.number(big) * (1 - y[0]),
                lambda: first >= ops.number(big) * (y[1] - y[0] - 1),
                lambda: ops.implies(y[1], first <= 0, second >= 0),
                lambda: ops.implies(y[0], x[0] + 1 == x[1], x[2] - x[0] <= 1),
                lambda: abs(first) >= ops.number(Fraction("0.5")),
                lambda: ops.least(first, second) <= -1,
                lambda: ops.largest(first, second, third) + y[0] * x[1] >= x[2] * x[0],
            ]
            return choices[kind]()

        relations = [relation(kind, *sums[3 * place : 3 * place + 3]) for place, kind in enumerate(kinds)]
        extra = [0, abs(sums[10]), -ops.largest(sums[10], sums[11]), (x[0] + 2 * x[1]) * x[2] + x[1] ** 2][goal]
        return relations, sums[9] + extra + y[0] * ops.number(Fraction("0.25")) + y[1]

    return written


@pytest.mark.parametrize("seed", SEEDS)
def test_integer_models(seed):
    written = random_model(seed)
    points = product(product(range(-1, 3), repeat=3), product((0, 1), repeat=2))
    values = [value for relations, value in (written(x, y, Exact) for x, y in points) if all(relations)]
    m = ml.Model()
    x = [m.var(f"X{k}", lb=-1, ub=2, integer=True) for k in range(3)]
    relations, objective = written(x, [m.var(f"Y{k}", binary=True) for k in range(2)], Modelled)
    for number, relation in enumerate(relations):
        m.constraint(f"Row{number}", relation)
    (m.maximize if seed % 2 else m.minimize)("Goal", objective)
    solution = m.solve(solver="cpsat", gap=0)
    if not values:
        assert solution.status == "infeasible"
    else:
        best = float(max(values) if seed % 2 else min(values))
        assert (solution.status, solution.objective) == ("optimal", approx(best, abs=1e-9))


def best_order(lengths, releases, loss):
    """Over all the orders of tasks on one machine, each of which starts as soon as it can."""

    def ends(order):
        result, time = {}, -np.inf
        for task in order:
            result[task] = time = max(time, releases[task]) + lengths[task]
        return [result[task] for task in range(len(order))]

    return min(loss(ends(order)) for order in permutations(range(len(lengths))))


def keep_apart(m, style, name, one, other):
    """`one` and `other` are at most zero if the first task, or the second, comes before its fellow."""
    if style == "min":
        m.constraint(name, ml.Min(one, other) <= 0)
        return
    before = m.var(f"Before{name}", binary=True)
    if style == "implies":
        m.constraint(name, ml.implies(before == 1, one <= 0, other <= 0))
        return
    is_not_after = before
    if style == "two binaries":
        after = m.var(f"After{name}", binary=True)
        m.constraint(f"Either{name}", before + after >= 1)
        is_not_after = 1 - after
    big = {"tight": 60.5, "huge": 1e8}.get(style, 1000)
    m.constraint(f"One{name}", one <= big * (1 - before))
    m.constraint(f"Other{name}", other <= big * is_not_after)


@pytest.mark.parametrize("seed", SEEDS)
def test_schedules_in_continuous_time_with_no_horizon(seed):
    rng = np.random.default_rng(seed)
    style = ["implies", "min", "two binaries", "tight", "huge"][seed % 5]
    lengths = rng.integers(1, 900, 5) / rng.choice([100, 120])
    releases, dues = rng.integers(-50, 80, (2, 5)) / 10
    by_ends, is_sum = rng.integers(2, size=2)
    m = ml.Model()
    times = [m.var(f"T{k}", lb=releases[k] + by_ends * lengths[k]) for k in range(5)]
    starts = [time - by_ends * length for time, length in zip(times, lengths, strict=True)]
    for a, b in combinations(range(5), 2):
        keep_apart(m, style, f"Pair{a}{b}", starts[a] + lengths[a] - starts[b], starts[b] + lengths[b] - starts[a])

    def loss(ends, largest=max):
        lateness = [end - due for end, due in zip(ends, dues, strict=True)]
        return sum(0.35 * largest(late, 0) for late in lateness) if is_sum else largest(*lateness)

    m.minimize("Late", loss([start + length for start, length in zip(starts, lengths, strict=True)], ml.Max))
    solution = m.solve(solver="cpsat")
    assert (solution.status, solution.objective) == ("optimal", approx(best_order(lengths, releases, loss), abs=1e-6))
