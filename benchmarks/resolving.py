"""Edits and re-solves of three LPs at two sizes, beside Pyomo's persistent interface to HiGHS.

Pyomo is tuned: it is told to look only for the kind of change that is made, and not to load the values. modelang
always takes the values and checks them. The two take turns, and every objective is compared.

modelang was tuned on `transport` alone. The other two models were written afterwards.
"""

import argparse
import statistics
import time
from types import SimpleNamespace

import numpy as np
import pyomo.environ as pyo
from pyomo.contrib.solver.solvers.highs import Highs

import modelang as ml
from benchmarks.timing import print_head, print_row
from modelang import Sum

KINDS = {
    "right side": "update_parameters",
    "cost": "update_parameters",
    "bound": "update_vars",
    "fix": "update_vars",
    "cut": "check_for_new_or_removed_constraints",
}
TURN = 20
"""The number of edits that one side makes before the other takes over."""
NUTRIENTS = range(4)


def generate(side):
    """Every model has variables `X[i, j]` with costs, and a demand for each j."""
    rng = np.random.default_rng(0)
    return SimpleNamespace(
        side=range(side),
        cost=rng.uniform(1, 9, (side, side)),
        supply=rng.uniform(60, 90, side),
        demand=rng.uniform(30, 60, side),
        content=rng.uniform(0.7, 1.5, (side, len(NUTRIENTS))),
        orders=rng.uniform(0, 60 / side, (side, side)),
    )


def transport(m, data, ROWS, COLUMNS, X, demand):
    supply = m.param("supply", ROWS, value=data.supply)
    m.constraint("Supply", (Sum(X[i, j] for j in COLUMNS) <= supply[i] for i in ROWS))
    m.constraint("Demand", (Sum(X[i, j] for i in ROWS) >= demand[j] for j in COLUMNS))
    return 0


def transport_in_pyomo(m, data, side):
    m.Supply = pyo.Constraint(side, rule=lambda m, i: sum(m.X[i, j] for j in side) <= data.supply[i])
    m.Demand = pyo.Constraint(side, rule=lambda m, j: sum(m.X[i, j] for i in side) >= m.demand[j])
    return 0


def blending(m, data, FOODS, BLENDS, X, demand):
    KNOWN = m.set("NUTRIENTS", NUTRIENTS)
    stock, content = m.param("stock", FOODS, value=data.supply), m.param("content", FOODS, KNOWN, value=data.content)
    m.constraint("Stock", (Sum(X[i, j] for j in BLENDS) <= stock[i] for i in FOODS))
    m.constraint("Need", (Sum(content[i, k] * X[i, j] for i in FOODS) >= demand[j] for j in BLENDS for k in KNOWN))
    return 0


def blending_in_pyomo(m, data, side):
    m.Stock = pyo.Constraint(side, rule=lambda m, i: sum(m.X[i, j] for j in side) <= data.supply[i])
    m.Need = pyo.Constraint(
        side, NUTRIENTS, rule=lambda m, j, k: sum(data.content[i, k] * m.X[i, j] for i in side) >= m.demand[j]
    )
    return 0


def production(m, data, GOODS, WEEKS, X, demand):
    """Orders are met from stock, and each week's output keeps the staff busy."""
    orders = m.param("orders", GOODS, WEEKS, value=data.orders)
    Stock, Buy = m.var("Stock", GOODS, WEEKS, lb=0), m.var("Buy", GOODS, WEEKS, lb=0)
    m.constraint(
        "Balance",
        (
            (Stock[i, t - 1] if t > 0 else 0) + X[i, t] + Buy[i, t] - Stock[i, t] == orders[i, t]
            for i in GOODS
            for t in WEEKS
        ),
    )
    m.constraint("Staff", (Sum(X[i, t] for i in GOODS) >= demand[t] for t in WEEKS))
    return Sum(0.5 * Stock[i, t] + 12 * Buy[i, t] for i in GOODS for t in WEEKS)


def production_in_pyomo(m, data, side):
    def balance(m, i, t):
        return (m.Stock[i, t - 1] if t > 0 else 0) + m.X[i, t] + m.Buy[i, t] - m.Stock[i, t] == data.orders[i, t]

    m.Stock, m.Buy = pyo.Var(side, side, bounds=(0, None)), pyo.Var(side, side, bounds=(0, None))
    m.Balance = pyo.Constraint(side, side, rule=balance)
    m.Staff = pyo.Constraint(side, rule=lambda m, t: sum(m.X[i, t] for i in side) >= m.demand[t])
    return sum(0.5 * m.Stock[i, t] + 12 * m.Buy[i, t] for i in side for t in side)


