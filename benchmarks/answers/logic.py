"""Job shops and the like, written with big-Ms on both sides, beside Pyomo with HiGHS. They need the extra `cpsat`."""

from itertools import combinations

import numpy as np
import pyomo.environ as pyo

import modelang as ml
from benchmarks.answers.comparing import Case
from modelang import Sum

PEER = "Pyomo with HiGHS"
_PEER_SECONDS = 20


def solved_by_highs(model):
    results = pyo.SolverFactory("highs").solve(model, timelimit=_PEER_SECONDS, load_solutions=False)
    if results.solver.termination_condition == pyo.TerminationCondition.maxTimeLimit:
        return None
    pyo.assert_optimal_termination(results)
    model.solutions.load_from(results)
    return pyo.value(model.objective)


def job_shop_data(size, random):
    """The tasks' times, the pairs that follow one another in a job, and the pairs that share a machine."""
    jobs, steps = size
    machines = np.concatenate([random.permutation(steps) for _ in range(jobs)])
    routes = [(task, task + 1) for task in range(jobs * steps) if (task + 1) % steps]
    pairs = [(a, b) for a, b in combinations(range(jobs * steps), 2) if machines[a] == machines[b]]
    return random.integers(1, 100, jobs * steps).tolist(), routes, pairs


def shop_modelang(times, routes, pairs):
    m = ml.Model()
    TASKS = m.set("TASKS", range(len(times)))
    PAIRS = m.set("PAIRS", pairs)
    time = m.param("time", TASKS, value=times)
    big = sum(times)
    Start = m.var("Start", TASKS, lb=0)
    Before = m.var("Before", PAIRS, binary=True)
    Span = m.var("Span", lb=0)
    if routes:
        ROUTES = m.set("ROUTES", routes)
        m.constraint("Route", (Start[a] + time[a] <= Start[b] for a, b in ROUTES))
    m.constraint("End", (Start[t] + time[t] <= Span for t in TASKS))
    m.constraint("First", (Start[a] + time[a] <= Start[b] + big * (1 - Before[a, b]) for a, b in PAIRS))
    m.constraint("Second", (Start[b] + time[b] <= Start[a] + big * Before[a, b] for a, b in PAIRS))
    m.minimize("Makespan", Span)
    return m


def shop_pyomo(time, routes, pairs):
    m = pyo.ConcreteModel()
    tasks = range(len(time))
    big = sum(time)
    m.start = pyo.Var(tasks, within=pyo.NonNegativeReals)
    m.before = pyo.Var(pairs, within=pyo.Binary)
    m.span = pyo.Var(within=pyo.NonNegativeReals)
    m.route = pyo.Constraint(routes, rule=lambda m, a, b: m.start[a] + time[a] <= m.start[b])
    m.end = pyo.Constraint(tasks, rule=lambda m, t: m.start[t] + time[t] <= m.span)
    m.one = pyo.Constraint(pairs, rule=lambda m, a, b: m.start[a] + time[a] <= m.start[b] + big * (1 - m.before[a, b]))
    m.other = pyo.Constraint(pairs, rule=lambda m, a, b: m.start[b] + time[b] <= m.start[a] + big * m.before[a, b])
    m.objective = pyo.Objective(expr=m.span)
    return solved_by_highs(m)


_STRIP_WIDTH = 15


def strip_modelang(widths, heights):
    m = ml.Model()
    BOXES = m.set("BOXES", range(len(widths)))
    PAIRS = m.set("PAIRS", [(a, b) for a in range(len(widths)) for b in range(len(widths)) if a != b])
    width = m.param("width", BOXES, value=widths)
    height = m.param("height", BOXES, value=heights)
    X = m.var("X", BOXES, lb=0)
    Y = m.var("Y", BOXES, lb=0)
    Left = m.var("Left", PAIRS, binary=True)
    Below = m.var("Below", PAIRS, binary=True)
    Top = m.var("Top", lb=0)
    big = sum(heights)
    m.constraint("Inside", (X[b] + width[b] <= _STRIP_WIDTH for b in BOXES))
    m.constraint("Under", (Y[b] + height[b] <= Top for b in BOXES))
    m.constraint("Across", (X[a] + width[a] <= X[b] + _STRIP_WIDTH * (1 - Left[a, b]) for a, b in PAIRS))
    m.constraint("Along", (Y[a] + height[a] <= Y[b] + big * (1 - Below[a, b]) for a, b in PAIRS))
    m.constraint("Apart", (Left[a, b] + Left[b, a] + Below[a, b] + Below[b, a] >= 1 for a, b in PAIRS if a < b))
    m.minimize("Length", Top)
    return m


