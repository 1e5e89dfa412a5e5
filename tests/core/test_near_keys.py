"""Keys that nearly match: misspelt text is an error, and a fraction that is off by rounding is the member."""

import itertools
from fractions import Fraction

import numpy as np
import pytest
from pytest import approx

import modelang as ml
from modelang import Sum
from modelang.compiler import enumeration


@pytest.fixture(params=["masks", "joins"], autouse=True)
def way_of_filtering(request, monkeypatch):
    if request.param == "joins":
        monkeypatch.setattr(enumeration, "SMALL_PRODUCT", 0)


def network(nodes, arcs):
    m = ml.Model()
    NODES, ARCS = m.set("NODES", nodes), m.set("ARCS", arcs)
    m.param("head", ARCS, value=[j for _, j in arcs])
    m.set("OUT", {n: [j for i, j in arcs if i == n] for n in nodes}, over=NODES)
    return m, NODES, ARCS


def by_dict(head, m, NODES):
    PLACES = m.set("PLACES", list(head))
    return Sum(1 for n in NODES for place in PLACES if head[place] == n)


# Each counts the arcs that end at a node.
COUNTS = {
    "equal": lambda m, NODES, ARCS: Sum(Sum(1 for i, j in ARCS if j == n) for n in NODES),
    "turned round": lambda m, NODES, ARCS: Sum(1 for i, j in ARCS for n in NODES if n == j),
    "unequal": lambda m, NODES, ARCS: Sum(3 - Sum(1 for i, j in ARCS if j != n) for n in NODES),
    "written out": lambda m, NODES, ARCS: Sum(Sum(1 for i, j in ARCS if j == n) for n in m.value(NODES)),
    "listed": lambda m, NODES, ARCS: Sum(1 for i, j in ARCS if j in m.value(NODES)),
    "member": lambda m, NODES, ARCS: Sum(1 for i, j in ARCS if j in NODES),
    "pair": lambda m, NODES, ARCS: Sum(1 for i in NODES for j in NODES if (i, j) in ARCS),
    "family": lambda m, NODES, ARCS: Sum(1 for i in NODES for j in NODES if j in m["OUT"][i]),
    "parameter": lambda m, NODES, ARCS: Sum(1 for n in NODES for i, j in ARCS if m["head"][i, j] == n),
    "dict": lambda m, NODES, ARCS: by_dict({place: j for place, (_, j) in enumerate(m.value(ARCS))}, m, NODES),
    "intersection": lambda m, NODES, ARCS: ml.card(ARCS & NODES * NODES),
    "difference": lambda m, NODES, ARCS: 3 - ml.card(ARCS - NODES * NODES),
}


def count(form, nodes, arcs):
    m, NODES, ARCS = network(nodes, arcs)
    return m.value(m.param("count", value=COUNTS[form](m, NODES, ARCS)))


@pytest.mark.parametrize("form", COUNTS)
@pytest.mark.parametrize("slip", ["New York ", " New York", "new york", "NewYork", "New\xa0York"])
def test_misspelt_key_is_an_error(form, slip):
    with pytest.raises(ml.DataError, match="only by spaces or letter case") as caught:
        count(form, ["a", "b", "New York"], [("a", "b"), ("b", slip), ("a", "New York")])
    assert repr(slip) in caught.value.message
    assert "'New York'" in caught.value.message


@pytest.mark.parametrize("form", COUNTS)
def test_spellings_that_a_set_tells_apart_are_different_keys(form):
    assert count(form, ["a", "b", "B", "A"], [("a", "b"), ("b", "B"), ("a", "B")]) == 3


@pytest.mark.parametrize("form", COUNTS)
def test_key_that_is_like_no_other_is_just_unmatched(form):
    assert count(form, ["a", "b", "New York"], [("a", "b"), ("b", "York"), ("a", "New York")]) == 2


def test_mistyped_arc_stops_a_solve_until_it_is_mended():
    m, NODES, ARCS = network(list("abc"), [("a", "b"), ("b", "c")])
    Flow = m.var("Flow", ARCS, lb=0, ub=5)
    m.constraint("Inflow", (Sum(Flow[i, j] for i, j in ARCS if j == n) <= 1 for n in NODES))
    m.maximize("Total", Sum(Flow))
    assert m.solve().objective == approx(2)
    m.assign(ARCS=[("a", "b"), ("b", "C")])
    with pytest.raises(ml.DataError, match=r"In the constraint Inflow: 'C' does not match 'c'"):
        m.solve()
    m.set("NAMES", ["c", "C"])
    assert m.solve().objective == approx(6)


def test_computed_set_tells_cases_apart_but_not_spaces():
    m = ml.Model()
    MEN, WOMEN = m.set("MEN", ["A", "B"]), m.set("WOMEN", ["a", "b"])
    PEOPLE = m.set("PEOPLE", MEN | WOMEN)
    LEFT = m.set("LEFT", PEOPLE - MEN)
    assert m.value(LEFT) == ["a", "b"]
    m.assign(WOMEN=["a", "B "])
    with pytest.raises(ml.DataError, match="'B '"):
        m.value(LEFT)


