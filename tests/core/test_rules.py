"""Rules for data: `within=`, bounds, `integer=` and `m.check`."""

import copy
import datetime
import pickle

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import modelang as ml
from modelang import Sum


@pytest.fixture
def m():
    m = ml.Model("flow")
    NODES = m.set("NODES", list("abc"))
    ARCS = m.set("ARCS", within=NODES * NODES)
    cost = m.param("cost", ARCS, lb=0, ub=100)
    lanes = m.param("lanes", ARCS, default=1, integer=True)
    supply = m.param("supply", NODES, value=[1, 0, -1])
    m.check("Balanced", Sum(supply[n] for n in NODES) == 0)
    m.check("NoLoop", (i != j for i, j in ARCS))
    Flow = m.var("Flow", ARCS, lb=0, ub=lanes)
    out = (Sum(Flow[i, j] for i, j in ARCS if i == n) - Sum(Flow[i, j] for i, j in ARCS if j == n) for n in NODES)
    Out = m.expression("Out", out)
    m.constraint("Balance", (Out[n] == supply[n] for n in NODES))
    m.minimize("Cost", Sum(cost[arc] * Flow[arc] for arc in ARCS))
    m.assign(ARCS=[("a", "b"), ("b", "c"), ("a", "c")], cost=[1, 1, 5])
    return m


BREACHES = [
    ({"ARCS": [("a", "b"), ("b", "c ")]}, r"member \('b', 'c '\) of ARCS.*'c ' is not in NODES. Did you mean 'c'"),
    ({"ARCS": [("x", "b"), ("y", "b"), ("z", "b")]}, r"'x' is not in NODES.*So do 2 other members"),
    ({"ARCS": [("a", "a")]}, r"check NoLoop\['a', 'a'\] fails: 'a' != 'a' is false"),
    ({"cost": [1, -2, 5]}, r"cost\['b', 'c'\] = -2 .*below its lower bound 0\. Mend"),
    ({"cost": 101}, r"cost\['a', 'b'\] = 101 .*above its upper bound 100. So do 2 other elements"),
    ({"cost": {("a", "c"): -1}}, r"cost\['a', 'c'\] = -1"),
    ({"cost": ["1", "2", "x"]}, r"cost\['a', 'b'\] = '1' .*cannot be compared"),
    ({"lanes": {("b", "c"): 1.5}}, r"lanes\['b', 'c'\] = 1.5 .*not a whole number"),
    ({"lanes": "two"}, r"lanes\['a', 'b'\] = 'two' .*not a whole number"),
    ({"supply": [2, 0, -1]}, r"check Balanced fails: 1 == 0 is false"),
]


@pytest.mark.parametrize(("data", "message"), BREACHES)
def test_data_that_breaks_a_rule_is_refused_and_changes_nothing(m, data, message):
    with pytest.raises(ml.DataError, match=message) as caught:
        m.assign(**data)
    assert "m.assign(**data)" in str(caught.value)
    assert m.solve().objective == approx(2)


@pytest.mark.parametrize("twin", [copy.copy, lambda m: pickle.loads(pickle.dumps(m)), ml.Model.dual_model])
def test_copies_keep_the_rules(m, twin):
    for data, message in BREACHES:
        with pytest.raises(ml.DataError, match=message):
            twin(m).assign(**data)


def test_sweep_fails_only_the_scenarios_that_break_a_rule(m):
    good, bad, stale, other = m.sweep([{"cost": 3}, {"cost": -3}, {"NODES": ["a", "c"]}, {"cost": 4}])
    assert (good.objective, other.objective) == approx((3, 4))
    assert "below its lower bound" in bad.explain()
    assert "'b' is not in NODES" in stale.explain()


def test_table_that_breaks_a_rule(m):
    table = pd.DataFrame({"from": ["a", "b"], "to": ["b", "C"], "fare": [1, -1]})
    with pytest.raises(ml.DataError, match="'C' is not in NODES"):
        m.read(table, ARCS=["from", "to"], cost="fare")
    with pytest.raises(ml.DataError, match=r"cost\['b', 'c'\] = -1"):
        m.read(table.replace("C", "c"), ARCS=["from", "to"], cost="fare")
    assert m.solve().objective == approx(2)


