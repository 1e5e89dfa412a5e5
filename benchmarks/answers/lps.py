"""Large LPs, against linopy with HiGHS's default method, loaded through its direct interface."""

from __future__ import annotations

import logging

import linopy
import numpy as np
import pandas as pd
import xarray as xr

import modelang as ml
from benchmarks.answers.comparing import Case
from modelang import Sum

PEER = "linopy"
logging.getLogger("linopy").setLevel(logging.ERROR)

_YEAR = 8760
_PLANTS = ["sun", "wind", "gas"]
_BUILDING = np.array([45e3, 110e3, 50e3])
_RUNNING = np.array([0.0, 1.0, 90.0])


def _solved(m: linopy.Model) -> float:
    status = m.solve("highs", io_api="direct", output_flag=False)
    assert status == ("ok", "optimal"), status
    return float(m.objective.value)


def _labelled(values: np.ndarray, *dimensions: str) -> xr.DataArray:
    return xr.DataArray(values, coords=[_axis(*pair) for pair in zip(dimensions, values.shape, strict=True)])


def _axis(name: str, length: int) -> pd.RangeIndex:
    return pd.RangeIndex(length, name=name)


def expansion_data(hours: int, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    hour = np.arange(hours)
    daily = 900 * np.sin((hour % 24 - 9) / 12 * np.pi)
    load = 4000 + daily + 500 * np.cos(hour / _YEAR * 2 * np.pi) + rng.normal(0, 120, hours)
    sun = np.clip(np.sin((hour % 24 - 6) / 12 * np.pi), 0, 1) * np.repeat(rng.uniform(0.3, 0.9, hours // 24), 24)
    wind = np.clip(pd.Series(rng.normal(size=hours)).ewm(span=30).mean() * 1.2 + 0.35, 0, 1)
    return load, np.column_stack([sun.round(6), wind, np.ones(hours)])


def expansion(demand: np.ndarray, weather: np.ndarray) -> ml.Model:
    """What to build, with a battery and a cap on emissions, and how to run it hour by hour."""
    years = len(demand) / _YEAR
    m = ml.Model()
    T, G = m.set("T", range(len(demand))), m.set("G", _PLANTS)
    load = m.param("load", T, value=demand)
    available = m.param("available", T, G, value=weather)
    building, running = m.param("building", G, value=_BUILDING), m.param("running", G, value=_RUNNING)
    Size, Make, Battery = m.var("Size", G, lb=0), m.var("Make", T, G, lb=0), m.var("Battery", lb=0)
    Charge, Draw, Stored = (m.var(name, T, lb=0) for name in ("Charge", "Draw", "Stored"))
    m.constraint("Output", (Make[t, g] <= available[t, g] * Size[g] for t in T for g in G))
    m.constraint("Level", (Stored[t] == Stored[T.prev(t, wrap=True)] + 0.95 * Charge[t] - Draw[t] / 0.95 for t in T))
    m.constraint("Charging", (Charge[t] <= Battery for t in T))
    m.constraint("Drawing", (Draw[t] <= Battery for t in T))
    m.constraint("Room", (Stored[t] <= 4 * Battery for t in T))
    m.constraint("Balance", (Sum(Make[t, g] for g in G) + Draw[t] - Charge[t] == load[t] for t in T))
    m.constraint("Emissions", 0.4 * Sum(Make[t, "gas"] for t in T) <= 2e6 * years)
    capital = Sum(building[g] * Size[g] for g in G) + 70e3 * Battery
    m.minimize("Cost", years * capital + Sum(running[g] * Make[t, g] for t in T for g in G))
    return m


def expansion_peer(demand: np.ndarray, weather: np.ndarray) -> float:
    years = len(demand) / _YEAR
    m = linopy.Model()
    hours, plants = _axis("t", len(demand)), _axis("g", len(_PLANTS))
    size = m.add_variables(0, coords=[plants])
    make = m.add_variables(0, coords=[hours, plants])
    battery = m.add_variables(0)
    charge, draw, stored = (m.add_variables(0, coords=[hours]) for _ in range(3))
    m.add_constraints(make - _labelled(weather, "t", "g") * size <= 0)
    m.add_constraints(stored - stored.roll(t=1) - 0.95 * charge + draw / 0.95 == 0)
    m.add_constraints(charge - battery <= 0)
    m.add_constraints(draw - battery <= 0)
    m.add_constraints(stored - 4 * battery <= 0)
    m.add_constraints(make.sum("g") + draw - charge == _labelled(demand, "t"))
    m.add_constraints(0.4 * make.sel(g=_PLANTS.index("gas")).sum() <= 2e6 * years)
    capital = (_labelled(_BUILDING, "g") * size).sum() + 70e3 * battery
    m.add_objective(years * capital + (_labelled(_RUNNING, "g") * make).sum())
    return _solved(m)


def flows_data(nodes: int, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    """A ring with three chords from each node, and 30 goods that each go from one node to a fifth of the others."""
    goods = 30
    tails = np.repeat(np.arange(nodes), 4)
    steps = np.column_stack([np.ones(nodes, int), rng.integers(2, nodes, (nodes, 3))])
    heads = (tails + steps.ravel()) % nodes
    supply = -rng.random((goods, nodes)) * (rng.random((goods, nodes)) < 0.2)
    supply[np.arange(goods), rng.integers(nodes, size=goods)] -= supply.sum(axis=1)
    cost = rng.uniform(1, 10, len(tails)) * rng.uniform(0.8, 1.2, (goods, len(tails)))
    return tails, heads, supply, cost, rng.uniform(1, 3, len(tails))


def flows(
    tails: np.ndarray, heads: np.ndarray, supplies: np.ndarray, costs: np.ndarray, limits: np.ndarray
) -> ml.Model:
    """Multicommodity flow, in which more capacity can be hired."""
    m = ml.Model()
    K, N, A = m.set("K", range(len(supplies))), m.set("N", range(supplies.shape[1])), m.set("A", range(len(tails)))
    tail, head = m.param("tail", A, value=tails), m.param("head", A, value=heads)
    supply, cost = m.param("supply", K, N, value=supplies), m.param("cost", K, A, value=costs)
    limit = m.param("limit", A, value=limits)
    Flow, Hire = m.var("Flow", K, A, lb=0), m.var("Hire", A, lb=0)
    m.constraint(
        "Balance",
        (
            Sum(Flow[k, a] for a in A if tail[a] == n) - Sum(Flow[k, a] for a in A if head[a] == n) == supply[k, n]
            for k in K
            for n in N
        ),
    )
    m.constraint("Shared", (Sum(Flow[k, a] for k in K) <= limit[a] + Hire[a] for a in A))
    m.minimize("Cost", Sum(cost[k, a] * Flow[k, a] for k in K for a in A) + 50 * Sum(Hire[a] for a in A))
    return m


def flows_peer(
    tails: np.ndarray, heads: np.ndarray, supplies: np.ndarray, costs: np.ndarray, limits: np.ndarray
) -> float:
    m = linopy.Model()
    goods, arcs = _axis("k", len(supplies)), _axis("a", len(tails))
    flow, hire = m.add_variables(0, coords=[goods, arcs]), m.add_variables(0, coords=[arcs])
    leaving = flow.groupby(_labelled(tails, "a").rename("n")).sum()
    entering = flow.groupby(_labelled(heads, "a").rename("n")).sum()
    m.add_constraints(leaving - entering == _labelled(supplies, "k", "n"))
    m.add_constraints(flow.sum("k") - hire <= _labelled(limits, "a"))
    m.add_objective((_labelled(costs, "k", "a") * flow).sum() + 50 * hire.sum())
    return _solved(m)


CASES = [
    Case("capacity expansion, hours", expansion_data, expansion, expansion_peer, (4368, _YEAR), 48),
    Case("multicommodity flow, nodes", flows_data, flows, flows_peer, (100, 200), 10),
]
