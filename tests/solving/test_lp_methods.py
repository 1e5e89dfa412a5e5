"""Large LPs go to the simplex method or an interior-point method, by a rule that gives one answer on every run."""

import threading
import time

import numpy as np
import pytest
import scipy.optimize

import modelang as ml
from modelang import Sum
from modelang.solvers.contract import Care
from modelang.solvers.highs import adapter, race
from modelang.solvers.highs.library import silent_highs
from modelang.solvers.highs.work import SimplexWork
from modelang.solvers.waiting import unwatched
from modelang.solving import evidence

SIZE = 9
HOURS = 150


@pytest.fixture
def large(monkeypatch):
    """Lets an LP of a few thousand entries pass for a large one."""
    monkeypatch.setattr(adapter, "_BRIEF_ENTRIES", 0)
    monkeypatch.setattr(adapter, "_BRIEF_ENTRIES_WITH_BASIS", 0)
    monkeypatch.setattr(evidence, "_LARGE_ENTRIES", 0)
    monkeypatch.setattr(race, "_LEAST_BUDGET", 0.0)
    monkeypatch.setattr(race, "_BUDGET_PER_ENTRY", 5e-7)
    monkeypatch.setattr(race, "_BUDGET_PER_ROW", 0.0)
    monkeypatch.setattr(race, "_cores", lambda: 2)


def square_costs(size=SIZE):
    """With so few different costs there are many optima."""
    return np.random.default_rng(0).integers(1, 4, (size, size, size)).astype(float)


def latin_square(costs):
    """The relaxation of planar three-index assignment, which is hard for the simplex method and has short columns."""
    m = ml.Model()
    N = m.set("N", range(len(costs)))
    cost = m.param("cost", N, N, N, value=costs)
    X = m.var("X", N, N, N, lb=0)
    m.constraint("Cell", (Sum(X[i, j, k] for k in N) == 1 for i in N for j in N))
    m.constraint("Row", (Sum(X[i, j, k] for j in N) == 1 for i in N for k in N))
    m.constraint("Column", (Sum(X[i, j, k] for i in N) == 1 for j in N for k in N))
    m.minimize("Cost", Sum(cost[i, j, k] * X[i, j, k] for i in N for j in N for k in N))
    return m


def least_cost(costs):
    same, summed = np.eye(len(costs)), np.ones((1, len(costs)))
    orders = (same, same, summed), (same, summed, same), (summed, same, same)
    rows = np.vstack([np.kron(np.kron(first, second), third) for first, second, third in orders])
    return scipy.optimize.linprog(costs.ravel(), A_eq=rows, b_eq=np.ones(len(rows))).fun


LOAD = np.random.default_rng(0).uniform(1, 2, HOURS)


def peak_shaving():
    """With a free store, the plant runs at the mean load. Its capacity is a long column."""
    m = ml.Model()
    T = m.set("T", range(HOURS))
    load = m.param("load", T, value=LOAD)
    Capacity = m.var("Capacity", lb=0)
    Make, Stock = m.var("Make", T, lb=0), m.var("Stock", T, lb=0, ub=HOURS)
    m.constraint("Limit", (Make[t] <= Capacity for t in T))
    m.constraint("Balance", (Stock[t] <= Stock[T.prev(t, wrap=True)] + Make[t] - load[t] for t in T))
    m.minimize("Cost", Capacity)
    return m


def logged(m, tmp_path, **settings):
    solution = m.solve(log=tmp_path / "log", **settings)
    return solution, (tmp_path / "log").read_text()


def delay(monkeypatch, owner, name, seconds):
    method = getattr(owner, name)

    def delayed(*arguments):
        time.sleep(seconds)
        return method(*arguments)

    monkeypatch.setattr(owner, name, delayed)


def solver_threads_end():
    threads = [thread for thread in threading.enumerate() if thread.name == "modelang solver"]
    for thread in threads:
        thread.join(30)
    return not any(thread.is_alive() for thread in threads)


