"""AC optimal power flow on networks of pglib-opf, whose folder PGLIB_OPF names, beside Pyomo with Ipopt."""

import math
import os
import re
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyomo.environ as pyo

import modelang as ml
from benchmarks.answers.comparing import Case
from benchmarks.answers.nlps import solved_by_ipopt
from modelang import Sum

PEER = "Pyomo with Ipopt"
FOLDER = os.environ.get("PGLIB_OPF")
_NETWORKS = {1354: "_pegase", 2000: "_goc", 2383: "wp_k", 2869: "_pegase"}
_TRIANGLE = """
mpc.baseMVA = 100;
mpc.bus = [1 3 0 0 0 0 1 1 0 1 1 1.1 0.9; 2 1 60 20 0 0 1 1 0 1 1 1.1 0.9; 3 1 50 10 0 0 1 1 0 1 1 1.1 0.9];
mpc.gen = [1 0 0 90 -90 1 100 1 90 0; 2 0 0 90 -90 1 100 1 90 0];
mpc.gencost = [2 0 0 3 0.1 5 0; 2 0 0 3 0.1 9 0];
mpc.branch = [1 2 .01 .1 0 90 0 0 0 0 1 -30 30; 2 3 .01 .1 0 90 0 0 0 0 1 -30 30; 1 3 .01 .1 0 90 0 0 0 0 1 -30 30];
"""
"""Three buses, for the untimed first solve."""


def _table(text, name):
    """A matrix of a MATPOWER case, by columns."""
    body = re.search(rf"mpc\.{name} = \[(.*?)\]", re.sub(r"%.*", "", text), re.DOTALL)[1]
    return np.array([row.split() for row in body.split(";") if row.strip()], float).T


def network(size, random):
    """The buses, generators and arcs, in units of the base power. A branch is two arcs, one from each of its ends."""
    text = _TRIANGLE if size == 3 else Path(FOLDER, f"pglib_opf_case{size}{_NETWORKS[size]}.m").read_text()
    base = float(re.search(r"baseMVA = ([\d.]+)", text)[1])
    bus, gen, cost, branch = (_table(text, name) for name in ("bus", "gen", "gencost", "branch"))
    buses = pd.DataFrame(dict(zip(["pd", "qd", "gs", "bs"], bus[2:6] / base, strict=True)))
    buses = buses.assign(bus=bus[0].astype(int), vmax=bus[11], vmin=bus[12], is_reference=bus[1] == 3)
    generators = pd.DataFrame(dict(zip(["qmax", "qmin", "pmax", "pmin"], gen[[3, 4, 8, 9]] / base, strict=True)))
    generators = generators.assign(site=gen[0].astype(int), c2=cost[4] * base**2, c1=cost[5] * base, c0=cost[6])
    generators = generators[gen[7] > 0].rename_axis("generator").reset_index()

    branch = branch[:, branch[10] > 0]
    series = 1 / (branch[2] + 1j * branch[3])
    tap = np.where(branch[8] == 0, 1.0, branch[8]) * np.exp(1j * np.radians(branch[9]))
    charged = series + 0.5j * branch[4]
    own = np.append(charged / abs(tap) ** 2, charged)
    mutual = np.append(-series / tap.conj(), -series / tap)
    arcs = pd.DataFrame({"g0": own.real, "b0": own.imag, "g": mutual.real, "b": mutual.imag})
    arcs = arcs.assign(tail=branch[:2].ravel().astype(int), head=branch[1::-1].ravel().astype(int))
    arcs = arcs.assign(rate=np.tile(branch[5] / base, 2), is_forward=arcs.index < branch.shape[1])
    arcs = arcs.assign(amin=np.tile(np.radians(branch[11]), 2), amax=np.tile(np.radians(branch[12]), 2))
    return buses, generators, arcs.rename_axis("arc").reset_index()


def _parameters(m, name, frame, key):
    """The set of a frame's rows, and a parameter for each of its other columns."""
    members = m.set(name, frame[key].tolist())
    columns = frame.drop(columns=key)
    return members, {column: m.param(column, members, value=columns[column].to_numpy() * 1) for column in columns}


