"""`log=`, `start=`, `abs_gap=`, `cutoff=`, `threads=` and `relax=`, in the user's units."""

import re

import pytest
from pytest import approx

import modelang as ml
from modelang import Sum
from modelang.solvers.highs.adapter import Highs
from tests.solving.formulas import model

BINARY = {"binary": True}
INTEGER_ROUTES = [
    {},
    {"via": "pyomo"},
    {"solver": "scip"},
    pytest.param({"solver": "glpk"}, marks=pytest.mark.needs_program("glpsol")),
    pytest.param({"solver": "cbc"}, marks=pytest.mark.needs_program("cbc")),
]


def knapsack(sign=1, unit=1.0):
    """Items b and d are best, with a value of 90, and then a and d, with 60. The objective adds 7."""
    m = ml.Model()
    ITEMS = m.set("ITEMS", ["a", "b", "c", "d"])
    value, weight = m.param("value", ITEMS, value=[10, 40, 30, 50]), m.param("weight", ITEMS, value=[5, 4, 6, 3])
    Take = m.var("Take", ITEMS, binary=True)
    m.constraint("Room", Sum(weight[i] * Take[i] for i in ITEMS) <= 10)
    (m.maximize if sign > 0 else m.minimize)("Value", sign * unit * (7 + Sum(value[i] * Take[i] for i in ITEMS)))
    return m


@pytest.fixture
def requests(monkeypatch):
    """The instances and requests that HiGHS gets."""
    seen, solve = [], Highs.solve
    monkeypatch.setattr(Highs, "solve", lambda own, *given: seen.append(given) or solve(own, *given))
    return seen


@pytest.mark.parametrize("route", INTEGER_ROUTES, ids=str)
@pytest.mark.parametrize(("sign", "unit"), [(1, 1), (-1, 1), (1, 1e-5), (-1, 1e-5)])
def test_a_cutoff_is_met_or_there_is_no_solution(route, sign, unit):
    for level in (80, 97):
        assert knapsack(sign, unit).solve(cutoff=sign * unit * level, **route).objective == approx(sign * unit * 97)
    missed = knapsack(sign, unit).solve(cutoff=sign * unit * 97.5, **route)
    assert (missed.status, missed.termination) == ("no_solution", "no solution reaches the cutoff")
    assert "Ease the cutoff" in missed.explain()


@pytest.mark.parametrize("goal", ["min x", "min x**2 + 2", "min abs(x) + 0 * exp(x)"])
def test_a_cutoff_holds_for_a_continuous_problem_too(goal):
    assert model(goal, x=(1, 9)).solve(cutoff=3).status == "optimal"
    assert model(goal, x=(1, 9)).solve(cutoff=0.5).termination == "no solution reaches the cutoff"


def test_the_solver_s_own_cutoff_is_in_the_user_s_units():
    m = model("min 0.01 * x + 1", "2 * x >= 5", x={"lb": 0, "ub": 50, "integer": True})
    assert m.solve(options={"objective_bound": 1.035}).objective == approx(1.03)
    assert not m.solve(options={"objective_bound": 1.025}).has_values


@pytest.mark.needs_program("cbc")
def test_an_objective_is_not_scaled_under_options_that_are_not_known():
    m = model("min 0.01 * x", "2 * x >= 5", x={"lb": 0, "ub": 50, "integer": True})
    assert m.solve(solver="cbc", options={"cutoff": 0.035}).objective == approx(0.03)


def test_the_absolute_gap_and_the_threads_reach_the_solver(requests):
    solution = knapsack(unit=1e-5).solve(abs_gap=4e-4, threads=2)
    instance, request = requests[0]
    factor = instance.cost.max() / 50e-5
    assert (request.abs_gap / factor, request.threads) == (approx(4e-4, rel=0.02), 2)
    assert solution.status == "optimal" and solution.bound - solution.objective <= 4e-4


@pytest.mark.parametrize(
    "start",
    [
        lambda m: {m["Take"]: {"a": 1, "b": 0, "c": 0, "d": 1}},
        lambda m: {"Take": [1, 0, 0, 1]},
        lambda m: {m["Take"]["a"]: 1, m["Take"]["d"]: 1},
        lambda m: knapsack().sweep([{"value": {"a": 70, "b": 40, "c": 30, "d": 50}}])[0],
    ],
)
def test_a_start_is_the_first_solution(start):
    m = knapsack()
    solution = m.solve(start=start(m), time_limit=0)
    assert (solution.status, solution.objective) == ("feasible", 67)


