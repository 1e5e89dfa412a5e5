"""What spares a nonlinear solve its work: merged steps, scalar programs, the second-order test, and sampling."""

import math
from dataclasses import replace

import numpy as np
import pytest

import modelang as ml
from modelang.calculus.convexity import is_convex
from modelang.calculus.merging import merged
from modelang.calculus.normal_form import normalized, paired
from modelang.calculus.point import Point
from modelang.compiler import affine
from modelang.solvers.ipopt import scalars, symbols
from modelang.solvers.ipopt.adapter import Ipopt
from modelang.solving import sampling
from tests.solving.formulas import best_on_grid, model

BOX = {"x": (0.5, 3), "y": (0.5, 3)}


def descents(m, tmp_path, **settings):
    """The solution, and the number of runs that were more than a few Newton steps."""
    solution = m.solve(log=tmp_path / "log", **settings)
    headings = [line for line in (tmp_path / "log").read_text().splitlines() if line.startswith("modelang: run")]
    return solution, sum("polish" not in heading for heading in headings)


def test_like_steps_are_one_and_keep_their_values_and_owners():
    m = model("min sin(x) * exp(y) + 3 * exp(x - y)", "sin(2 * y) * exp(x) + sin(exp(y)) <= 4", **BOX)
    before = paired(m.instance())
    after = merged(before)
    assert sorted(step.operation for step in after.tape) == ["exp", "multiply", "sin", "sin"]
    x, y = 0.7, 1.9
    point = Point(after, np.array([x, y]))
    assert point.objective == pytest.approx(math.sin(x) * math.exp(y) + 3 * math.exp(x - y))
    assert point.activities == pytest.approx([math.sin(2 * y) * math.exp(x) + math.sin(math.exp(y))])
    product = next(step for step in after.tape if step.operation == "multiply")
    assert [product.declaration(output) for output in range(2)] == [after.goal, after.constraints[0].declaration]
    assert merged(after) is after


def test_an_undefined_term_is_named_after_its_own_constraint():
    with pytest.raises(ml.ModelError, match=r"log\(\) in Rule2"):
        model("min log(1 + x**2)", "y >= x", "log(-1 - y**2) <= 4").solve()


@pytest.mark.parametrize(
    "objective",
    [
        "min x * log(x) + log(y) * y + x * x + x * y + y * y",
        "min sqrt(x**2 + y**2) - sqrt(x) + exp(x)**2",
        "min 2**x + y**3 + x**-1",
    ],
)
def test_merging_loses_no_convexity(objective):
    assert is_convex(normalized(model(objective, **BOX).instance()))


@pytest.mark.parametrize("by_scalars", [True, False])
@pytest.mark.parametrize("name", ["exp", "log", "log10", "sqrt", "sin", "cos", "tan", "asin", "acos", "atan", "tanh"])
def test_both_kinds_of_program_reach_a_known_optimum(monkeypatch, name, by_scalars):
    monkeypatch.setattr(scalars, "is_cheaper", lambda instance: by_scalars)
    level = getattr(math, name)(0.5)
    objective = f"min exp(({name}(x) - {level})**2) + (y / x - 4)**2 + (x**y - 0.25)**2"
    solution = model(
        objective, "x * y**3 == 4", x={"lb": 0.1, "ub": 0.9, "init": 0.45}, y={"lb": 1, "init": 2.2}
    ).solve()
    assert (solution["x"], solution["y"]) == pytest.approx((0.5, 2))
    assert solution.result.method == "interior point"


@pytest.mark.parametrize(
    "formula",
    ["x**y / y", "2**x * y**3", "1 / (x * y)", "log(exp(x) + exp(2 * y)) * x", "abs(x - 3 * y) * tan(x)", "(x * y)**2"],
)
def test_the_derivatives_from_the_tape_are_those_of_central_differences(formula):
    instance = normalized(model(f"min {formula}", f"y * ({formula}) <= 1").instance())
    functions = symbols.program(instance)[1]
    values, step = np.array([0.7, 1.3]), 1e-4

    def lagrangian(values):
        point = Point(instance, values)
        return point.objective + 3 * point.activities[0]

    def differences(function):
        return lambda at: np.array([function(at + move) - function(at - move) for move in step * np.eye(2)]) / step / 2

    gradient = functions["nlp_grad_f"](values, [])[1].T + 3 * functions["nlp_jac_g"](values, [])[1]
    hessian = functions["nlp_hess_l"](values, [], 1, 3)
    assert gradient.full()[0] == pytest.approx(differences(lagrangian)(values), rel=1e-5)
    assert hessian.full() == pytest.approx(np.triu(differences(differences(lagrangian))(values)), rel=1e-5, abs=1e-5)