MODELS = {
    "transport": (transport, transport_in_pyomo),
    "blending": (blending, blending_in_pyomo),
    "production": (production, production_in_pyomo),
}
"""Each function declares a model's rows, and gives what its objective has beside the cost of X."""


def with_modelang(declare, data, kind):
    """A function that makes one edit of a solved model, and gives the new optimum."""
    m = ml.Model()
    ROWS, COLUMNS = m.set("ROWS", data.side), m.set("COLUMNS", data.side)
    cost, demand = m.param("cost", ROWS, COLUMNS, value=data.cost), m.param("demand", COLUMNS, value=data.demand)
    X = m.var("X", ROWS, COLUMNS, lb=0)
    others = declare(m, data, ROWS, COLUMNS, X, demand)
    m.minimize("Cost", Sum(cost[i, j] * X[i, j] for i in ROWS for j in COLUMNS) + others)
    m.solve()

    def resolve(number, i, j, cheapest, share):
        if kind == "right side":
            demand[j] = 60 * share
        elif kind == "cost":
            cost[i, j] = share
        elif kind == "bound":
            X[cheapest, j].ub = 20 * share
        elif kind == "fix":
            X[i, j].fix(share)
        else:
            m.constraint(f"Cut{number}", X[cheapest, j] + X[i, i] <= 20 * share)
        return m.solve().objective

    return resolve


def with_pyomo(declare, data, kind, is_tuned):
    m, side = pyo.ConcreteModel(), data.side
    m.cost = pyo.Param(side, side, initialize=dict(np.ndenumerate(data.cost)), mutable=kind == "cost")
    m.demand = pyo.Param(side, initialize=dict(enumerate(data.demand)), mutable=kind == "right side")
    m.X = pyo.Var(side, side, bounds=(0, None))
    others = declare(m, data, side)
    m.Cost = pyo.Objective(expr=sum(m.cost[i, j] * m.X[i, j] for i in side for j in side) + others)
    m.Cuts = pyo.ConstraintList()
    solver = Highs()
    solver.config.load_solutions = not is_tuned
    solver.solve(m)
    if is_tuned:
        for name in solver.config.auto_updates:
            solver.config.auto_updates[name] = name == KINDS[kind]

    def resolve(number, i, j, cheapest, share):
        if kind == "right side":
            m.demand[j] = 60 * share
        elif kind == "cost":
            m.cost[i, j] = share
        elif kind == "bound":
            m.X[cheapest, j].setub(20 * share)
        elif kind == "fix":
            m.X[i, j].bounds = share, share
        else:
            m.Cuts.add(m.X[cheapest, j] + m.X[i, i] <= 20 * share)
        return solver.solve(m).incumbent_objective

    return resolve


def edits_of(data, count):
    rng = np.random.default_rng(1)
    places = rng.integers(len(data.side), size=(count, 2)).tolist()
    cheapest = data.cost.argmin(axis=0).tolist()
    return [(number, i, j, cheapest[j], rng.uniform(0.5, 1)) for number, (i, j) in enumerate(places)]


def seconds_for(edits, *contenders):
    totals = [0.0] * len(contenders)
    for first in range(0, len(edits), TURN):
        objectives = []
        for place, resolve in enumerate(contenders):
            start = time.perf_counter()
            objectives.append([resolve(*edit) for edit in edits[first : first + TURN]])
            totals[place] += time.perf_counter() - start
        np.testing.assert_allclose(*objectives, rtol=1e-7)
    return totals


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--sides", nargs="+", type=int, default=[30, 100], help="X has the square of this many")
    parser.add_argument("--edits", type=int, default=200)
    parser.add_argument("--untuned", action="store_true", help="time Pyomo as it comes")
    arguments = parser.parse_args()
    print_head("Model", "Side", "Edit", "modelang, s", "Pyomo, s", "Speed ratio")
    ratios = {kind: [] for kind in KINDS}
    for name in arguments.models:
        in_modelang, in_pyomo = MODELS[name]
        for side in arguments.sides:
            data = generate(side)
            for kind in KINDS:
                ours, theirs = seconds_for(
                    edits_of(data, arguments.edits),
                    with_modelang(in_modelang, data, kind),
                    with_pyomo(in_pyomo, data, kind, not arguments.untuned),
                )
                ratios[kind].append(theirs / ours)
                print_row(name, side, kind, ours, theirs, theirs / ours)
    print()
    print_head("Edit", "Geometric mean", "Worst")
    for kind, own in ratios.items():
        print_row(kind, statistics.geometric_mean(own), min(own))


if __name__ == "__main__":
    main()