def strip_pyomo(width, height):
    m = pyo.ConcreteModel()
    boxes = range(len(width))
    pairs = [(a, b) for a in boxes for b in boxes if a != b]
    m.x = pyo.Var(boxes, bounds=lambda _, b: (0, _STRIP_WIDTH - width[b]))
    m.y = pyo.Var(boxes, within=pyo.NonNegativeReals)
    m.left = pyo.Var(pairs, within=pyo.Binary)
    m.below = pyo.Var(pairs, within=pyo.Binary)
    m.top = pyo.Var(within=pyo.NonNegativeReals)
    m.under = pyo.Constraint(boxes, rule=lambda m, b: m.y[b] + height[b] <= m.top)
    m.apart = pyo.ConstraintList()
    for a, b in pairs:
        m.apart.add(m.x[a] + width[a] <= m.x[b] + _STRIP_WIDTH * (1 - m.left[a, b]))
        m.apart.add(m.y[a] + height[a] <= m.y[b] + sum(height) * (1 - m.below[a, b]))
        if a < b:
            m.apart.add(m.left[a, b] + m.left[b, a] + m.below[a, b] + m.below[b, a] >= 1)
    m.objective = pyo.Objective(expr=m.top)
    return solved_by_highs(m)


def graph_data(count, random):
    return count, [pair for pair in combinations(range(count), 2) if random.random() < 0.3], 10


def colouring_modelang(count, edges, colours):
    m = ml.Model()
    NODES = m.set("NODES", range(count))
    EDGES = m.set("EDGES", edges)
    COLOURS = m.set("COLOURS", range(colours))
    Has = m.var("Has", NODES, COLOURS, binary=True)
    Used = m.var("Used", COLOURS, binary=True)
    m.constraint("One", (Sum(Has[n, c] for c in COLOURS) == 1 for n in NODES))
    m.constraint("Differ", (Has[a, c] + Has[b, c] <= Used[c] for a, b in EDGES for c in COLOURS))
    m.minimize("Colours", Sum(Used[c] for c in COLOURS))
    return m


def colouring_pyomo(count, edges, colour_count):
    m = pyo.ConcreteModel()
    nodes = range(count)
    colours = range(colour_count)
    m.has = pyo.Var(nodes, colours, within=pyo.Binary)
    m.used = pyo.Var(colours, within=pyo.Binary)
    m.one = pyo.Constraint(nodes, rule=lambda m, n: sum(m.has[n, c] for c in colours) == 1)
    m.differ = pyo.Constraint(edges, colours, rule=lambda m, a, b, c: m.has[a, c] + m.has[b, c] <= m.used[c])
    m.objective = pyo.Objective(expr=sum(m.used[c] for c in colours))
    return solved_by_highs(m)


