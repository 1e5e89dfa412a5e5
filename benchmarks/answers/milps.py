"""MILPs on which CP-SAT might be the wrong choice, by default and with `solver="highs"`. No ratio should be below 1."""

from itertools import combinations

import numpy as np

import modelang as ml
from benchmarks.answers import logic
from benchmarks.answers.comparing import Case
from modelang import Sum

PEER = "modelang with HiGHS"


def facilities(opening, distances):
    m = ml.Model()
    SITES = m.set("SITES", range(len(opening)))
    TOWNS = m.set("TOWNS", range(len(distances)))
    rent = m.param("rent", SITES, value=opening)
    distance = m.param("distance", TOWNS, SITES, value=distances)
    Open = m.var("Open", SITES, binary=True)
    Serve = m.var("Serve", TOWNS, SITES, binary=True)
    m.constraint("One", (Sum(Serve[t, s] for s in SITES) == 1 for t in TOWNS))
    m.constraint("Link", (Serve[t, s] <= Open[s] for t in TOWNS for s in SITES))
    travel = Sum(distance[t, s] * Serve[t, s] for t in TOWNS for s in SITES)
    m.minimize("Cost", Sum(rent[s] * Open[s] for s in SITES) + travel)
    return m


def covering_data(count, random):
    needs = {tuple(random.choice(count, 3, replace=False).tolist()) for _ in range(4 * count)}
    return random.integers(1, 100, count), sorted(needs)


def covering(costs, needs):
    """All its rows but one are clauses, and its objective is one variable."""
    m = ml.Model()
    SITES = m.set("SITES", range(len(costs)))
    NEEDS = m.set("NEEDS", needs)
    cost = m.param("cost", SITES, value=costs)
    Open = m.var("Open", SITES, binary=True)
    Total = m.var("Total", lb=0)
    m.constraint("Cover", (Open[a] + Open[b] + Open[c] >= 1 for a, b, c in NEEDS))
    m.constraint("Define", Total == Sum(cost[s] * Open[s] for s in SITES))
    m.minimize("Cost", Total)
    return m


def lot_sizing(demands):
    m = ml.Model()
    WEEKS = m.set("WEEKS", range(len(demands)))
    demand = m.param("demand", WEEKS, value=demands)
    Make = m.var("Make", WEEKS, lb=0, integer=True)
    Stock = m.var("Stock", WEEKS, lb=0, integer=True)
    Run = m.var("Run", WEEKS, binary=True)
    m.constraint("Flow", ((Stock[w - 1] if w > 0 else 0) + Make[w] == demand[w] + Stock[w] for w in WEEKS))
    m.constraint("Setup", (Make[w] <= 300 * Run[w] for w in WEEKS))
    m.minimize("Cost", Sum(200 * Run[w] + Stock[w] for w in WEEKS))
    return m


def machines(times):
    """Unrelated machines, with an order for each pair of jobs. The loads give the LP a strong bound."""
    m = ml.Model()
    JOBS = m.set("JOBS", range(len(times)))
    MACHINES = m.set("MACHINES", range(times.shape[1]))
    PAIRS = m.set("PAIRS", list(combinations(range(len(times)), 2)))
    time = m.param("time", JOBS, MACHINES, value=times)
    big = int(times.max(axis=1).sum())
    On = m.var("On", JOBS, MACHINES, binary=True)
    Before = m.var("Before", PAIRS, binary=True)
    Start = m.var("Start", JOBS, lb=0)
    Span = m.var("Span", lb=0)

    def follows(a, b, k, is_off):
        return Start[a] + time[a, k] <= Start[b] + big * (is_off + 2 - On[a, k] - On[b, k])

    m.constraint("One", (Sum(On[j, k] for k in MACHINES) == 1 for j in JOBS))
    m.constraint("End", (Start[j] + Sum(time[j, k] * On[j, k] for k in MACHINES) <= Span for j in JOBS))
    m.constraint("Load", (Sum(time[j, k] * On[j, k] for j in JOBS) <= Span for k in MACHINES))
    m.constraint("First", (follows(a, b, k, 1 - Before[a, b]) for a, b in PAIRS for k in MACHINES))
    m.constraint("Second", (follows(b, a, k, Before[a, b]) for a, b in PAIRS for k in MACHINES))
    m.minimize("Makespan", Span)
    return m


def exams_data(count, random):
    return count, [pair for pair in combinations(range(count), 2) if random.random() < 6 / count]


def exams(count, clashes):
    """A timetable with slots to spare and no objective, which any heuristic fills."""
    m = ml.Model()
    EXAMS = m.set("EXAMS", range(count))
    SLOTS = m.set("SLOTS", range(10))
    CLASHES = m.set("CLASHES", clashes)
    In = m.var("In", EXAMS, SLOTS, binary=True)
    m.constraint("One", (Sum(In[e, s] for s in SLOTS) == 1 for e in EXAMS))
    m.constraint("Clash", (In[a, s] + In[b, s] <= 1 for a, b in CLASHES for s in SLOTS))
    m.constraint("Rooms", (Sum(In[e, s] for e in EXAMS) <= count // 8 for s in SLOTS))
    m.minimize("Nothing", 0)
    return m


def landings(targets):
    """Aircraft pay for each second that they are early or late."""
    m = ml.Model()
    PLANES = m.set("PLANES", range(len(targets)))
    PAIRS = m.set("PAIRS", list(combinations(range(len(targets)), 2)))
    target = m.param("target", PLANES, value=targets)
    big = int(targets.max()) + 1000
    Land = m.var("Land", PLANES, lb=0, ub=big - 90)
    Before = m.var("Before", PAIRS, binary=True)
    m.constraint("First", (Land[a] + 90 <= Land[b] + big * (1 - Before[a, b]) for a, b in PAIRS))
    m.constraint("Second", (Land[b] + 90 <= Land[a] + big * Before[a, b] for a, b in PAIRS))
    m.minimize("Off", Sum(abs(Land[p] - target[p]) for p in PLANES))
    return m


def _case(name, data, model, sizes, *, is_held_out=False):
    def by_highs(*arguments):
        return model(*arguments).solve(solver="highs").objective

    return Case(name, data, model, by_highs, sizes, tiny=sizes[0], is_held_out=is_held_out)


def _facility_data(count, random):
    return random.integers(100, 300, count), random.integers(1, 100, (3 * count, count))


CASES = [
    _case("Facilities, sites", _facility_data, facilities, (10, 25)),
    _case("Covering, sites", covering_data, covering, (40, 80)),
    _case("Parallel machines, jobs", lambda n, random: [random.integers(5, 60, (n, 3))], machines, (10, 20)),
    _case("Small job shop, jobs and machines", logic.job_shop_data, logic.shop_modelang, ((3, 20), (5, 4))),
    _case("Lot sizing, weeks", lambda n, random: [random.integers(20, 120, n)], lot_sizing, (20, 60), is_held_out=True),
    _case("Exams", exams_data, exams, (80, 400), is_held_out=True),
    _case("Landings", lambda n, random: [random.integers(0, 200 * n, n)], landings, (12, 24), is_held_out=True),
    _case(
        "Sparse runway, aircraft",
        lambda n, random: [random.integers(0, 400 * n, n).tolist(), np.full((n, n), 90)],
        logic.runway_modelang,
        (12, 40),
        is_held_out=True,
    ),
]