def test_a_small_lp_is_in_no_race(monkeypatch):
    monkeypatch.setattr(adapter, "Race", None)
    solution = latin_square(square_costs()).solve()
    assert solution.result.method == "dual simplex"
    assert solution.objective == pytest.approx(least_cost(square_costs()))


def test_a_brief_run_that_does_not_end_is_followed_by_a_full_one(monkeypatch):
    monkeypatch.setattr(adapter, "_BRIEF_WORK", 10 * adapter._BRIEF_ENTRIES)
    solution = latin_square(square_costs()).solve()
    assert solution.status == "optimal"
    assert solution.objective == pytest.approx(least_cost(square_costs()))


def test_an_easy_lp_is_loaded_only_once(large, monkeypatch):
    monkeypatch.setattr(race, "_LEAST_BUDGET", 100.0)
    monkeypatch.setattr(race._Interior, "start", None)
    assert latin_square(square_costs()).solve().result.method == "dual simplex"


@pytest.mark.parametrize("via", [None, "pyomo"])
def test_a_hard_lp_ends_at_a_corner_by_an_interior_point_method(large, tmp_path, capfd, via):
    solution, log = logged(latin_square(square_costs()), tmp_path, via=via)
    assert (solution.status, solution.result.method) == ("optimal", "interior point")
    assert solution.objective == pytest.approx(least_cost(square_costs()))
    assert sum((codes == 1).sum() for codes in solution.result.basis) == 3 * SIZE**2
    assert log.index("dual simplex") < log.index("takes over") < log.index("IPX") < log.index("Optimal")
    assert "HiPO" not in log and "nterrupt" not in log
    assert capfd.readouterr() == ("", "")


def test_a_long_column_goes_to_hipo_and_has_ranges(large, tmp_path):
    solution, log = logged(peak_shaving(), tmp_path)
    assert "Running HiPO" in log and "IPX takes over" not in log
    assert solution.objective == pytest.approx(LOAD.mean())
    assert solution.dual("Balance").to_numpy() == pytest.approx(-1 / HOURS)
    assert str(solution.sensitivity()) == str(peak_shaving().solve(options={"solver": "simplex"}).sensitivity())


def test_a_costly_factorization_goes_to_ipx(large, monkeypatch, tmp_path):
    monkeypatch.setattr(race, "_MOST_FLOPS_PER_ENTRY", 0)
    solution, log = logged(peak_shaving(), tmp_path)
    assert "IPX takes over" in log
    assert (solution.result.method, solution.objective) == ("interior point", pytest.approx(LOAD.mean()))


@pytest.mark.parametrize("name, value", [("_MOST_ITERATIONS", 1), ("_IPX", {"solver": "absent"})])
def test_the_simplex_method_goes_on_if_the_other_fails(large, monkeypatch, name, value):
    monkeypatch.setattr(race, name, value)
    solution = latin_square(square_costs()).solve()
    assert (solution.status, solution.result.method) == ("optimal", "dual simplex")
    assert solution.objective == pytest.approx(least_cost(square_costs()))


def test_a_solve_after_an_interior_point_method_is_warm(large, capfd):
    costs = square_costs()
    m = latin_square(costs)
    assert m.solve().result.method == "interior point"
    assert m.solve().result.iterations == 0
    m["cost"][0, 0, 0] = costs[0, 0, 0] = 0.9
    again = m.solve()
    assert again.result.method == "dual simplex" and again.result.iterations < 100
    assert again.objective == pytest.approx(least_cost(costs))
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("budget, method", [(1e-3, "interior point"), (1.0, "dual simplex")])
def test_the_answer_does_not_depend_on_which_side_is_quicker(large, monkeypatch, budget, method):
    monkeypatch.setattr(race, "_LEAST_BUDGET", budget)
    monkeypatch.setattr(race, "_HEAD_START", 0.0)
    results = [latin_square(square_costs()).solve(threads=threads).result for threads in (None, 1, 2)]
    for owner, name, seconds in (race._Interior, "_solve", 0.2), (SimplexWork, "_per_iteration", 0.03):
        with monkeypatch.context() as slow:
            delay(slow, owner, name, seconds)
            results.append(latin_square(square_costs()).solve().result)
    answers = {(one.method, one.iterations, one.values.tobytes(), one.duals.tobytes()) for one in results}
    assert len(answers) == 1 and results[0].method == method
    assert solver_threads_end()


