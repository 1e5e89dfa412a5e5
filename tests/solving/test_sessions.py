import pickle
from dataclasses import replace

import numpy as np
import pytest
import scipy.optimize

import modelang as ml
from modelang import Sum
from modelang.solving.session import Session
from modelang.solving.settings import Settings
from modelang.solving.solve import solve
from tests.solving.instances import build


def test_any_run_of_edits_gives_what_a_fresh_solver_gives():
    random, session = np.random.default_rng(0), Session()
    rows, high, cost, upper = random.random((8, 12)), 1 + random.random(8), random.random(12), np.ones(12)
    instance = None
    for edit in random.integers(8, size=80):
        rows, high, cost, upper = (array.copy() for array in (rows, high, cost, upper))
        if edit < 4:
            array = (high, cost, upper, rows)[edit]
            array.flat[random.integers(array.size)] = random.random() * random.integers(2)
        elif edit == 4:
            rows, high = np.vstack([rows, random.random(len(cost))]), np.append(high, 1)
        elif edit == 5:
            rows, cost, upper = (
                np.column_stack([rows, random.random(len(high))]),
                np.append(cost, 0.7),
                np.append(upper, 1),
            )
        elif edit == 6 and len(high) > 4:
            rows, high = rows[1:], high[1:]
        fresh = build(cost, rows, high=high, lower=-0.1, upper=upper, maximize=bool(edit != 7))
        instance = replace(fresh, matrix=instance.matrix) if instance is not None and edit < 3 else fresh
        sign = -1 if instance.maximize else 1
        expected = scipy.optimize.linprog(sign * cost, rows, high, bounds=[(-0.1, most) for most in upper])
        assert solve(instance, Settings(), session).objective == pytest.approx(sign * expected.fun)


def transportation(size=25):
    random, m = np.random.default_rng(0), ml.Model()
    PLANTS, MARKETS = m.set("PLANTS", range(size)), m.set("MARKETS", range(size))
    cost = m.param("cost", PLANTS, MARKETS, value=random.uniform(1, 9, (size, size)))
    demand, Ship = m.param("demand", MARKETS, value=random.uniform(5, 14, size)), m.var("Ship", PLANTS, MARKETS, lb=0)
    m.constraint("Supply", (Sum(Ship[i, j] for j in MARKETS) <= 11 for i in PLANTS))
    m.constraint("Demand", (Sum(Ship[i, j] for i in PLANTS) >= demand[j] for j in MARKETS))
    m.minimize("Cost", Sum(cost[i, j] * Ship[i, j] for i in PLANTS for j in MARKETS))
    return m


@pytest.mark.parametrize(
    "edit",
    [
        lambda m: m["demand"].__setitem__(3, 9.5),
        lambda m: m["Ship"][2, 2].fix(0.1),
        lambda m: m["Supply"][4].drop(),
        lambda m: m.constraint("Cut", m["Ship"][1, 1] + m["Ship"][1, 2] >= 0.1),
    ],
)
def test_the_basis_is_kept(edit):
    m = transportation()
    cold = m.solve().result.iterations
    edit(m)
    warm, fresh = m.solve(), pickle.loads(pickle.dumps(m)).solve()
    assert warm.objective == pytest.approx(fresh.objective)
    assert warm.result.iterations < cold / 2


def test_a_cut_that_made_the_model_infeasible_can_be_dropped():
    m = transportation()
    optimum = m.solve().objective
    m.constraint("Impossible", m["Ship"][1, 1] + m["Ship"][1, 2] >= 12)
    m.constraint("Harmless", m["Ship"][1, 1] + m["Ship"][2, 2] <= 50)
    assert m.solve().status == "infeasible"
    m["Impossible"].drop()
    assert m.solve().objective == pytest.approx(optimum)


def test_a_cut_does_not_build_the_sparse_form_again():
    m = transportation()
    first = m.solve().instance.matrix
    for number in range(3):
        m.constraint(f"Cut{number}", m["Ship"][number, 1] + m["Ship"][1, 2] >= 0.1)
        assert m.solve().instance.matrix.sparse_parts[0] is first


def test_the_basis_is_returned():
    result = solve(build([3, 2, -1], [[1, 1, 1], [1, 0, 0]], high=[4, 9], upper=3, maximize=True), Settings())
    assert [codes.tolist() for codes in result.basis] == [[2, 1, 0], [2, 1]]


def test_a_used_session_pickles_as_an_empty_one():
    session = Session()
    solve(build([1], [[1]], low=1), Settings(), session)
    assert pickle.dumps(session) == pickle.dumps(Session())


def test_options_last_for_one_solve():
    m = transportation()
    assert m.solve(options={"simplex_iteration_limit": 1, "presolve": "off"}).termination == "iteration limit"
    assert m.solve().status == "optimal"
