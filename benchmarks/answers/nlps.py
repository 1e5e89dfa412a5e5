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


def _rates(heat, speed, functions):
    """Of the reactions from A to B and from B to C, at a temperature in hundreds of kelvins."""
    return 4000 * speed * functions.exp(-25 / heat), 620_000 * functions.exp(-50 / heat)


def batch_modelang(steps, speed):
    """The temperatures over time that leave the most of B in a batch reactor, by implicit Euler steps."""
    m = ml.Model("batch")
    TIMES = m.set("TIMES", range(steps + 1))
    STEPS = m.set("STEPS", range(steps))
    A = m.var("A", TIMES, lb=0, ub=1, init=0.5)
    B = m.var("B", TIMES, lb=0, ub=1, init=0.5)
    Heat = m.var("Heat", STEPS, lb=2.98, ub=3.98, init=3.4)
    A[0].fix(1)
    B[0].fix(0)
    Made = m.expression("Made", (_rates(Heat[t], speed, ml)[0] * A[t + 1] ** 2 / steps for t in STEPS))
    Lost = m.expression("Lost", (_rates(Heat[t], speed, ml)[1] * B[t + 1] / steps for t in STEPS))
    m.constraint("OfA", (A[t + 1] == A[t] - Made[t] for t in STEPS))
    m.constraint("OfB", (B[t + 1] == B[t] + Made[t] - Lost[t] for t in STEPS))
    m.maximize("Yield", B[steps])
    return m


def batch_pyomo(steps, speed):
    m = pyo.ConcreteModel()
    m.a = pyo.Var(range(steps + 1), bounds=(0, 1), initialize=0.5)
    m.b = pyo.Var(range(steps + 1), bounds=(0, 1), initialize=0.5)
    m.heat = pyo.Var(range(steps), bounds=(2.98, 3.98), initialize=3.4)
    m.a[0].fix(1)
    m.b[0].fix(0)
    rates = [_rates(heat, speed, pyo) for heat in m.heat.values()]
    made = [rates[t][0] * m.a[t + 1] ** 2 / steps for t in range(steps)]
    lost = [rates[t][1] * m.b[t + 1] / steps for t in range(steps)]
    m.of_a = pyo.Constraint(range(steps), rule=lambda _, t: m.a[t + 1] == m.a[t] - made[t])
    m.of_b = pyo.Constraint(range(steps), rule=lambda _, t: m.b[t + 1] == m.b[t] + made[t] - lost[t])
    m.objective = pyo.Objective(expr=m.b[steps], sense=pyo.maximize)
    return solved_by_ipopt(m)


def ferry_modelang(currents):
    """Zermelo's problem: the headings that cross a river soonest, in strips of one width, to land straight opposite."""
    m = ml.Model("ferry")
    STRIPS = m.set("STRIPS", range(len(currents)))
    current = m.param("current", STRIPS, value=currents)
    Heading = m.var("Heading", STRIPS, lb=-1.4, ub=1.4)
    Time = m.var("Time", STRIPS, lb=0, init=1)
    m.constraint("Cross", (Time[i] * ml.cos(Heading[i]) == 1 for i in STRIPS))
    m.constraint("Land", Sum(Time[i] * (current[i] - ml.sin(Heading[i])) for i in STRIPS) == 0)
    m.minimize("Passage", Sum(Time[i] for i in STRIPS))
    return m


def ferry_pyomo(currents):
    m = pyo.ConcreteModel()
    current = currents.tolist()
    strips = range(len(current))
    m.heading = pyo.Var(strips, bounds=(-1.4, 1.4))
    m.time = pyo.Var(strips, bounds=(0, None), initialize=1)
    m.cross = pyo.Constraint(strips, rule=lambda _, i: m.time[i] * pyo.cos(m.heading[i]) == 1)
    m.land = pyo.Constraint(expr=sum(m.time[i] * (current[i] - pyo.sin(m.heading[i])) for i in strips) == 0)
    m.objective = pyo.Objective(expr=sum(m.time.values()))
    return solved_by_ipopt(m)


def prices_data(count, random):
    return random.uniform(1, 3, count), random.uniform(0.8, 1.5, count), random.uniform(0.5, 1.5, count)


