"""Large LPs, against linopy with HiGHS's default method, loaded through its direct interface."""

from __future__ import annotations

import logging

import linopy
import numpy as np
import pandas as pd
import xarray as xr
from pyomo.common.tee import capture_output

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
    # HiGHS prints a banner as it is loaded, before it has the options.
    with capture_output(capture_fd=True):
        status = m.solve("highs", io_api="direct", set_names=False, output_flag=False)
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


def transport_data(plants: int, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    sources, markets = rng.random((plants, 2)), rng.random((2 * plants, 2))
    distances = np.linalg.norm(sources[:, None] - markets, axis=2)
    return distances, rng.uniform(2, 2.6, plants), rng.uniform(0.5, 1.5, 2 * plants)


def transport(distances: np.ndarray, supplies: np.ndarray, demands: np.ndarray) -> ml.Model:
    """The simplex method is the best here, so this shows what the race costs."""
    m = ml.Model()
    P, M = m.set("P", range(len(supplies))), m.set("M", range(len(demands)))
    distance = m.param("distance", P, M, value=distances)
    supply, demand = m.param("supply", P, value=supplies), m.param("demand", M, value=demands)
    Ship = m.var("Ship", P, M, lb=0)
    m.constraint("Supply", (Sum(Ship[p, k] for k in M) <= supply[p] for p in P))
    m.constraint("Demand", (Sum(Ship[p, k] for p in P) >= demand[k] for k in M))
    m.minimize("Cost", Sum(distance[p, k] * Ship[p, k] for p in P for k in M))
    return m


def transport_peer(distances: np.ndarray, supplies: np.ndarray, demands: np.ndarray) -> float:
    m = linopy.Model()
    ship = m.add_variables(0, coords=[_axis("p", len(supplies)), _axis("k", len(demands))])
    m.add_constraints(ship.sum("k") <= _labelled(supplies, "p"))
    m.add_constraints(ship.sum("p") >= _labelled(demands, "k"))
    m.add_objective((_labelled(distances, "p", "k") * ship).sum())
    return _solved(m)


def grid_data(hours: int, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    """A ring of 60 buses, each with a second line to a bus nearby."""
    buses = 60
    tails = np.tile(np.arange(buses), 2)
    heads = (tails + np.append(np.ones(buses, int), rng.integers(2, 9, buses))) % buses
    daily = 1 + 0.3 * np.sin(np.arange(hours) / 12 * np.pi)
    loads = daily[:, None] * rng.uniform(50, 150, buses) * rng.uniform(0.9, 1.1, (hours, buses))
    return tails, heads, rng.uniform(5, 15, len(tails)), loads, rng.uniform(10, 80, buses), rng.uniform(50, 250, buses)


def grid(
    tails: np.ndarray,
    heads: np.ndarray,
    susceptances: np.ndarray,
    loads: np.ndarray,
    prices: np.ndarray,
    sizes: np.ndarray,
) -> ml.Model:
    """Dispatch under DC power flow, with limits on ramping, a battery at each bus, and load that can be shed."""
    m = ml.Model()
    T, B, L = m.set("T", range(len(loads))), m.set("B", range(len(prices))), m.set("L", range(len(tails)))
    tail, head = m.param("tail", L, value=tails), m.param("head", L, value=heads)
    susceptance, load = m.param("susceptance", L, value=susceptances), m.param("load", T, B, value=loads)
    price, size = m.param("price", B, value=prices), m.param("size", B, value=sizes)
    Make, Shed = m.var("Make", T, B, lb=0), m.var("Shed", T, B, lb=0)
    Stored, Angle, Flow = m.var("Stored", T, B, lb=0, ub=60), m.var("Angle", T, B), m.var("Flow", T, L, lb=-60, ub=60)
    m.constraint("Output", (Make[t, b] <= size[b] for t in T for b in B))
    m.constraint("Ramp", (Make[t, b] - Make[T.prev(t, wrap=True), b] <= 0.1 * size[b] for t in T for b in B))
    m.constraint("Ohm", (Flow[t, k] == susceptance[k] * (Angle[t, tail[k]] - Angle[t, head[k]]) for t in T for k in L))
    m.constraint("Reference", (Angle[t, 0] == 0 for t in T))
    m.constraint(
        "Balance",
        (
            Make[t, b] + Shed[t, b] + 0.99 * Stored[T.prev(t, wrap=True), b] - Stored[t, b] - load[t, b]
            == Sum(Flow[t, k] for k in L if tail[k] == b) - Sum(Flow[t, k] for k in L if head[k] == b)
            for t in T
            for b in B
        ),
    )
    m.minimize("Cost", Sum(price[b] * Make[t, b] + 1000 * Shed[t, b] for t in T for b in B))
    return m


def grid_peer(
    tails: np.ndarray,
    heads: np.ndarray,
    susceptances: np.ndarray,
    loads: np.ndarray,
    prices: np.ndarray,
    sizes: np.ndarray,
) -> float:
    m = linopy.Model()
    hours, buses, lines = _axis("t", len(loads)), _axis("b", len(prices)), _axis("k", len(tails))
    tail, head, size = _labelled(tails, "k"), _labelled(heads, "k"), _labelled(sizes, "b")
    make, shed = m.add_variables(0, size, coords=[hours, buses]), m.add_variables(0, coords=[hours, buses])
    stored, angle = m.add_variables(0, 60, coords=[hours, buses]), m.add_variables(coords=[hours, buses])
    flow = m.add_variables(-60, 60, coords=[hours, lines])
    m.add_constraints(make - make.roll(t=1) <= 0.1 * size)
    across = (1 * angle.isel(b=tail)).drop_vars("b") - (1 * angle.isel(b=head)).drop_vars("b")
    m.add_constraints(flow - _labelled(susceptances, "k") * across == 0)
    m.add_constraints(angle.sel(b=0) == 0)
    leaving = flow.groupby(tail.rename("b")).sum()
    entering = flow.groupby(head.rename("b")).sum().reindex(b=buses)
    m.add_constraints(make + shed + 0.99 * stored.roll(t=1) - stored - leaving + entering == _labelled(loads, "t", "b"))
    m.add_objective((_labelled(prices, "b") * make).sum() + 1000 * shed.sum())
    return _solved(m)


def bookings_data(legs: int, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    """Fifteen itineraries for each leg. Each flies three legs, one from each third of the network."""
    count, third = 15 * legs, legs // 3
    routes = rng.integers(third, size=(count, 3)) + third * np.arange(3)
    fares = rng.uniform(50, 150, legs)[routes].sum(axis=1) * rng.uniform(0.6, 1.4, count)
    return routes, fares, rng.gamma(2, 5, count), rng.uniform(120, 300, legs)


def bookings(routes: np.ndarray, fares: np.ndarray, demands: np.ndarray, cabins: np.ndarray) -> ml.Model:
    """Network revenue management: how many seats to sell on each itinerary."""
    m = ml.Model()
    J, L = m.set("J", range(len(fares))), m.set("L", range(len(cabins)))
    FLIES = m.set("FLIES", [(j, leg) for j, route in enumerate(routes.tolist()) for leg in route])
    fare, seats = m.param("fare", J, value=fares), m.param("seats", L, value=cabins)
    Sell = m.var("Sell", J, lb=0, ub=m.param("demand", J, value=demands))
    m.constraint("Seats", (Sum(Sell[j] for j, leg in FLIES if leg == k) <= seats[k] for k in L))
    m.maximize("Revenue", Sum(fare[j] * Sell[j] for j in J))
    return m


def bookings_peer(routes: np.ndarray, fares: np.ndarray, demands: np.ndarray, cabins: np.ndarray) -> float:
    m = linopy.Model()
    sell = m.add_variables(0, _labelled(demands, "j"))
    seats = _labelled(cabins, "k")
    for stage in routes.T:
        sold = sell.groupby(_labelled(stage, "j").rename("k")).sum()
        m.add_constraints(sold <= seats.sel(k=sold.coords["k"]))
    m.add_objective((_labelled(fares, "j") * sell).sum(), sense="max")
    return _solved(m)


def supply_data(products: int, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    """Half a year by weeks, with a peak that the 4 depots can meet only from stock, for 12 regions."""
    season = 1 + 0.5 * np.sin(np.arange(26) / 13 * np.pi)
    demands = rng.gamma(3, 1 / 3, (products, 12, 26)) * season
    return demands, rng.uniform(1, 6, (4, 12)), rng.uniform(0.5, 1.5, products), rng.uniform(0.5, 1.5, products)


def supply(demands: np.ndarray, freights: np.ndarray, efforts: np.ndarray, volumes: np.ndarray) -> ml.Model:
    """Production, stock and distribution of many products, which share the depots' hours and room."""
    m = ml.Model()
    P, R, T = (m.set(name, range(count)) for name, count in zip("PRT", demands.shape, strict=True))
    D = m.set("D", range(len(freights)))
    demand, freight = m.param("demand", P, R, T, value=demands), m.param("freight", D, R, value=freights)
    effort, volume = m.param("effort", P, value=efforts), m.param("volume", P, value=volumes)
    Make, Stock = m.var("Make", P, D, T, lb=0), m.var("Stock", P, D, T, lb=0)
    Ship, Lost = m.var("Ship", P, D, R, T, lb=0), m.var("Lost", P, R, T, lb=0)
    m.constraint(
        "Balance",
        (
            Stock[p, d, T.prev(t, wrap=True)] + Make[p, d, t] == Stock[p, d, t] + Sum(Ship[p, d, r, t] for r in R)
            for p in P
            for d in D
            for t in T
        ),
    )
    m.constraint(
        "Demand",
        (Sum(Ship[p, d, r, t] for d in D) + Lost[p, r, t] == demand[p, r, t] for p in P for r in R for t in T),
    )
    m.constraint("Hours", (Sum(effort[p] * Make[p, d, t] for p in P) <= 3.3 * len(efforts) for d in D for t in T))
    m.constraint("Room", (Sum(volume[p] * Stock[p, d, t] for p in P) <= 8 * len(volumes) for d in D for t in T))
    carriage = Sum(freight[d, r] * volume[p] * Ship[p, d, r, t] for p in P for d in D for r in R for t in T)
    holding = 0.1 * Sum(Stock[p, d, t] for p in P for d in D for t in T)
    m.minimize("Cost", carriage + holding + 20 * Sum(Lost[p, r, t] for p in P for r in R for t in T))
    return m


def supply_peer(demands: np.ndarray, freights: np.ndarray, efforts: np.ndarray, volumes: np.ndarray) -> float:
    m = linopy.Model()
    products, regions, weeks = (_axis(*pair) for pair in zip("prt", demands.shape, strict=True))
    depots, volume = _axis("d", len(freights)), _labelled(volumes, "p")
    make, stock = (m.add_variables(0, coords=[products, depots, weeks]) for _ in range(2))
    ship = m.add_variables(0, coords=[products, depots, regions, weeks])
    lost = m.add_variables(0, coords=[products, regions, weeks])
    m.add_constraints(stock.roll(t=1) + make - stock - ship.sum("r") == 0)
    m.add_constraints(ship.sum("d") + lost == _labelled(demands, "p", "r", "t"))
    m.add_constraints((_labelled(efforts, "p") * make).sum("p") <= 3.3 * len(efforts))
    m.add_constraints((volume * stock).sum("p") <= 8 * len(volumes))
    m.add_objective((_labelled(freights, "d", "r") * volume * ship).sum() + 0.1 * stock.sum() + 20 * lost.sum())
    return _solved(m)


CASES = [
    Case("capacity expansion, hours", expansion_data, expansion, expansion_peer, (4368, _YEAR), 48),
    Case("multicommodity flow, nodes", flows_data, flows, flows_peer, (100, 200), 10),
    Case("transport, plants", transport_data, transport, transport_peer, (250, 500), 5),
    Case("grid dispatch, hours", grid_data, grid, grid_peer, (48, 96), 4, is_held_out=True),
    Case("seat bookings, legs", bookings_data, bookings, bookings_peer, (900, 1800), 9, is_held_out=True),
    Case("supply chain, products", supply_data, supply, supply_peer, (40, 100), 2, is_held_out=True),
]