def test_one_element_is_held_to_its_rule(m):
    with pytest.raises(ml.DataError, match=r"cost\['a', 'c'\] = 200"):
        m["cost"]["a", "c"] = 200
    m["cost"]["a", "c"] = 1.5
    assert m.solve().objective == approx(1.5)


@pytest.mark.parametrize("use", [ml.Model.solve, ml.Model.instance, ml.Model.to_pyomo, ml.Model.expand])
def test_rule_between_data_may_be_broken_on_the_way_but_not_at_the_end(m, use):
    m["supply"]["a"] = 2
    with pytest.raises(ml.DataError, match="Balanced") as caught:
        use(m)
    assert "m.check(" in str(caught.value)
    m["supply"]["c"] = -2
    assert m.solve().objective == approx(7)
    m.assign(NODES=["x", "y"], supply=0)
    with pytest.raises(ml.DataError, match="'a' is not in NODES"):
        use(m)
    m.assign(ARCS=[("x", "y")], cost=1)
    assert m.solve().objective == approx(0)


def test_declaration_that_breaks_its_rule_is_not_made(m):
    for declare in (
        lambda: m.param("p", value=-1, lb=0),
        lambda: m.param("p", m["NODES"], default=0, lb=1),
        lambda: m.param("p", m["NODES"], value=lambda n: m["supply"][n] / 2, integer=True),
        lambda: m.set("p", ["a", "d"], within=m["NODES"]),
        lambda: m.set("p", (n + "x" for n in m["NODES"]), within=m["NODES"]),
        lambda: m.check("p", m["supply"]["a"] > 1),
    ):
        with pytest.raises(ml.DataError, match=r"breaks its rule|fails"):
            declare()
        assert "p" not in m
    assert m.solve().objective == approx(2)


@pytest.mark.parametrize(
    "upper", [lambda most: most, lambda most: lambda k: most[k], lambda most: [5, 7], lambda most: {"b": 7, "a": 5}]
)
def test_forms_of_a_bound(upper):
    m = ml.Model()
    K = m.set("K", ["a", "b"])
    m.param("least", K, value=[5, 7], ub=upper(m.param("most", K, value=[5, 7])))
    with pytest.raises(ml.DataError, match=r"least\['b'\] = 8 .*upper bound 7"):
        m.assign(least=[1, 8])


def test_rule_waits_for_its_data_and_follows_it():
    m = ml.Model()
    K = m.set("K")
    most = m.param("most", K)
    m.param("least", K, value=[1, 8], ub=most)
    m.param("unused", m.set("NEVER"), lb=0)
    m.var("X", lb=0)
    m.assign(K=["a", "b"])
    with pytest.raises(ml.DataError, match=r"most\['a'\] has no value"):
        m.solve()
    for bounds, holds in (([5, 7], False), ([5, 9], True), ([0, 9], False)):
        m.assign(most=bounds)
        if holds:
            assert m.solve().status == "optimal"
        else:
            with pytest.raises(ml.DataError, match="above its upper bound"):
                m.solve()


def test_values_within_a_set_and_dates():
    m = ml.Model()
    K, ZONES = m.set("K", ["a", "b"]), m.set("ZONES", ["north", "south"])
    OPEN = m.set("OPEN", {"a": ["north"], "b": ["north", "south"]}, over=K, within=ZONES)
    m.param("zone", K, value="north", within=OPEN)
    m.param("mode", within=["fast", "slow"])
    m.param("due", K, lb=datetime.date(2025, 1, 1))
    m.set("USED", over=K, within=lambda k: OPEN[k])
    m.assign(zone=["north", "south"], mode="fast", due=datetime.date(2025, 1, 1), USED={"b": ["south"]})
    for data, message in (
        ({"zone": ["south", "south"]}, r"zone\['a'\] = 'south' .*not in the set that is allowed"),
        ({"mode": "Fast"}, "mode = 'Fast' .*Did you mean 'fast'"),
        ({"due": {"b": datetime.date(2024, 12, 31)}}, r"due\['b'\] = 2024-12-31 .*2025-01-01"),
        ({"OPEN": {"a": [], "b": ["west"]}}, r"'west' of OPEN\['b'\] .*not in ZONES"),
        ({"USED": {"a": ["north", "south"]}}, r"'south' of USED\['a'\]"),
    ):
        with pytest.raises(ml.DataError, match=message):
            m.assign(**data)