def prices_modelang(appeals, sensitivities, costs):
    """The most profitable prices for products that share a market by the logit rule, when half of it can be served."""
    m = ml.Model("prices")
    GOODS = m.set("GOODS", range(len(costs)))
    appeal = m.param("appeal", GOODS, value=appeals)
    sensitivity = m.param("sensitivity", GOODS, value=sensitivities)
    cost = m.param("cost", GOODS, value=costs)
    Price = m.var("Price", GOODS, lb=0, ub=10, init=3)
    Share = m.var("Share", GOODS, lb=0, init=0.01)
    Rest = m.var("Rest", lb=0.5, init=0.6)
    m.constraint("Choice", (Share[i] == Rest * ml.exp(appeal[i] - sensitivity[i] * Price[i]) for i in GOODS))
    m.constraint("Market", Rest + Sum(Share[i] for i in GOODS) == 1)
    m.maximize("Profit", Sum((Price[i] - cost[i]) * Share[i] for i in GOODS))
    return m


def prices_pyomo(*arrays):
    m = pyo.ConcreteModel()
    appeal, sensitivity, cost = (array.tolist() for array in arrays)
    goods = range(len(cost))
    m.price = pyo.Var(goods, bounds=(0, 10), initialize=3)
    m.share = pyo.Var(goods, bounds=(0, None), initialize=0.01)
    m.rest = pyo.Var(bounds=(0.5, None), initialize=0.6)
    m.choice = pyo.Constraint(
        goods, rule=lambda _, i: m.share[i] == m.rest * pyo.exp(appeal[i] - sensitivity[i] * m.price[i])
    )
    m.market = pyo.Constraint(expr=m.rest + sum(m.share.values()) == 1)
    m.objective = pyo.Objective(expr=sum((m.price[i] - cost[i]) * m.share[i] for i in goods), sense=pyo.maximize)
    return solved_by_ipopt(m)


def tanks_modelang(count, saturation):
    """The least volume of stirred tanks in series that takes out nine tenths of a substrate, by Monod's kinetics."""
    m = ml.Model("tanks")
    TANKS = m.set("TANKS", range(count))
    Level = m.var("Level", m.set("PIPES", range(count + 1)), lb=0.1, ub=1, init=0.5)
    Volume = m.var("Volume", TANKS, lb=0, init=1)
    Level[0].fix(1)
    Level[count].fix(0.1)
    uptake = (Level[i] - Level[i + 1] == Volume[i] * Level[i + 1] / (saturation + Level[i + 1]) for i in TANKS)
    m.constraint("Uptake", uptake)
    m.minimize("Total", Sum(Volume[i] for i in TANKS))
    return m


def tanks_pyomo(count, saturation):
    m = pyo.ConcreteModel()
    m.level = pyo.Var(range(count + 1), bounds=(0.1, 1), initialize=0.5)
    m.volume = pyo.Var(range(count), bounds=(0, None), initialize=1)
    level, volume = m.level, m.volume
    level[0].fix(1)
    level[count].fix(0.1)
    m.uptake = pyo.Constraint(
        range(count),
        rule=lambda _, i: level[i] - level[i + 1] == volume[i] * level[i + 1] / (saturation + level[i + 1]),
    )
    m.objective = pyo.Objective(expr=sum(volume.values()))
    return solved_by_ipopt(m)


_MASTS = np.array([[0.0, 0.0], [10.0, 0.0], [10.0, 10.0], [0.0, 10.0], [5.0, -2.0]])


def ranges_data(count, random):
    places = random.uniform(2, 8, (count, 1, 2))
    return (np.linalg.norm(places - _MASTS, axis=2) + random.normal(0, 0.1, (count, len(_MASTS))),)


