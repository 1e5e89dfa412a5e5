"""Time limits, Ctrl-C, the line of progress, and the settings."""

import _thread
import signal
import subprocess
import sys
import threading
import time
from dataclasses import replace

import numpy as np
import psutil
import pytest

import modelang as ml
from modelang.solvers import waiting
from modelang.solvers.highs.adapter import Highs
from modelang.solvers.ipopt import adapter
from modelang.solving.runner import Runner
from modelang.solving.session import Session
from modelang.solving.settings import Settings
from modelang.solving.solve import solve
from modelang.verdict.answers import Claim, Termination
from modelang.workspace.workspace import Workspace
from tests.solving.formulas import model
from tests.solving.instances import build, market_split


def slow_lp():
    random = np.random.default_rng(0)
    return build(random.random(1500), random.random((1000, 1500)), high=100 + random.random(1000), maximize=True)


def slow_qp(count=500):
    random = np.random.default_rng(0)
    rows = random.normal(size=(count + 200, count))
    return build(np.zeros(count), rows, high=1, squares=(np.eye(count), -random.random(count)))


def slower_qp():
    """PIQP would take too long over it to be run in this process."""
    return slow_qp(1200)


def test_a_time_limit_gives_the_best_point_and_its_gap():
    result = solve(market_split(), Settings(time_limit=0.5))
    assert (result.status, result.termination) == ("feasible", "time limit")
    assert 1000 <= result.bound < result.objective
    assert result.gap == pytest.approx((result.objective - result.bound) / (result.objective - 1000))


def test_a_feasible_start_is_never_lost():
    instance = market_split()
    start = np.concatenate([np.zeros(50), instance.row_lower, np.zeros(6)])
    result = solve(replace(instance, start=start), Settings(time_limit=0))
    assert (result.status, result.objective) == ("feasible", 1000 + instance.row_lower.sum())


def test_a_time_limit_on_a_nonlinear_solve_keeps_a_feasible_point():
    solution = model("min exp(x) + (y - 3)**4", "x + y <= 5").solve(time_limit=0)
    assert (solution.status, solution.termination) == ("feasible", "time limit")


def test_a_wide_gap_is_enough_when_asked_for():
    result = solve(market_split(), Settings(gap=2, time_limit=60))
    assert result.status == "optimal"
    assert 0 < result.gap <= 2


@pytest.mark.parametrize(
    ("problem", "solver"),
    [(market_split, None), (slow_lp, None), (slow_qp, "ipopt"), (slow_qp, "clarabel"), (slower_qp, "piqp")],
)
def test_ctrl_c_stops_the_solve_and_spoils_no_later_one(problem, solver):
    instance, session = problem(), Session()
    threading.Timer(0.4, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        solve(instance, Settings(solver, time_limit=60), session)
    squares = ([[1.0]], [0.0]) if instance.tape else None
    assert solve(build([1], [[1]], low=1, squares=squares), Settings(solver), session).values == pytest.approx([1])
    deadline = time.monotonic() + 30
    while any(thread.name == "modelang solver" for thread in threading.enumerate()):
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.parametrize(
    ("best", "bound", "line"),
    [
        (np.inf, -1e30, "best none yet"),
        (1e100, 2, "best none yet  bound 104"),
        (50, 25, "best 200  bound 150  gap 25.00%"),
        (-50, -60, "best 0  bound -20"),
    ],
)
def test_progress_is_in_the_users_units(best, bound, line):
    assert waiting.search_progress("Solver", best, bound, lambda value: 2 * value + 100) == f"Solver  {line}"


@pytest.mark.parametrize("terminal", [True, False])
def test_progress_shows_on_a_terminal_only(terminal, capfd, monkeypatch):
    monkeypatch.setattr(waiting, "_QUIET_SECONDS", 0.0)
    monkeypatch.setattr(waiting, "_REFRESH_SECONDS", 0.05)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    assert solve(market_split(), Settings(time_limit=0.8)).termination == "time limit"
    out, err = capfd.readouterr()
    assert out == ""
    assert ("bound 1000" in err and err.endswith(" \r")) if terminal else err == ""


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"via": "pyomp"}, "Did you mean 'pyomo'"),
        ({"time_limit": -1}, "a number of seconds"),
        ({"time_limit": "60"}, "a number of seconds"),
        ({"gap": float("nan")}, "a fraction"),
        ({"multistart": 0}, "a whole number"),
        ({"solver": "HiGHS"}, "only linear models, and this one has a square in Goal"),
    ],
)
def test_settings_that_do_not_fit(settings, message):
    with pytest.raises(ml.SolverError, match=message):
        model("min x**2").solve(**settings)


