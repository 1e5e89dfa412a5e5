"""Small nonlinear programs that are neither convex QPs nor cone programs, beside Pyomo with the Ipopt program."""

import itertools

import numpy as np
import pyomo.environ as pyo

import modelang as ml
from benchmarks.answers.comparing import Case
from benchmarks.nonlinear import control_modelang, control_pyomo

PEER = "Pyomo with Ipopt"


def solved_by_ipopt(model):
    pyo.assert_optimal_termination(pyo.SolverFactory("ipopt").solve(model))
    return pyo.value(model.objective)


def _problem_71(x, functions):
    objective = x[0] * x[3] * (x[0] + x[1] + x[2]) + x[2]
    return objective, [x[0] * x[1] * x[2] * x[3] >= 25, sum(one**2 for one in x) == 40]


def _problem_100(x, functions):
    objective = (x[0] - 10) ** 2 + 5 * (x[1] - 12) ** 2 + x[2] ** 4 + 3 * (x[3] - 11) ** 2 + 10 * x[4] ** 6
    objective += 7 * x[5] ** 2 + x[6] ** 4 - 4 * x[5] * x[6] - 10 * x[5] - 8 * x[6]
    return objective, [
        2 * x[0] ** 2 + 3 * x[1] ** 4 + x[2] + 4 * x[3] ** 2 + 5 * x[4] <= 127,
        7 * x[0] + 3 * x[1] + 10 * x[2] ** 2 + x[3] - x[4] <= 282,
        23 * x[0] + x[1] ** 2 + 6 * x[5] ** 2 - 8 * x[6] <= 196,
        4 * x[0] ** 2 + x[1] ** 2 - 3 * x[0] * x[1] + 2 * x[2] ** 2 + 5 * x[5] - 11 * x[6] <= 0,
    ]


HOCK_SCHITTKOWSKI = {
    71: (_problem_71, [1, 5, 5, 1], [(1, 5)] * 4),
    100: (_problem_100, [1, 2, 0, 4, 0, 1, 1], [(None, None)] * 7),
}
"""By its number: each problem's formulas, its start and its bounds."""


def _charges(x, functions):
    """Thomson's problem: the energy of equal charges on a sphere."""
    points = [x[first : first + 3] for first in range(0, len(x), 3)]
    energy = 0
    for one, other in itertools.combinations(points, 2):
        energy += 1 / functions.sqrt(sum((a - b) ** 2 for a, b in zip(one, other, strict=True)))
    return energy, [sum(a**2 for a in point) == 1 for point in points]


def charges_data(count, random):
    points = random.normal(size=(count, 3))
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    return _charges, points.ravel().tolist(), [(None, None)] * points.size


def formulas_modelang(formulas, start, bounds):
    """With a variable and a constraint at a time, as a formula is written by hand or by a plain loop."""
    m = ml.Model()
    x = [m.var(f"x{i}", lb=low, ub=high, init=start[i]) for i, (low, high) in enumerate(bounds)]
    objective, rows = formulas(x, ml)
    for number, row in enumerate(rows):
        m.constraint(f"row{number}", row)
    m.minimize("objective", objective)
    return m


def formulas_pyomo(formulas, start, bounds):
    m = pyo.ConcreteModel()
    m.x = pyo.Var(range(len(start)), bounds=lambda _, i: bounds[i], initialize=dict(enumerate(start)))
    objective, rows = formulas(list(m.x.values()), pyo)
    m.rows = pyo.ConstraintList()
    for row in rows:
        m.rows.add(row)
    m.objective = pyo.Objective(expr=objective)
    return solved_by_ipopt(m)


CASES = [
    Case(
        "Hock and Schittkowski, by number",
        lambda number, random: HOCK_SCHITTKOWSKI[number],
        formulas_modelang,
        formulas_pyomo,
        sizes=(71, 100),
        tiny=71,
    ),
    Case(
        "steering an oscillator, steps",
        lambda steps, random: (steps, random.uniform(0.9, 1.1)),
        control_modelang,
        lambda *data: solved_by_ipopt(control_pyomo(*data)),
        sizes=(30, 150),
        tiny=20,
    ),
    Case("charges on a sphere, by plain loops", charges_data, formulas_modelang, formulas_pyomo, (6, 15), tiny=3),
]