def _grid_modelang(buses, generators, arcs, voltages):
    """`voltages` declares those, and gives formulas for a bus's squared magnitude and an arc's two products."""
    m = ml.Model("power flow")
    BUSES, bus = _parameters(m, "BUSES", buses, "bus")
    GENS, gen = _parameters(m, "GENS", generators, "generator")
    ARCS, arc = _parameters(m, "ARCS", arcs, "arc")
    g0, b0, g, b, tail, rate = (arc[name] for name in ("g0", "b0", "g", "b", "tail", "rate"))
    square, real, imaginary = voltages(m, BUSES, bus, ARCS, arc, buses.bus[buses.is_reference].item())
    Pg = m.var("Pg", GENS, lb=gen["pmin"], ub=gen["pmax"])
    Qg = m.var("Qg", GENS, lb=gen["qmin"], ub=gen["qmax"])
    P = m.var("P", ARCS, lb=lambda a: -rate[a], ub=rate)
    Q = m.var("Q", ARCS, lb=lambda a: -rate[a], ub=rate)
    m.constraint("Active", (P[a] == g0[a] * square(tail[a]) + g[a] * real(a) + b[a] * imaginary(a) for a in ARCS))
    m.constraint("Reactive", (Q[a] == -b0[a] * square(tail[a]) - b[a] * real(a) + g[a] * imaginary(a) for a in ARCS))
    m.constraint("Thermal", (P[a] ** 2 + Q[a] ** 2 <= rate[a] ** 2 for a in ARCS))

    def balance(name, made, flow, load, shunt, sign):
        net = (
            Sum(made[k] for k in GENS if gen["site"][k] == i) - Sum(flow[a] for a in ARCS if tail[a] == i)
            == load[i] + sign * shunt[i] * square(i)
            for i in BUSES
        )
        m.constraint(name, net)

    balance("ActiveBalance", Pg, P, bus["pd"], bus["gs"], 1)
    balance("ReactiveBalance", Qg, Q, bus["qd"], bus["bs"], -1)
    m.minimize("Cost", Sum(gen["c2"][k] * Pg[k] ** 2 + gen["c1"][k] * Pg[k] + gen["c0"][k] for k in GENS))
    return m


def _grid_pyomo(buses, generators, arcs, voltages):
    m = pyo.ConcreteModel()
    bus = {row.bus: row for row in buses.itertuples()}
    gen = {row.generator: row for row in generators.itertuples()}
    arc = {row.arc: row for row in arcs.itertuples()}
    square, real, imaginary = voltages(m, bus, arc, buses.bus[buses.is_reference].item())
    m.pg = pyo.Var(list(gen), bounds=lambda _, k: (gen[k].pmin, gen[k].pmax))
    m.qg = pyo.Var(list(gen), bounds=lambda _, k: (gen[k].qmin, gen[k].qmax))
    m.p = pyo.Var(list(arc), bounds=lambda _, a: (-arc[a].rate, arc[a].rate))
    m.q = pyo.Var(list(arc), bounds=lambda _, a: (-arc[a].rate, arc[a].rate))
    m.rows = pyo.ConstraintList()
    leaving = {i: [] for i in bus}
    sited = {i: [] for i in bus}
    for a, row in arc.items():
        leaving[row.tail].append(a)
        own, inphase, across = square(row.tail), real(a), imaginary(a)
        m.rows.add(m.p[a] == row.g0 * own + row.g * inphase + row.b * across)
        m.rows.add(m.q[a] == -row.b0 * own - row.b * inphase + row.g * across)
        m.rows.add(m.p[a] ** 2 + m.q[a] ** 2 <= row.rate**2)
    for k, row in gen.items():
        sited[row.site].append(k)
    for i, row in bus.items():
        m.rows.add(sum(m.pg[k] for k in sited[i]) - sum(m.p[a] for a in leaving[i]) == row.pd + row.gs * square(i))
        m.rows.add(sum(m.qg[k] for k in sited[i]) - sum(m.q[a] for a in leaving[i]) == row.qd - row.bs * square(i))
    m.objective = pyo.Objective(expr=sum(row.c2 * m.pg[k] ** 2 + row.c1 * m.pg[k] + row.c0 for k, row in gen.items()))
    return solved_by_ipopt(m)


