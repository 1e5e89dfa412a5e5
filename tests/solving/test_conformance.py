"""The contract, on every adapter that is installed. Each case runs on those whose capabilities admit it."""

import _thread
import threading
from dataclasses import replace

import numpy as np
import pytest
from pytest import approx

from modelang import SolverError
from modelang.calculus.point import Point
from modelang.solvers import registry
from modelang.solvers.clock import Clock
from modelang.solvers.contract import Care, Request
from modelang.solvers.log import Log
from modelang.verdict.answers import Termination
from tests.solving.instances import INF, build, market_split

PROGRAMS = {("ipopt", "pyomo"): "ipopt", ("glpk", "pyomo"): "glpsol", ("cbc", "pyomo"): "cbc"}
SOLVERS = [*registry.SOLVERS, registry.find("glpk"), registry.find("cbc")]
LINEAR_ONLY = ("glpk", "cbc")
"""Pyomo does not say what a solver takes, so their capabilities promise more."""
WHOLE_ONLY = ("cpsat",)
"""They take only variables that are whole and bounded."""


def on(admits=lambda solver: True):
    def case(solver):
        if program := PROGRAMS.get((solver.name, solver.via)):
            marks = [pytest.mark.needs_program(program)]
        else:
            marks = [pytest.mark.skipif(solver.absence() is not None, reason=f"{solver.title} is not installed")]
        return pytest.param(solver, id=f"{solver.name}-{solver.via or 'direct'}", marks=marks)

    return pytest.mark.parametrize("solver", [case(solver) for solver in SOLVERS if admits(solver)])


every = on()
continuous = on(lambda solver: solver.name not in WHOLE_ONLY)
integer = on(lambda solver: solver.capabilities.integers)
quadratic = on(
    lambda solver: "square" in solver.capabilities.operations and solver.name not in LINEAR_ONLY + WHOLE_ONLY
)


def claim_of(solver, instance, **wishes):
    return solver.adapter().solve(instance, Request(**wishes))


def product_mix(sign):
    """Its optimum is at (3, 1), where the row is worth 2 a unit."""
    return build([3 * sign, 2 * sign], [[1, 1]], high=4, upper=[3, INF], maximize=sign > 0, offset=10)


def knapsack(sign):
    """Of the 16 choices, the second and fourth items are best, and are worth 90."""
    values = sign * np.array([10, 40, 30, 50])
    return build(values, [[5, 4, 6, 3]], high=10, upper=1, integer=True, maximize=sign > 0, offset=7)


def small_problem(solver):
    """The product mix, in whole numbers for a solver that takes no others."""
    instance = product_mix(1)
    if solver.name in WHOLE_ONLY:
        return replace(instance, upper=np.array([3.0, 9.0]), integer=np.ones(2, bool))
    return instance


def hard_problem():
    """A market split in which even the slacks are whole and bounded, so that every integer solver takes it."""
    instance = market_split()
    return replace(instance, upper=np.minimum(instance.upper, 5000), integer=np.ones(instance.variable_count, bool))


@continuous
@pytest.mark.parametrize("care", [Care.usual, Care.tight, Care.different])
@pytest.mark.parametrize("sign", [1, -1])
def test_an_lp_with_the_signs_of_its_duals(solver, sign, care):
    claim = claim_of(solver, product_mix(sign), care=care)
    assert (claim.termination, claim.values) == (Termination.converged, approx([3, 1], abs=1e-6))
    if solver.capabilities.duals:
        assert claim.duals == approx([2 * sign], abs=1e-6)
    else:
        assert claim.bound == approx(10 + 11 * sign)


@integer
@pytest.mark.parametrize("care", [Care.usual, Care.tight, Care.different])
@pytest.mark.parametrize("sign", [1, -1])
def test_an_integer_problem_has_a_bound_with_its_constant(solver, sign, care):
    claim = claim_of(solver, knapsack(sign), care=care, threads=1)
    assert (claim.termination, claim.values) == (Termination.converged, approx([0, 1, 0, 1]))
    assert claim.bound == approx(7 + 90 * sign)
    assert solver.capabilities.integrality <= claim.integrality <= 1e-5


@integer
@pytest.mark.parametrize("sign", [1, -1])
def test_a_cutoff_loses_no_better_solution(solver, sign):
    assert claim_of(solver, knapsack(sign), cutoff=7 + 85 * sign).values == approx([0, 1, 0, 1])


@integer
def test_a_start_is_taken(solver):
    started = replace(knapsack(1), start=np.array([1.0, 0, 0, 1]))
    assert claim_of(solver, started, has_start=True).values == approx([0, 1, 0, 1])


@quadratic
@pytest.mark.parametrize("maximize", [False, True])
def test_a_qp(solver, maximize):
    claim = claim_of(solver, build([0, 0], [[1, 1]], high=2, squares=(np.eye(2), [-3, -1.5]), maximize=maximize))
    assert (claim.termination, claim.values) == (Termination.converged, approx([1.75, 0.25], abs=2e-3))
    if solver.capabilities.duals:
        assert claim.duals == approx([2.5 if maximize else -2.5], rel=1e-5)


@every
def test_an_infeasible_problem_is_not_solved(solver):
    whole = {"integer": True, "upper": 9} if solver.name in WHOLE_ONLY else {}
    claim = claim_of(solver, build([1, 1], [[1, 1], [1, -1], [2, 1]], [5, -1, -INF], [INF, 1, 4], **whole))
    endings = (Termination.infeasible, Termination.locally_infeasible, Termination.infeasible_or_unbounded)
    assert claim.termination in endings


@continuous
def test_an_unbounded_problem_is_not_solved(solver):
    claim = claim_of(solver, build([1, 1], [[1, -1]], -1, 1, maximize=True))
    assert claim.termination in (Termination.unbounded, Termination.diverged, Termination.infeasible_or_unbounded)


@every
def test_an_adapter_serves_for_one_instance_after_another(solver):
    adapter = solver.adapter()
    for most in (4, 5, 3):
        instance = replace(small_problem(solver), row_upper=np.array([most], float))
        assert Point(instance, adapter.solve(instance, Request()).values).objective == approx(13 + 2 * most)


@integer
def test_the_clock_ends_a_run(solver):
    assert claim_of(solver, hard_problem(), clock=Clock(0.8)).termination is Termination.time_limit


@integer
def test_ctrl_c_ends_a_run(solver):
    adapter = solver.adapter()
    threading.Timer(0.5, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        adapter.solve(hard_problem(), Request(clock=Clock(60)))
    assert adapter.solve(knapsack(1), Request()).values == approx([0, 1, 0, 1])


@every
def test_a_run_is_silent_unless_its_log_is_wanted(solver, tmp_path, capfd):
    claim_of(solver, small_problem(solver))
    claim_of(solver, small_problem(solver), log=Log(tmp_path / "solver.log"))
    assert capfd.readouterr() == ("", "")
    assert solver.title.lower() in (tmp_path / "solver.log").read_text().lower() or solver.name == "scip"
    claim_of(solver, small_problem(solver), log=Log())
    assert len(capfd.readouterr().out.splitlines()) > 3


@on(lambda solver: solver.name != "cbc")
def test_an_unknown_option_is_our_error(solver):
    """CBC passes over what it does not know."""
    with pytest.raises(SolverError):
        claim_of(solver, small_problem(solver), options={"no_such_option": 1})