@pytest.mark.parametrize("settings", [{"threads": 1}, {"options": {"threads": 1}}])
def test_one_thread_runs_one_method_at_a_time(large, monkeypatch, settings):
    monkeypatch.setattr(race, "_LEAST_BUDGET", 1.0)
    monkeypatch.setattr(race, "_HEAD_START", 0.0)
    monkeypatch.setattr(race._Interior, "start", None)
    assert latin_square(square_costs()).solve(**settings).status == "optimal"


@pytest.mark.parametrize(
    "options, method",
    [
        ({"solver": "simplex"}, "dual simplex"),
        ({"simplex_strategy": 4}, "primal simplex"),
        ({"simplex_dual_edge_weight_strategy": 1}, "dual simplex"),
        ({"solver": "ipm"}, "interior point"),
        ({"presolve": "off", "primal_feasibility_tolerance": 1e-8}, "interior point"),
    ],
)
def test_options_that_concern_the_method_are_obeyed(large, options, method):
    assert latin_square(square_costs()).solve(options=options).result.method == method


@pytest.mark.parametrize("name", ["ipx", "hipo"])
def test_crossover_gives_a_basis_where_presolve_does_nothing(name):
    solution = latin_square(square_costs()).solve(options={"solver": name, "presolve": "off"})
    assert sum((codes == 1).sum() for codes in solution.result.basis) == 3 * SIZE**2


def test_an_integer_problem_names_its_method():
    m = ml.Model()
    m.maximize("Most", m.var("X", ub=2.5, integer=True))
    assert m.solve().result.method == "branch and cut"


def with_a_ray(m, cost):
    """The cost stays as it is while both new variables grow alike, and the objective then falls."""
    Up, Down = m.var("Up", lb=0), m.var("Down", lb=0)
    m.constraint("Ahead", Up - Down <= cost)
    m.constraint("Behind", Down - 2 * Up <= cost)
    m.minimize("Endless", cost - 2 * Up + Down)
    return m


@pytest.fixture
def requests(monkeypatch):
    """Those of every run of HiGHS, side problems included."""
    seen = []
    solve = adapter.Highs.solve

    def noting(self, instance, request):
        seen.append(request)
        return solve(self, instance, request)

    monkeypatch.setattr(adapter.Highs, "solve", noting)
    return seen


@pytest.mark.parametrize("settings", [{"threads": 1}, {"options": {"threads": 1}}])
def test_the_evidence_for_a_large_lp_is_found_by_either_method_and_keeps_to_the_threads(large, requests, settings):
    m = latin_square(square_costs())
    m.constraint("Cheap", m["Cost"] <= least_cost(square_costs()) - 0.5)
    assert m.solve(**settings).status == "infeasible"
    m = latin_square(square_costs())
    assert with_a_ray(m, m["Cost"]).solve(**settings).status == "unbounded"
    assert len(requests) > 2
    assert {(request.care, request.threads) for request in requests} == {(Care.usual, 1)}