def _polar_modelang(m, BUSES, bus, ARCS, arc, reference):
    tail, head, least, most = (arc[name] for name in ("tail", "head", "amin", "amax"))
    V = m.var("V", BUSES, lb=bus["vmin"], ub=bus["vmax"], init=1)
    Angle = m.var("Angle", BUSES)
    Angle[reference].fix(0)
    spread = (ml.between(least[a], Angle[tail[a]] - Angle[head[a]], most[a]) for a in ARCS if arc["is_forward"][a] == 1)
    m.constraint("Spread", spread)
    return (
        lambda i: V[i] ** 2,
        lambda a: V[tail[a]] * V[head[a]] * ml.cos(Angle[tail[a]] - Angle[head[a]]),
        lambda a: V[tail[a]] * V[head[a]] * ml.sin(Angle[tail[a]] - Angle[head[a]]),
    )


def _polar_pyomo(m, bus, arc, reference):
    m.v = pyo.Var(list(bus), bounds=lambda _, i: (bus[i].vmin, bus[i].vmax), initialize=1)
    m.angle = pyo.Var(list(bus), initialize=0)
    m.angle[reference].fix(0)
    spread = {a: m.angle[row.tail] - m.angle[row.head] for a, row in arc.items()}
    forward = [a for a, row in arc.items() if row.is_forward]
    m.spread = pyo.Constraint(forward, rule=lambda _, a: (arc[a].amin, spread[a], arc[a].amax))
    return (
        lambda i: m.v[i] ** 2,
        lambda a: m.v[arc[a].tail] * m.v[arc[a].head] * pyo.cos(spread[a]),
        lambda a: m.v[arc[a].tail] * m.v[arc[a].head] * pyo.sin(spread[a]),
    )


def _rectangular_modelang(m, BUSES, bus, ARCS, arc, reference):
    tail, head = arc["tail"], arc["head"]
    E = m.var("E", BUSES, init=1)
    F = m.var("F", BUSES)
    F[reference].fix(0)

    def square(i):
        return E[i] ** 2 + F[i] ** 2

    def real(a):
        return E[tail[a]] * E[head[a]] + F[tail[a]] * F[head[a]]

    def imaginary(a):
        return F[tail[a]] * E[head[a]] - E[tail[a]] * F[head[a]]

    m.constraint("Voltage", (ml.between(bus["vmin"][i] ** 2, square(i), bus["vmax"][i] ** 2) for i in BUSES))
    # Each of a branch's two arcs limits the angle on one side.
    m.constraint("Spread", (imaginary(a) <= ml.tan(arc["amax"][a]) * real(a) for a in ARCS))
    return square, real, imaginary


def _rectangular_pyomo(m, bus, arc, reference):
    m.e = pyo.Var(list(bus), initialize=1)
    m.f = pyo.Var(list(bus), initialize=0)
    m.f[reference].fix(0)

    def square(i):
        return m.e[i] ** 2 + m.f[i] ** 2

    def real(a):
        return m.e[arc[a].tail] * m.e[arc[a].head] + m.f[arc[a].tail] * m.f[arc[a].head]

    def imaginary(a):
        return m.f[arc[a].tail] * m.e[arc[a].head] - m.e[arc[a].tail] * m.f[arc[a].head]

    m.voltage = pyo.Constraint(list(bus), rule=lambda _, i: (bus[i].vmin ** 2, square(i), bus[i].vmax ** 2))
    m.spread = pyo.Constraint(list(arc), rule=lambda _, a: imaginary(a) <= math.tan(arc[a].amax) * real(a))
    return square, real, imaginary


def _case(name, ours, peer, sizes, *, is_held_out):
    builders = partial(_grid_modelang, voltages=ours), partial(_grid_pyomo, voltages=peer)
    return Case(name, network, *builders, sizes, tiny=3, is_held_out=is_held_out)


CASES = [
    _case("polar voltages, buses", _polar_modelang, _polar_pyomo, (1354, 2869), is_held_out=False),
    _case("rectangular voltages, buses", _rectangular_modelang, _rectangular_pyomo, (1354, 2869), is_held_out=True),
    _case("polar on other networks, buses", _polar_modelang, _polar_pyomo, (2000, 2383), is_held_out=True),
]
if not FOLDER:
    __doc__ += " It is not set, so there are no cases."
    CASES = []