def test_a_partial_start_is_completed(requests):
    m = model("min x + 3 * a + 4 * b", "a + b == 1", "x >= 5 * b + 1", x=(0, 9), a=BINARY, b=BINARY)
    assert m.solve(start={"a": 0}).objective == 4
    instance, request = [given for given in requests if given[0].integer.any()][-1]
    assert (request.has_start, instance.start.tolist()) == (True, [6, 0, 1])


def test_a_start_on_the_variable_lasts_and_one_in_the_call_does_not():
    m = model("min (x**2 - 9)**2 + 5 * x", x={"lb": -5, "ub": 5, "init": 2})
    assert m.solve(start={m["x"]: -2})["x"] < 0
    m["x"].start = 2
    assert m.solve()["x"] > 0 > m.solve(start={"x": -2})["x"]
    assert m.solve()["x"] > 0 and m.value(m["x"].start) == 2
    m.solve(start={"x": -2})
    m["x"].start = None
    assert m.solve()["x"] < 0


def test_a_start_does_not_move_a_fixed_variable():
    m = model("min (x - y)**2")
    m["y"].fix(3)
    m["y"].start = 8
    assert m.solve()["x"] == approx(3)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"start": [1, 0]}, "a solution, or a dict"),
        ({"start": {"Room": 1}}, "variables or their names"),
        ({"start": {"Take": {"z": 1}}}, "'z'"),
        ({"abs_gap": -1}, "an amount of the objective"),
        ({"cutoff": "9"}, "a value of the objective"),
        ({"threads": 0}, "one or more"),
        ({"log": 3}, "the path of a file"),
        ({"log": "no/such/folder/solver.log"}, "cannot be written"),
    ],
)
def test_settings_that_do_not_fit(settings, message):
    with pytest.raises(ml.ModelangError, match=message):
        knapsack().solve(**settings)


@pytest.mark.parametrize(
    ("formulas", "variables", "shown"),
    [
        (["max 0.001 * x + 5", "2 * x <= 7"], {"x": {"integer": True}}, r"Primal bound +5\.003\b"),
        (["min 1e-6 * x + 1e-6 * y", "x + 2 * y >= 8"], {"x": (0, 9), "y": (0, 9)}, r"4\.0+e-06"),
        (["max 5 - 1e-3 * (x - 2)**2"], {"x": (0, 1)}, r"add 4\.996 to minus(?s:.*)objective: +-3\.0+e-03"),
        (["max 5 - 1e-3 * (x - 2)**4"], {"x": (0, 1)}, r"Objective\.+: .* 4\.99(89|90)"),
    ],
)
def test_the_log_shows_the_user_s_own_objective(formulas, variables, shown, capsys, tmp_path):
    model(*formulas, **variables).solve(log=True)
    assert re.search(shown, capsys.readouterr().out)
    path = tmp_path / "solver.log"
    path.write_text("earlier\n")
    model(*formulas, **variables).solve(log=path)
    assert re.search(f"(?s)^earlier\n.*{shown}", path.read_text()) and not capsys.readouterr().out


def test_with_all_integers_fixed_there_are_duals():
    m = model("min 2 * x + 50 * a", "x <= 10 * a", "x + y >= 14", x=(0, None), y=(0, 6), a=BINARY)
    m.solve()
    m["a"].fix()
    solution = m.solve()
    assert (solution.objective, solution.dual("Rule2"), solution.reduced_cost("a")) == (66, 2, 50)
    assert solution.sensitivity().constraints.loc["Rule2", "allowable_increase"] == approx(2)


@pytest.mark.parametrize(
    ("formulas", "relaxed"),
    [
        (["min x + 50 * a", "implies(a == 0, x <= 0)", "x >= 4"], 24),
        # With a at 0.5, the product's rows allow all of x up to 5.
        (["max a * x - x / 2", "x + 10 * a <= 10"], 2.5),
    ],
)
def test_a_relaxation_is_that_of_the_rewritten_model(formulas, relaxed):
    solution = model(*formulas, x=(0, 10), a=BINARY).solve(relax=True)
    assert (solution.status, solution.result.problem_class, solution.objective) == ("optimal", "LP", approx(relaxed))
    assert solution.dual("Rule1") is not None