def test_a_minimum_that_the_barrier_falls_short_of_is_polished_and_shown_strict_in_one_run(tmp_path):
    """The bound is pressed on so lightly that the first run ends well inside it."""
    m = model("min 1e-4 * x - cos(y - x)", x={"lb": 0, "ub": 1, "init": 0.5}, y={"init": 0.3})
    solution = m.solve(log=tmp_path / "log")
    assert (solution["x"], solution["y"]) == pytest.approx((0, 0), abs=1e-14)
    assert (tmp_path / "log").read_text().count("modelang: run") == 2


@pytest.mark.parametrize(
    ("formulas", "least"),
    [
        (["min 100 * (y - x**2)**2 + (1 - x)**2"], 0),
        (["min -x * y", "x**2 + y**2 <= 2"], -1),
        (["max x * y", "x + y == 1"], 0.25),
        (["min -x * y"], -4),
    ],
)
def test_a_strict_minimum_takes_one_descent_at_most(tmp_path, formulas, least):
    start = {"lb": -2, "ub": 2, "init": 0.5}
    solution, count = descents(model(*formulas, x=start, y=start | {"init": 0.3}), tmp_path)
    assert solution.objective == pytest.approx(least, abs=1e-12)
    assert count <= 1


@pytest.mark.parametrize("scale", [1e-4, 1, 1e6])
@pytest.mark.parametrize(
    ("objective", "rows", "start"),
    [
        ("x**3 + y**2", [], (0.5, 0.5)),
        ("x**5 + y**2", [], (0.5, 0.5)),
        ("x**3 - 0.3 * x**2 + 0.03 * x + y**2", [], (0.5, 0.5)),
        ("0.1 * (x - 3 * y)**2 + (3 * x + y)**3", [], (0.1, -0.3)),
        ("x**2 - y**2", [], (0.5, 0)),
        ("y + 0.9", ["y == x**3"], (0.5, 0.125)),
    ],
)
def test_a_saddle_or_an_inflection_does_not_pass_for_a_minimum(objective, rows, start, scale):
    """Each has no slope at a point where it is zero or more, and falls below zero toward a bound."""
    x, y = ({"lb": -1, "ub": 1, "init": value} for value in start)
    assert model(f"min {scale} * ({objective})", *rows, x=x, y=y).solve().objective < -0.05 * scale


@pytest.mark.parametrize("scale", [1e-4, 1, 1e5])
@pytest.mark.parametrize(
    ("objective", "rows"),
    [
        ("2 * (1 - x)**3", []),
        ("2 * (1 - x)**3", ["y**3 + y <= 1"]),
        ("(1.5 - x)**3 + y**2", []),
        ("(1 - x - y / 4)**3 + (y - x)**2", []),
        ("(1 - x)**5 + (y - x / 4)**2", []),
    ],
)
def test_the_barrier_does_not_hold_a_point_at_an_inflection_near_a_bound(objective, rows, scale):
    """The middle of the bounds is uphill of the inflection, and the only minimum is beyond it."""
    grid = np.linspace(-2, 2, 41)
    least = best_on_grid(f"min {objective}", *rows, x=grid, y=grid)
    box = {"lb": -2, "ub": 2, "init": -0.2}
    assert model(f"min {scale} * ({objective})", *rows, x=box, y=box).solve().objective < scale * (least + 1e-6)


@pytest.mark.parametrize("side", [1, -1])
def test_a_variable_on_its_bound_does_not_hide_an_inflection(side):
    """With y at its bound of 1, the cubic has no slope where x is 0.2 from its own."""
    x = {"lb": min(0, 3 * side), "ub": max(0, 3 * side), "init": side / 2}
    solution = model(f"min ({side} * x - 6 * y + 5.8)**3 - 40 * y", x=x, y={"lb": 0, "ub": 1, "init": 0.5}).solve()
    assert solution.objective == pytest.approx(-40 - 0.2**3, abs=1e-9)