def test_questions_and_computed_text_are_not_checked():
    m = ml.Model()
    FRUIT, BOUGHT = m.set("FRUIT", ["Apple", "avocado"]), m.set("BOUGHT", ["apple"])
    assert "apple" not in FRUIT
    assert m.value(BOUGHT - FRUIT) == ["apple"]
    assert m.value(m.set("CAPITALS", (f for f in FRUIT if f[0] == "A"))) == ["Apple"]
    assert m.value(m.set("MATCHED", (f for f in FRUIT if f.lower() in BOUGHT))) == ["Apple"]


def test_optmodel_matches_exactly():
    program = """proc optmodel; set A = {'a', 'b'}; set B = {'A'}; set T = {0.1, 0.2, 0.3};
        num both = card({i in A: i in B}); num lags = card({t in T: t - 0.1 in T}); put both= lags=; quit;"""
    assert "both=0 lags=1" in ml.run_text(program).log


@pytest.mark.parametrize(("first", "last", "step"), [(0, 1, 0.1), (-0.6, 0.6, 0.15), (2, 0, -0.2), (1e3, 1001, 0.01)])
def test_members_of_a_span_are_decimals(first, last, step):
    m = ml.Model()
    exact = [float(Fraction(str(first)) + k * Fraction(str(step))) for k in range(round((last - first) / step) + 1)]
    assert m.value(ml.span(first, last, step)) == exact
    each = m.set("EACH", lambda k: ml.span(first, last + 0 * k, step), over=m.set("K", [1, 2]))
    assert m.value(m.set("ALL", (t for k in m["K"] for t in each[k]))) == exact


CONDITIONS = [
    lambda s, t, h, T: t - h in T and s == t,
    lambda s, t, h, T: s == t - h,
    lambda s, t, h, T: s + h == t - h,
    lambda s, t, h, T: s != t - 3 * h,
    lambda s, t, h, T: t - 2 * h <= s < t + h,
    lambda s, t, h, T: abs(s - t) <= 2 * h,
    lambda s, t, h, T: t - s - h - h - h >= 0,
    lambda s, t, h, T: t == 3 * h or s > 7 * h,
    lambda s, t, h, T: s + t in T,
    lambda s, t, h, T: (t - s) / h == 3,
]


@pytest.mark.parametrize("condition", CONDITIONS)
@pytest.mark.parametrize("step", [Fraction(1, 10), Fraction(1, 3), Fraction(7, 100)])
@pytest.mark.parametrize("grid", [lambda h: ml.span(0, 10 * h, h), lambda h: np.arange(11) * h])
def test_conditions_on_fractions_are_those_of_exact_arithmetic(condition, step, grid):
    m, h, exact = ml.Model(), float(step), [k * step for k in range(11)]
    T = m.set("T", grid(h))
    expected = [sum(bool(condition(s, t, step, exact)) for s in exact) for t in exact]
    assert list(m.value(m.param("all", T, value=lambda t: Sum(1 for s in T if condition(s, t, h, T))))) == expected
    one = m.param("one", T, value=lambda t: Sum(1 for s in T if condition(s, t, h, T)))
    assert [m.value(one[k * h]) for k in range(11)] == expected


@pytest.mark.parametrize("brackets", [lambda rows: rows, list])
def test_lag_by_a_decimal_step(brackets):
    m = ml.Model()
    T = m.set("T", ml.span(0, 1, 0.1))
    Level = m.var("Level", T, lb=0)
    m.constraint("Rise", brackets(Level[t] >= Level[t - 0.1] + 1 for t in T if t - 0.1 in T))
    m.minimize("Area", Sum(Level))
    solution = m.solve()
    assert (solution.objective, solution[Level][0.3], solution[Level[0.1 + 0.2]]) == approx((55, 3, 3))


def test_fractions_in_data_pairs_and_other_sets():
    m, sums = ml.Model(), list(itertools.accumulate([0.1] * 10))
    T = m.set("T", ml.span(0.1, 1, 0.1))
    load = m.param("load", T, value=dict(zip(sums, range(10), strict=True)))
    assert list(m.value(load)) == list(range(10))
    assert (m.value(T - sums), m.value(ml.card(T | sums)), m.value(T.ord(0.1 + 0.2))) == ([], 10, 3)
    PAIRS = m.set("PAIRS", [("a", t) for t in sums])
    K = m.set("K", ["a", "b"])
    assert m.value(Sum(1 for t in T for k in K if (k, t - 0.1) in PAIRS)) == 9
    with pytest.raises(ml.DataError, match=r"load\[0.35\]"):
        m.assign(load={0.1 + 0.2: 1, 0.35: 2})


def test_small_and_close_members_stay_apart():
    m = ml.Model()
    WEIGHTS, CLOSE = m.set("WEIGHTS", [1e-18, 1e-9, 0.5]), m.set("CLOSE", [0.3, 0.1 + 0.2])
    assert 0 not in WEIGHTS
    assert m.value(Sum(1 for w in WEIGHTS if w > 0)) == 3
    T = m.set("T", [0.1, 0.2])
    assert m.value(Sum(1 for t in T if 1e-20 * t > 0)) == 2
    assert list(m.value(m.param("p", CLOSE, value={0.3: 1, 0.1 + 0.2: 2}))) == [1, 2]
    assert m.value(Sum(1 for s in CLOSE for t in CLOSE if s == t)) == 2
