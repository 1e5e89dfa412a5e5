"""Small nonlinear programs that are neither convex QPs nor cone programs, beside Pyomo with the Ipopt program."""

import itertools

import numpy as np
import pyomo.environ as pyo

import modelang as ml
from benchmarks.answers.comparing import Case
from benchmarks.nonlinear import control_modelang, control_pyomo
from modelang import Sum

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


def chain_data(links, random):
    """A chain of a given length hangs between two posts that are one apart, and starts as a parabola."""
    height = random.uniform(2.5, 3.5)
    places = np.linspace(0, 1, links + 1)
    return height, 1 + (height - 1) * places * (2 * places - 1), (height - 1) * (4 * places - 1)


def chain_modelang(height, heights, slopes):
    m = ml.Model("chain")
    links = len(heights) - 1
    NODES = m.set("NODES", range(links + 1))
    LINKS = m.set("LINKS", range(links))
    Y = m.var("Y", NODES, init=heights)
    Slope = m.var("Slope", NODES, init=slopes)
    Y[0].fix(1)
    Y[links].fix(height)
    Arc = m.expression("Arc", (ml.sqrt(1 + Slope[i] ** 2) / (2 * links) for i in NODES))
    m.constraint("Rise", (Y[i + 1] == Y[i] + (Slope[i] + Slope[i + 1]) / (2 * links) for i in LINKS))
    m.constraint("Length", Sum(Arc[i] + Arc[i + 1] for i in LINKS) == 4)
    m.minimize("Energy", Sum(Y[i] * Arc[i] + Y[i + 1] * Arc[i + 1] for i in LINKS))
    return m


def chain_pyomo(height, heights, slopes):
    m = pyo.ConcreteModel()
    links = len(heights) - 1
    m.y = pyo.Var(range(links + 1), initialize=dict(enumerate(heights.tolist())))
    m.slope = pyo.Var(range(links + 1), initialize=dict(enumerate(slopes.tolist())))
    m.y[0].fix(1)
    m.y[links].fix(height)
    arc = [pyo.sqrt(1 + slope**2) / (2 * links) for slope in m.slope.values()]
    m.rise = pyo.Constraint(
        range(links), rule=lambda _, i: m.y[i + 1] == m.y[i] + (m.slope[i] + m.slope[i + 1]) / (2 * links)
    )
    m.length = pyo.Constraint(expr=sum(arc[i] + arc[i + 1] for i in range(links)) == 4)
    m.objective = pyo.Objective(expr=sum(m.y[i] * arc[i] + m.y[i + 1] * arc[i + 1] for i in range(links)))
    return solved_by_ipopt(m)


def growth_modelang(productivity):
    """Ramsey's model: each year's output is consumed or invested, and to add capital quickly costs more."""
    m = ml.Model("growth")
    years = len(productivity)
    YEARS = m.set("YEARS", range(years))
    level = m.param("level", YEARS, value=productivity)
    Capital = m.var("Capital", m.set("DATES", range(years + 1)), lb=1, init=3)
    Use = m.var("Use", YEARS, lb=0.01, init=1)
    Invest = m.var("Invest", YEARS, lb=0, init=0.3)
    Capital[0].fix(3)
    spending = (Use[t] + Invest[t] + Invest[t] ** 2 / Capital[t] == level[t] * Capital[t] ** 0.3 for t in YEARS)
    m.constraint("Output", spending)
    m.constraint("Wear", (Capital[t + 1] == 0.92 * Capital[t] + Invest[t] for t in YEARS))
    m.maximize("Welfare", Sum(0.97**t * ml.log(Use[t]) for t in YEARS))
    return m


def growth_pyomo(productivity):
    m = pyo.ConcreteModel()
    level = productivity.tolist()
    years = range(len(level))
    m.capital = pyo.Var(range(len(level) + 1), bounds=(1, None), initialize=3)
    m.use = pyo.Var(years, bounds=(0.01, None), initialize=1)
    m.invest = pyo.Var(years, bounds=(0, None), initialize=0.3)
    capital, use, invest = m.capital, m.use, m.invest
    capital[0].fix(3)
    m.output = pyo.Constraint(
        years, rule=lambda _, t: use[t] + invest[t] + invest[t] ** 2 / capital[t] == level[t] * capital[t] ** 0.3
    )
    m.wear = pyo.Constraint(years, rule=lambda _, t: capital[t + 1] == 0.92 * capital[t] + invest[t])
    m.objective = pyo.Objective(expr=sum(0.97**t * pyo.log(use[t]) for t in years), sense=pyo.maximize)
    return solved_by_ipopt(m)


def _response(dose, floor, rise, middle, steepness, functions):
    return floor + rise / (1 + functions.exp(steepness * (middle - dose)))


_RESPONSE_START = {"floor": 0.0, "rise": 1.0, "middle": 0.5, "steepness": 1.0}


def response_data(count, random):
    doses = random.uniform(-3, 3, count)
    return doses, _response(doses, 0.2, 2.0, -0.4, 1.8, np) + random.normal(0, 0.1, count)


def response_modelang(doses, readings):
    m = ml.Model("response")
    WELLS = m.set("WELLS", range(len(doses)))
    dose = m.param("dose", WELLS, value=doses)
    reading = m.param("reading", WELLS, value=readings)
    unknowns = [m.var(name, init=value) for name, value in _RESPONSE_START.items()]
    m.minimize("Squares", Sum((reading[i] - _response(dose[i], *unknowns, ml)) ** 2 for i in WELLS))
    return m


def response_pyomo(doses, readings):
    m = pyo.ConcreteModel()
    m.b = pyo.Var(list(_RESPONSE_START), initialize=_RESPONSE_START)
    wells = zip(doses.tolist(), readings.tolist(), strict=True)
    m.objective = pyo.Objective(expr=sum((y - _response(dose, *m.b.values(), pyo)) ** 2 for dose, y in wells))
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
    Case("hanging chain, links", chain_data, chain_modelang, chain_pyomo, (40, 200), tiny=10, is_held_out=True),
    Case(
        "economic growth, years",
        lambda years, random: (random.uniform(0.9, 1.1, years),),
        growth_modelang,
        growth_pyomo,
        sizes=(30, 150),
        tiny=5,
        is_held_out=True,
    ),
    Case(
        "dose and response, readings",
        response_data,
        response_modelang,
        response_pyomo,
        sizes=(48, 384),
        tiny=24,
        is_held_out=True,
    ),
]