def ranges_modelang(distances):
    """The places of receivers that best fit their measured distances from five masts."""
    m = ml.Model("ranges")
    RECEIVERS = m.set("RECEIVERS", range(len(distances)))
    MASTS = m.set("MASTS", range(len(_MASTS)))
    east = m.param("east", MASTS, value=_MASTS[:, 0])
    north = m.param("north", MASTS, value=_MASTS[:, 1])
    measured = m.param("measured", RECEIVERS, MASTS, value=distances)
    X = m.var("X", RECEIVERS, init=5)
    Y = m.var("Y", RECEIVERS, init=5)
    misfit = Sum(
        (ml.sqrt((X[i] - east[j]) ** 2 + (Y[i] - north[j]) ** 2) - measured[i, j]) ** 2
        for i in RECEIVERS
        for j in MASTS
    )
    m.minimize("Misfit", misfit)
    return m


def ranges_pyomo(distances):
    m = pyo.ConcreteModel()
    m.x = pyo.Var(range(len(distances)), initialize=5)
    m.y = pyo.Var(range(len(distances)), initialize=5)
    misfit = sum(
        (pyo.sqrt((m.x[i] - east) ** 2 + (m.y[i] - north) ** 2) - measured) ** 2
        for i, own in enumerate(distances.tolist())
        for (east, north), measured in zip(_MASTS.tolist(), own, strict=True)
    )
    m.objective = pyo.Objective(expr=misfit)
    return solved_by_ipopt(m)


def lives_data(count, random):
    """The hours that each part has run, and whether it then failed or outlasted the trial."""
    hours = 3 * random.weibull(1.7, count)
    return np.minimum(hours, 4.0), 1.0 * (hours < 4)


def _log_likelihood(hours, failed, shape, scale, functions):
    hazard = functions.log(shape / scale) + (shape - 1) * functions.log(hours / scale)
    return failed * hazard - (hours / scale) ** shape


def lives_modelang(times, failures):
    m = ml.Model("lives")
    PARTS = m.set("PARTS", range(len(times)))
    hours = m.param("hours", PARTS, value=times)
    failed = m.param("failed", PARTS, value=failures)
    Shape = m.var("Shape", lb=0.1, init=1)
    Scale = m.var("Scale", lb=0.1, init=1)
    m.maximize("Likelihood", Sum(_log_likelihood(hours[i], failed[i], Shape, Scale, ml) for i in PARTS))
    return m


def lives_pyomo(times, failures):
    m = pyo.ConcreteModel()
    m.shape = pyo.Var(bounds=(0.1, None), initialize=1)
    m.scale = pyo.Var(bounds=(0.1, None), initialize=1)
    parts = zip(times.tolist(), failures.tolist(), strict=True)
    likelihood = sum(_log_likelihood(hours, failed, m.shape, m.scale, pyo) for hours, failed in parts)
    m.objective = pyo.Objective(expr=likelihood, sense=pyo.maximize)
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
    Case("hanging chain, links", chain_data, chain_modelang, chain_pyomo, (40, 200), tiny=10),
    Case(
        "economic growth, years",
        lambda years, random: (random.uniform(0.9, 1.1, years),),
        growth_modelang,
        growth_pyomo,
        sizes=(30, 150),
        tiny=5,
    ),
    Case(
        "dose and response, readings",
        response_data,
        response_modelang,
        response_pyomo,
        sizes=(48, 384),
        tiny=24,
    ),
    Case(
        "batch reactor, steps",
        lambda steps, random: (steps, random.uniform(0.9, 1.1)),
        batch_modelang,
        batch_pyomo,
        sizes=(25, 150),
        tiny=5,
        is_held_out=True,
    ),
    Case(
        "ferry across a current, strips",
        lambda strips, random: (random.uniform(0.1, 0.7, strips),),
        ferry_modelang,
        ferry_pyomo,
        sizes=(25, 200),
        tiny=4,
        is_held_out=True,
    ),
    Case("logit prices, products", prices_data, prices_modelang, prices_pyomo, (10, 100), tiny=3, is_held_out=True),
    Case(
        "tanks in series",
        lambda count, random: (count, random.uniform(0.4, 0.6)),
        tanks_modelang,
        tanks_pyomo,
        sizes=(5, 40),
        tiny=3,
        is_held_out=True,
    ),
    Case("places from ranges, receivers", ranges_data, ranges_modelang, ranges_pyomo, (5, 60), 2, is_held_out=True),
    Case("Weibull lives, parts", lives_data, lives_modelang, lives_pyomo, (50, 400), tiny=20, is_held_out=True),
]