def test_codes_in_a_file_are_spelled_as_the_rule_spells_them(tmp_path):
    m = ml.Model()
    m.set("USED", within=m.set("CODES", ["7", "12"]))
    (tmp_path / "used.csv").write_text("code\n12\n")
    m.read(tmp_path / "used.csv", USED="code")
    assert m.value("USED") == ["12"]


FORMS = {
    "formula": lambda p, K, J: (p[i, j] <= 8 for i in K for j in J),
    "filter": lambda p, K, J: (p[i, j] <= 8 for i in K for j in J if i >= 0),
    "chain": lambda p, K, J: (0 <= p[i, j] <= 8 for i in K for j in J),
    "between": lambda p, K, J: (ml.between(0, p[i, j], 8) for i in K for j in J),
    "either": lambda p, K, J: (p[i, j] < 4 or p[i, j] < 9 for i in K for j in J),
    "member": lambda p, K, J: (p[i, j] in ml.span(0, 8) for i in K for j in J),
    "cases": lambda p, K, J: (p[i, j] <= 8 for i in range(4) for j in J),
    "rows": lambda p, K, J: {(i, j): p[i, j] <= 8 for i in range(4) for j in range(3)},
}


@pytest.mark.parametrize("form", FORMS)
def test_check_names_the_first_key_that_fails_and_counts_the_rest(form):
    m, random = ml.Model(), np.random.default_rng(1)
    K, J = m.set("K", range(4)), m.set("J", range(3))
    m.check("Small", FORMS[form](m.param("p", K, J), K, J))
    for _ in range(20):
        values = random.integers(0, 11, (4, 3))
        keys = np.argwhere(values > 8).tolist()
        if not keys:
            m.assign(p=values)
            continue
        with pytest.raises(ml.DataError) as caught:
            m.assign(p=values)
        assert f"Small{keys[0]} fails" in caught.value.message
        assert (f" {len(keys) - 1} other" in caught.value.message) == (len(keys) > 1)


def test_check_allows_for_rounding_only():
    m = ml.Model()
    K = m.set("K", range(3))
    share = m.param("share", K, value=[0.1, 0.2, 0.4])
    m.check("Whole", Sum(share) == 0.7)
    m.check("Pair", (0 <= share[k] + 0.2 <= share[k] * 0 + 0.6 for k in K))
    with pytest.raises(ml.DataError, match="Whole"):
        m.assign(share=[0.1, 0.2, 0.399999])


def test_rules_show_in_text_and_latex(m):
    m.param("weeks", value=4, lb=1, integer=True)
    m.param("mode", m["NODES"], within=["x", "y"])
    text, latex = repr(m), m.latex()
    for line in (
        "set ARCS = {('a', 'b'), ('b', 'c'), ('a', 'c')}, ARCS <= NODES * NODES",
        "param 0 <= cost[i, j] <= 100  for i, j in ARCS",
        "param lanes[i, j] integer  for i, j in ARCS",
        "param weeks = 4, weeks >= 1, weeks integer",
        "param mode[i] in {'x', 'y'}  for i in NODES",
        "check Balanced: Sum(supply[n] for n in NODES) == 0",
        "check NoLoop[i, j]: i != j  for i, j in ARCS",
    ):
        assert f"  {line}\n" in text + "\n"
    for part in (
        r"\mathrm{ARCS} \subseteq \mathrm{NODES} \times \mathrm{NODES}",
        r"0 \le \mathit{cost}_{i, j} \le 100",
        r"\mathit{lanes}_{i, j} \in \mathbb{Z}",
        r"\text{checks} && \sum_{n \in \mathrm{NODES}} \mathit{supply}_{n} = 0",
    ):
        assert part in latex