def test_a_large_problem_starts_off_the_bounds_of_variables_that_have_no_values(monkeypatch):
    m = ml.Model()
    ITEMS = m.set("ITEMS", range(500))
    boxes = {"narrow": (0, 0.5), "wide": (-9, -2), "across": (-1, 3), "started": (0, 4)}
    x = {name: m.var(name, ITEMS, lb=low, ub=high) for name, (low, high) in boxes.items()}
    x["started"].start = 0
    x["partly"] = m.var("partly", ITEMS, lb=0, ub=4, init=np.eye(500)[0])
    m.minimize("Waves", sum(ml.Sum(ml.sin(variable[i]) for i in ITEMS) for variable in x.values()))
    starts = []
    solve = Ipopt.solve

    def watched(self, instance, request):
        starts.append(instance.start)
        return solve(self, instance, request)

    monkeypatch.setattr(Ipopt, "solve", watched)
    assert m.solve().status == "locally_optimal"
    assert starts[0][499::500] == pytest.approx([0.25, -3, 0, 0.01, 0.01])


def test_other_starts_are_tried_unasked_only_if_another_valley_is_in_sight(tmp_path):
    assert descents(model("min (x - 1)**2 + y**2", "y == x**2 / 10"), tmp_path)[1] == 1
    roots = np.sort(np.roots([4, 0, -36, -5]).real)
    assert model("min (x**2 - 9)**2 - 5 * x", x=(-5, 5)).solve()["x"] == pytest.approx(roots[-1])
    assert model("min (x**2 - 9)**2 + 5 * x", x=(-5, 5)).solve()["x"] == pytest.approx(-roots[-1])


def test_many_points_have_the_values_of_each_alone():
    m = model("max log(exp(x) + exp(2 * y)) - x**y", "x * sin(y) <= 1", "Max(x, y) / y >= 1", **BOX)
    instance = normalized(m.instance())
    points = np.random.default_rng(0).uniform(0.5, 3, (2, 5))
    losses, activities = sampling.evaluated(instance, points)
    assert losses == pytest.approx([math.pow(x, y) - math.log(math.exp(x) + math.exp(2 * y)) for x, y in points.T])
    assert pytest.approx(np.array([[x * math.sin(y), max(x, y) / y] for x, y in points.T])) == activities.T


WAVES = "exp(sin(50 * x)) + sin(70 * sin(x)) + sin(60 * exp(y)) + sin(sin(80 * y))"


@pytest.mark.parametrize(
    ("formulas", "bounds", "least"),
    [
        pytest.param([f"min {WAVES} + (x**2 + y**2) / 4 - sin(10 * (x + y))"], (-1, 1), -3.306868647, id="Trefethen"),
        pytest.param(["min (x**2 + y**2) / 4000 - cos(x) * cos(y / 2**0.5)"], (-500, 700), -1, id="Griewank"),
        pytest.param(
            [
                f"max sin({math.tau} * x)**3 * sin({math.tau} * y) / (x**3 * (x + y))",
                "x**2 - y <= -1",
                "(y - 4)**2 - x <= -1",
            ],
            (0.01, 10),
            0.0958250414,
            id="G8 of Michalewicz and Schoenauer",
        ),
    ],
)
def test_multistart_finds_the_published_optimum_among_many(formulas, bounds, least):
    assert model(*formulas, x=bounds, y=bounds).solve(multistart=30).objective == pytest.approx(least, abs=1e-9)


def test_a_matrix_in_other_forms():
    matrix = model("min x", "2 * x - y <= 1", "3 * y <= 1").instance().matrix
    rows, columns, values = affine.entries(matrix)
    assert list(zip(rows, columns, values, strict=True)) == [(0, 0, 2), (0, 1, -1), (1, 1, 3)]
    assert affine.dense_columns(matrix, np.array([1, 2]), 3).tolist() == [[-1, 0], [3, 0]]
    for form in (matrix, replace(matrix)):
        assert affine.sparse(form, 3).toarray().tolist() == [[2, -1, 0], [0, 3, 0]]


def test_the_sums_of_a_recurrence_are_one_block_each_and_keep_their_values():
    def swing(pushes, sin):
        angle = speed = pushes[0]
        for push in pushes:
            angle, speed = angle + speed / 4, speed + push - sin(angle)
        return angle

    m = ml.Model()
    m.minimize("Angle", swing([m.var(f"push{number}") for number in range(12)], ml.sin))
    instance = normalized(m.instance())
    values = np.random.default_rng(0).normal(size=12)
    assert len(instance.tape[-1].arguments[0].matrix.blocks) == 1
    assert Point(instance, values).objective == pytest.approx(swing(values, math.sin))