def test_without_scip_the_error_gives_the_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "pyscipopt", None)
    with pytest.raises(ml.SolverError, match="pip install pyscipopt"):
        model("min (x - 2.4)**2", x={"integer": True}).solve()


def test_set_up_that_outlasts_the_clock_is_left_behind(monkeypatch):
    released = threading.Event()
    monkeypatch.setattr(adapter, "program", lambda instance: released.wait(60))
    solution = model("min exp(x) + y**4", "x + y <= 5").solve(time_limit=0.05)
    released.set()
    assert (solution.status, solution.termination) == ("feasible", "time limit")


def test_compiling_counts_toward_the_time_limit(monkeypatch):
    left, compile_, solve_ = [], Workspace.compile, Highs.solve
    monkeypatch.setattr(Workspace, "compile", lambda *given: time.sleep(0.2) or compile_(*given))
    monkeypatch.setattr(Highs, "solve", lambda *given: left.append(given[2].clock.left) or solve_(*given))
    model("min x", x=(0, 1)).solve(time_limit=60)
    assert left[0] <= 59.8


@pytest.mark.parametrize("integer", [False, True])
@pytest.mark.parametrize("ending", [Termination.time_limit, Termination.unknown])
def test_a_limit_or_an_unknown_end_is_not_tried_again(ending, integer, monkeypatch):
    runs = []
    monkeypatch.setattr(Runner, "run", lambda *_, **__: runs.append(1) or Claim(ending))
    result = solve(build([1, 1], [[1, 2]], low=3, integer=integer), Settings())
    assert (result.status, result.termination, len(runs)) == ("no_solution", ending, 1)


@pytest.mark.needs_program("cbc")
def test_a_program_that_finds_nothing_in_time_is_not_started_again():
    instance = market_split()
    exact = replace(instance, upper=np.where(instance.integer, 1.0, 0.0))
    result = solve(exact, Settings(solver="cbc", time_limit=1))
    assert (result.status, result.termination) == ("no_solution", "time limit")


@pytest.mark.needs_program("cbc")
def test_a_program_that_takes_ctrl_c_itself_ends_the_solve():
    def interrupt():
        for child in psutil.Process().children():
            if child.name() == "cbc":
                child.send_signal(signal.SIGINT)

    threading.Timer(1.5, interrupt).start()
    with pytest.raises(KeyboardInterrupt):
        solve(market_split(), Settings(solver="cbc", time_limit=30))


def test_many_solves_with_scip_do_not_crash_it():
    """Its derivatives have room for 64 threads in the life of a process."""
    m = model("min exp(x) - 3 * x", x={"lb": 0, "ub": 5, "integer": True})
    assert {m.solve()["x"] for _ in range(70)} == {1}


@pytest.mark.parametrize(("owner", "name"), [(Workspace, "compile"), (Highs, "solve")])
def test_running_out_of_memory_is_a_limit_error(owner, name, monkeypatch):
    def fail(*_):
        raise MemoryError

    monkeypatch.setattr(owner, name, fail)
    for run in (model("min x", x=(0, 1)).solve, lambda: ml.run_text("proc optmodel; var x >= 0; min f = x; solve;")):
        with pytest.raises(ml.LimitError, match="more memory") as caught:
            run()
        assert caught.value.position is not None


def test_an_lp_loads_no_heavy_library():
    script = """if True:
        import sys, modelang as ml
        m = ml.Model()
        m.minimize("Goal", abs(m.var("x") - 1))
        assert m.solve().objective == 0
        print([name for name in ("pyomo", "casadi", "scipy.optimize", "scipy.linalg") if name in sys.modules])"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout == "[]\n"