def open_shop_data(size, random):
    """As for a job shop, but a job's steps may come in any order."""
    tasks = range(size * size)
    pairs = [(a, b) for a, b in combinations(tasks, 2) if a // size == b // size or a % size == b % size]
    return random.integers(1, 100, len(tasks)).tolist(), [], pairs


def flexible_data(size, random):
    """Each task may run on one of two machines, with a time for each. `clashes` has the pairs that may meet on one."""
    jobs, steps = size
    tasks = range(jobs * steps)
    times = {(t, k): int(random.integers(1, 100)) for t in tasks for k in random.permutation(steps)[:2].tolist()}
    clashes = [(a, b, k) for (a, k), (b, other) in combinations(times, 2) if k == other and a // steps != b // steps]
    return len(tasks), times, [(t, t + 1) for t in tasks if (t + 1) % steps], clashes


def flexible_modelang(count, times, routes, clashes):
    m = ml.Model()
    TASKS = m.set("TASKS", range(count))
    WAYS = m.set("WAYS", list(times))
    ROUTES = m.set("ROUTES", routes)
    CLASHES = m.set("CLASHES", clashes)
    time = m.param("time", WAYS, value=times)
    big = sum(times.values())
    Start = m.var("Start", TASKS, lb=0)
    End = m.var("End", TASKS, lb=0)
    On = m.var("On", WAYS, binary=True)
    Before = m.var("Before", CLASHES, binary=True)
    Span = m.var("Span", lb=0)

    def apart(a, b, k):
        return 2 - On[a, k] - On[b, k]

    m.constraint("One", (Sum(On[a, k] for a, k in WAYS if a == t) == 1 for t in TASKS))
    m.constraint("Run", (End[t] == Start[t] + Sum(time[a, k] * On[a, k] for a, k in WAYS if a == t) for t in TASKS))
    m.constraint("Route", (End[a] <= Start[b] for a, b in ROUTES))
    m.constraint("Last", (End[t] <= Span for t in TASKS))
    m.constraint("First", (End[a] <= Start[b] + big * (1 - Before[a, b, k] + apart(a, b, k)) for a, b, k in CLASHES))
    m.constraint("Second", (End[b] <= Start[a] + big * (Before[a, b, k] + apart(a, b, k)) for a, b, k in CLASHES))
    m.minimize("Makespan", Span)
    return m


def flexible_pyomo(count, time, routes, clashes):
    m = pyo.ConcreteModel()
    tasks = range(count)
    big = sum(time.values())
    m.start = pyo.Var(tasks, within=pyo.NonNegativeReals)
    m.end = pyo.Var(tasks, within=pyo.NonNegativeReals)
    m.on = pyo.Var(list(time), within=pyo.Binary)
    m.before = pyo.Var(clashes, within=pyo.Binary)
    m.span = pyo.Var(within=pyo.NonNegativeReals)
    m.rows = pyo.ConstraintList()
    for t in tasks:
        ways = [way for way in time if way[0] == t]
        m.rows.add(sum(m.on[way] for way in ways) == 1)
        m.rows.add(m.end[t] == m.start[t] + sum(time[way] * m.on[way] for way in ways))
        m.rows.add(m.end[t] <= m.span)
    for a, b in routes:
        m.rows.add(m.end[a] <= m.start[b])
    for a, b, k in clashes:
        apart = 2 - m.on[a, k] - m.on[b, k]
        m.rows.add(m.end[a] <= m.start[b] + big * (1 - m.before[a, b, k] + apart))
        m.rows.add(m.end[b] <= m.start[a] + big * (m.before[a, b, k] + apart))
    m.objective = pyo.Objective(expr=m.span)
    return solved_by_highs(m)


def runway_data(count, random):
    """Each aircraft's earliest time, and the seconds that must pass between two, by the wakes of their classes."""
    wakes = np.array([[96, 157, 196], [60, 69, 131], [60, 69, 82]])
    classes = random.integers(3, size=count)
    return random.integers(0, 60 * count, count).tolist(), wakes[classes][:, classes]


def runway_modelang(earliest, gaps):
    m = ml.Model()
    PLANES = m.set("PLANES", range(len(earliest)))
    PAIRS = m.set("PAIRS", list(combinations(range(len(earliest)), 2)))
    first = m.param("first", PLANES, value=earliest)
    gap = m.param("gap", PLANES, PLANES, value=gaps)
    Land = m.var("Land", PLANES, lb=first)
    Before = m.var("Before", PAIRS, binary=True)
    Delay = m.var("Delay", lb=0)
    big = max(earliest) + 200 * len(earliest)
    m.constraint("Wait", (Land[p] - first[p] <= Delay for p in PLANES))
    m.constraint("First", (Land[a] + gap[a, b] <= Land[b] + big * (1 - Before[a, b]) for a, b in PAIRS))
    m.constraint("Second", (Land[b] + gap[b, a] <= Land[a] + big * Before[a, b] for a, b in PAIRS))
    m.minimize("Worst", Delay)
    return m


def runway_pyomo(earliest, gap):
    m = pyo.ConcreteModel()
    planes = range(len(earliest))
    pairs = list(combinations(planes, 2))
    big = max(earliest) + 200 * len(earliest)
    m.land = pyo.Var(planes, bounds=lambda _, p: (earliest[p], None))
    m.before = pyo.Var(pairs, within=pyo.Binary)
    m.delay = pyo.Var(within=pyo.NonNegativeReals)
    m.wait = pyo.Constraint(planes, rule=lambda m, p: m.land[p] - earliest[p] <= m.delay)
    m.one = pyo.Constraint(pairs, rule=lambda m, a, b: m.land[a] + gap[a, b] <= m.land[b] + big * (1 - m.before[a, b]))
    m.other = pyo.Constraint(pairs, rule=lambda m, a, b: m.land[b] + gap[b, a] <= m.land[a] + big * m.before[a, b])
    m.objective = pyo.Objective(expr=m.delay)
    return solved_by_highs(m)


CASES = [
    Case("Job shop, jobs and machines", job_shop_data, shop_modelang, shop_pyomo, ((8, 6), (10, 10)), tiny=(5, 5)),
    Case(
        "Strip packing, boxes",
        lambda count, random: random.integers(2, 10, (2, count)).tolist(),
        strip_modelang,
        strip_pyomo,
        sizes=(9, 12),
        tiny=7,
    ),
    Case("Graph colouring, nodes", graph_data, colouring_modelang, colouring_pyomo, sizes=(30, 45), tiny=20),
    Case("Open shop, jobs", open_shop_data, shop_modelang, shop_pyomo, sizes=(5, 7), tiny=4, is_held_out=True),
    Case(
        "Flexible job shop, jobs and machines",
        flexible_data,
        flexible_modelang,
        flexible_pyomo,
        sizes=((6, 5), (9, 6)),
        tiny=(3, 3),
        is_held_out=True,
    ),
    Case("Runway, aircraft", runway_data, runway_modelang, runway_pyomo, sizes=(12, 18), tiny=9, is_held_out=True),
]
