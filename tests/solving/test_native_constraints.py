"""The integer search, for a solver that takes implications as they are."""

from dataclasses import replace

import pytest
from pytest import approx

import modelang as ml
from modelang.rewrites import linearization
from modelang.solvers import highs, registry
from modelang.verdict.answers import Claim, Termination


class Native:
    """HiGHS, behind an adapter that is handed the implications."""

    def solve(self, instance, request):
        assert [step.operation for step in instance.tape] == ["implies", "implies"]
        linear, undo = linearization.apply(instance, linearization.GENERAL)
        return undo(highs.SOLVER.adapter().solve(linear, request))


class Mistaken:
    def solve(self, instance, request):
        return Claim(Termination.infeasible)


@pytest.fixture
def register(monkeypatch):
    def register(adapter):
        capabilities = replace(highs.SOLVER.capabilities, constraints=frozenset({"implies"}))
        solver = replace(highs.SOLVER, name="native", capabilities=capabilities, adapter=adapter)
        monkeypatch.setattr(registry, "SOLVERS", (*registry.SOLVERS, solver))

    return register


def outside(low, high):
    """The nearest that X in [0, 10] comes to 4, if it may not lie between the two ends."""
    m = ml.Model()
    X, Distance, Below = m.var("X", lb=0, ub=10), m.var("Distance"), m.var("Below", binary=True)
    m.constraint("Outside", ml.implies(Below == 1, X - low <= 0, X - high >= 0))
    m.constraint("Left", Distance >= 4 - X)
    m.constraint("Right", Distance >= X - 4)
    m.minimize("Near", Distance)
    return m


def test_the_optimum_is_global(register):
    register(Native)
    solution = outside(1.5, 5.25).solve(solver="native")
    assert (solution.status, solution.objective, solution.bound) == ("optimal", approx(1.25), approx(1.25))


def test_infeasible_is_proved(register):
    register(Native)
    assert outside(-1, 11).solve(solver="native").status == "infeasible"


def test_a_false_claim_of_infeasibility_meets_a_second_opinion(register):
    register(Mistaken)
    solution = outside(1.5, 5.25).solve(solver="native")
    assert (solution.status, solution.objective) == ("feasible", approx(1.25))