@pytest.mark.parametrize("states", [500, 600])
def test_a_ray_is_found_in_spite_of_the_rounding_in_a_dense_basis(states):
    rng = np.random.default_rng(0)
    m = ml.Model()
    S, A, K = m.set("S", range(states)), m.set("A", range(4)), m.set("K", range(4))
    moves = (np.arange(states)[:, None, None] + rng.integers(-30, 30, (states, 4, 4))) % states
    after, gain = m.param("after", S, A, K, value=moves), m.param("gain", S, A, value=rng.random((states, 4)))
    V = m.var("V", S)
    m.constraint("Bellman", (V[s] >= gain[s, a] + 0.95 / 4 * Sum(V[after[s, a, k]] for k in K) for s in S for a in A))
    assert with_a_ray(m, Sum(V[s] for s in S)).solve().status == "unbounded"


def test_an_interior_point_method_takes_over_from_numerical_trouble(large, monkeypatch, tmp_path):
    monkeypatch.setattr(race, "_LEAST_BUDGET", 100.0)
    monkeypatch.setattr(race, "TROUBLES", (race._Model.kOptimal,))
    solution, log = logged(latin_square(square_costs()), tmp_path)
    assert "the simplex method has come to no conclusion" in log
    assert solution.result.method == "interior point"
    assert solution.objective == pytest.approx(least_cost(square_costs()))


def test_the_simplex_method_goes_on_as_soon_as_hipo_stalls(large, monkeypatch, tmp_path):
    monkeypatch.setattr(race, "_STALLED", "primal obj")
    solution, log = logged(peak_shaving(), tmp_path)
    assert "the simplex method goes on" in log and "IPX version" not in log
    assert (solution.result.method, solution.objective) == ("dual simplex", pytest.approx(LOAD.mean()))


def test_work_counts_whatever_causes_a_rebuild_except_the_end():
    def work(*reasons):
        counter = SimplexWork(silent_highs())
        for number, reason in enumerate(reasons, 1):
            counter.read(f"DuPh2 {100 * number:10}     1.35e+02    0    0    0    0 Pr: 563(1666.48) {reason}\n")
        return counter.done

    one = work("Synthetic clock")
    assert one > 0
    assert work("Synthetic clock", "Possibly singular basis") == pytest.approx(2 * one)
    assert work("Synthetic clock", "Possibly optimal", "Perturbation cleanup") == one
    assert work("Possibly dual unbounded", "Synthetic clock") == one


def test_a_warm_start_after_an_interior_point_method_computes_no_steepest_edges(large, tmp_path):
    m = latin_square(square_costs())
    assert "S_Ed" in logged(m, tmp_path)[1]
    (tmp_path / "log").unlink()
    m.constraint("Never", m["X"][0, 0, 0] + m["X"][1, 1, 1] + m["X"][2, 2, 2] == 1.25)
    log = logged(m, tmp_path)[1]
    assert "R_Ep" in log and "S_Ed" not in log


def test_a_finished_answer_is_kept_when_time_runs_out(large, monkeypatch):
    monkeypatch.setattr(race, "_LEAST_BUDGET", 100.0)
    monkeypatch.setattr(race, "_HEAD_START", 0.0)
    hear = race.Race._hear

    def run_out_of_time(self, line):
        hear(self, line)
        self._interior.finish(None)
        self._highs.setOptionValue("time_limit", 0.0)

    monkeypatch.setattr(race.Race, "_hear", run_out_of_time)
    solution = latin_square(square_costs()).solve()
    assert (solution.status, solution.result.method) == ("optimal", "interior point")


def test_the_time_limit_stops_both_methods(large):
    solution = latin_square(square_costs(45)).solve(time_limit=0.5)
    assert solution.termination == "time limit"
    assert solver_threads_end()


def test_ctrl_c_stops_both_methods(large, monkeypatch):
    halt = threading.Event()
    write = race._Interior._write

    def write_and_interrupt(interior, line):
        write(interior, line)
        halt.set()

    m = latin_square(square_costs(45))
    monkeypatch.setattr(race._Interior, "_write", write_and_interrupt)
    monkeypatch.setattr(race, "_BUDGET_PER_ENTRY", 0.0)
    with pytest.raises(KeyboardInterrupt), unwatched(halt):
        m.solve()
    assert solver_threads_end()
