"""Convex integer problems with squares and norms, beside CVXPY. Both sides use SCIP, and each run ends at 8 s."""

from __future__ import annotations

import warnings
from functools import partial

import cvxpy as cp
import numpy as np

import modelang as ml
from benchmarks.answers.comparing import Case
from modelang import Sum

PEER = "CVXPY"
_SECONDS = 8
_TOLERANCE = 1e-3
"""CVXPY's answers break their cones by SCIP's tolerance, which is a visible share of a small variance."""


def _solved(objective, constraints):
    problem = cp.Problem(objective, constraints)
    with warnings.catch_warnings(action="ignore"):
        problem.solve(solver="SCIP", scip_params={"limits/time": _SECONDS})
    return problem.value if problem.status == "optimal" else None


def returns(count, rng):
    """The covariances, near 1e-4, and the means of a year's daily returns; and how many assets may be held."""
    loadings = rng.normal(size=(count, 3)) * 0.006
    days = rng.normal(size=(250, 3)) @ loadings.T + rng.normal(size=(250, count)) * rng.uniform(0.005, 0.015, count)
    return np.cov(days.T), rng.uniform(0, 1e-3, count), count // 4


def _holdings(covariance, mean, most):
    m = ml.Model()
    ASSETS = m.set("ASSETS", range(len(mean)))
    sigma, mu = m.param("sigma", ASSETS, ASSETS, value=covariance), m.param("mu", ASSETS, value=mean)
    X, Held = m.var("X", ASSETS, lb=0), m.var("Held", ASSETS, binary=True)
    m.constraint("Budget", Sum(X) == 1)
    m.constraint("Link", (X[i] <= Held[i] for i in ASSETS))
    m.constraint("Few", Sum(Held) <= most)
    return m, Sum(mu[i] * X[i] for i in ASSETS), Sum(sigma[i, j] * X[i] * X[j] for i in ASSETS for j in ASSETS)


def _holdings_cvxpy(mean, most):
    x, held = cp.Variable(len(mean), nonneg=True), cp.Variable(len(mean), boolean=True)
    return x, [cp.sum(x) == 1, x <= held, cp.sum(held) <= most]


def least_variance(covariance, mean, most):
    m, gain, variance = _holdings(covariance, mean, most)
    m.constraint("Return", gain >= mean.mean())
    m.minimize("Variance", variance)
    return m


def least_variance_cvxpy(covariance, mean, most):
    x, rows = _holdings_cvxpy(mean, most)
    return _solved(cp.Minimize(cp.quad_form(x, covariance)), [*rows, mean @ x >= mean.mean()])


def risk_limit(covariance, mean, most):
    m, gain, variance = _holdings(covariance, mean, most)
    m.constraint("Risk", variance <= 0.2 * covariance.diagonal().mean())
    m.maximize("Return", gain)
    return m


def risk_limit_cvxpy(covariance, mean, most):
    x, rows = _holdings_cvxpy(mean, most)
    return _solved(cp.Maximize(mean @ x), [*rows, cp.quad_form(x, covariance) <= 0.2 * covariance.diagonal().mean()])


def observations(count, rng):
    design = rng.normal(size=(4 * count, count)) + 0.7 * rng.normal(size=(4 * count, 1))
    return design, design[:, :5].sum(axis=1) + 2 * rng.normal(size=4 * count)


def best_subset(design, response):
    m = ml.Model()
    ROWS, COLUMNS = m.set("ROWS", range(len(response))), m.set("COLUMNS", range(design.shape[1]))
    a, y = m.param("a", ROWS, COLUMNS, value=design), m.param("y", ROWS, value=response)
    Beta, Used = m.var("Beta", COLUMNS), m.var("Used", COLUMNS, binary=True)
    m.constraint("Link", (abs(Beta[j]) <= 4 * Used[j] for j in COLUMNS))
    m.constraint("Few", Sum(Used) <= 5)
    m.minimize("Error", Sum((y[i] - Sum(a[i, j] * Beta[j] for j in COLUMNS)) ** 2 for i in ROWS))
    return m


def best_subset_cvxpy(design, response):
    beta, used = cp.Variable(design.shape[1]), cp.Variable(design.shape[1], boolean=True)
    return _solved(cp.Minimize(cp.sum_squares(response - design @ beta)), [cp.abs(beta) <= 4 * used, cp.sum(used) <= 5])


def customers(count, rng):
    return (rng.uniform(0, 10, (count, 2)),)


def depots(places):
    """Two depots anywhere in the plane, of which each customer uses one."""
    m = ml.Model()
    CUSTOMERS, DEPOTS, AXES = m.set("CUSTOMERS", range(len(places))), m.set("DEPOTS", [0, 1]), m.set("AXES", [0, 1])
    place = m.param("place", CUSTOMERS, AXES, value=places)
    Site, Trip = m.var("Site", DEPOTS, AXES, lb=0, ub=10), m.var("Trip", CUSTOMERS, lb=0)
    Uses = m.var("Uses", CUSTOMERS, DEPOTS, binary=True)
    m.constraint("One", (Sum(Uses[i, j] for j in DEPOTS) == 1 for i in CUSTOMERS))
    m.constraint(
        "Reach",
        (
            ml.norm(Site[j, k] - place[i, k] for k in AXES) <= Trip[i] + 15 * (1 - Uses[i, j])
            for i in CUSTOMERS
            for j in DEPOTS
        ),
    )
    m.minimize("Distance", Sum(Trip))
    return m


def depots_cvxpy(places):
    count = len(places)
    site, trip, uses = cp.Variable((2, 2)), cp.Variable(count, nonneg=True), cp.Variable((count, 2), boolean=True)
    reach = [cp.norm(places - site[j : j + 1], axis=1) <= trip + 15 * (1 - uses[:, j]) for j in range(2)]
    return _solved(cp.Minimize(cp.sum(trip)), [site >= 0, site <= 10, cp.sum(uses, axis=1) == 1, *reach])


def lots(count, rng):
    """Covariances of assets' values by the lot, and the fractional holdings that an index has."""
    return 1e4 * returns(count, rng)[0], rng.uniform(0, 6, count)


def tracking(covariance, index):
    m = ml.Model()
    ASSETS = m.set("ASSETS", range(len(index)))
    sigma, aim = m.param("sigma", ASSETS, ASSETS, value=covariance), m.param("aim", ASSETS, value=index)
    Lots = m.var("Lots", ASSETS, lb=0, ub=10, integer=True)
    m.constraint("Budget", Sum(Lots) <= 0.9 * index.sum())
    m.minimize("Error", Sum(sigma[i, j] * (Lots[i] - aim[i]) * (Lots[j] - aim[j]) for i in ASSETS for j in ASSETS))
    return m


def tracking_cvxpy(covariance, index):
    held = cp.Variable(len(index), integer=True)
    rows = [held >= 0, held <= 10, cp.sum(held) <= 0.9 * index.sum()]
    return _solved(cp.Minimize(cp.quad_form(held - index, covariance)), rows)


def value_at_risk(covariance, mean, most):
    m, gain, variance = _holdings(covariance, mean, most)
    m.minimize("Loss", 1.645 * ml.sqrt(variance) - gain)
    return m


def value_at_risk_cvxpy(covariance, mean, most):
    x, rows = _holdings_cvxpy(mean, most)
    return _solved(cp.Minimize(1.645 * cp.norm(np.linalg.cholesky(covariance).T @ x) - mean @ x), rows)


def plants(count, rng):
    """Each plant's capacity and its fixed, linear and quadratic costs; and the demand in six periods."""
    capacity = rng.uniform(50, 200, count)
    costs = rng.uniform([100, 10, 0.01], [400, 25, 0.08], (count, 3))
    return capacity, *costs.T, capacity.sum() * rng.uniform(0.3, 0.8, 6)


def commitment(capacity, fixed, linear, quadratic, demand):
    m = ml.Model()
    PLANTS, PERIODS = m.set("PLANTS", range(len(capacity))), m.set("PERIODS", range(len(demand)))
    most, a = m.param("most", PLANTS, value=capacity), m.param("a", PLANTS, value=fixed)
    b, c = m.param("b", PLANTS, value=linear), m.param("c", PLANTS, value=quadratic)
    need = m.param("need", PERIODS, value=demand)
    Make, On = m.var("Make", PLANTS, PERIODS, lb=0), m.var("On", PLANTS, PERIODS, binary=True)
    m.constraint("Demand", (Sum(Make[g, t] for g in PLANTS) == need[t] for t in PERIODS))
    m.constraint("Most", (Make[g, t] <= most[g] * On[g, t] for g in PLANTS for t in PERIODS))
    m.constraint("Least", (Make[g, t] >= 0.3 * most[g] * On[g, t] for g in PLANTS for t in PERIODS))
    m.constraint("Ramp", (Make[g, t] - Make[g, t - 1] <= 0.6 * most[g] for g in PLANTS for t in PERIODS if t > 0))
    m.minimize(
        "Cost", Sum(a[g] * On[g, t] + b[g] * Make[g, t] + c[g] * Make[g, t] ** 2 for g in PLANTS for t in PERIODS)
    )
    return m


def commitment_cvxpy(capacity, fixed, linear, quadratic, demand):
    shape, most = (len(capacity), len(demand)), capacity[:, None]
    make, on = cp.Variable(shape, nonneg=True), cp.Variable(shape, boolean=True)
    room = cp.multiply(most, on)
    rows = [cp.sum(make, axis=0) == demand, make <= room, make >= 0.3 * room, cp.diff(make, axis=1) <= 0.6 * most]
    return _solved(cp.Minimize(cp.sum(fixed @ on + linear @ make + quadratic @ cp.square(make))), rows)


def regions(count, rng):
    """For each stop of a route, three places that it may be made near."""
    return (rng.uniform(0, 10, (3, count, 2)),)


def route(places):
    """The shortest path through one of three boxes for each stop, in the order given."""
    m = ml.Model()
    SITES, STOPS, AXES = m.set("SITES", range(3)), m.set("STOPS", range(places.shape[1])), m.set("AXES", [0, 1])
    place = m.param("place", SITES, STOPS, AXES, value=places)
    At, Near = m.var("At", STOPS, AXES), m.var("Near", SITES, STOPS, binary=True)
    m.constraint("One", (Sum(Near[s, i] for s in SITES) == 1 for i in STOPS))
    m.constraint(
        "Box", (abs(At[i, k] - Sum(place[s, i, k] * Near[s, i] for s in SITES)) <= 0.3 for i in STOPS for k in AXES)
    )
    m.minimize("Length", Sum(ml.norm(At[i, k] - At[i - 1, k] for k in AXES) for i in STOPS if i > 0))
    return m


def route_cvxpy(places):
    at, near = cp.Variable(places.shape[1:]), cp.Variable(places.shape[:2], boolean=True)
    boxes = [cp.abs(at[:, k] - cp.sum(cp.multiply(places[:, :, k], near), axis=0)) <= 0.3 for k in range(2)]
    return _solved(cp.Minimize(cp.sum(cp.norm(cp.diff(at), axis=1))), [cp.sum(near, axis=0) == 1, *boxes])


def _allowed_error(design, response):
    return 1.1 * np.linalg.norm(response - design @ np.linalg.lstsq(design, response)[0])


def fewest_terms(design, response):
    m = ml.Model()
    ROWS, COLUMNS = m.set("ROWS", range(len(response))), m.set("COLUMNS", range(design.shape[1]))
    a, y = m.param("a", ROWS, COLUMNS, value=design), m.param("y", ROWS, value=response)
    Beta, Used = m.var("Beta", COLUMNS), m.var("Used", COLUMNS, binary=True)
    m.constraint("Link", (abs(Beta[j]) <= 4 * Used[j] for j in COLUMNS))
    error = ml.norm(y[i] - Sum(a[i, j] * Beta[j] for j in COLUMNS) for i in ROWS)
    m.constraint("Fit", error <= _allowed_error(design, response))
    m.minimize("Terms", Sum(Used))
    return m


def fewest_terms_cvxpy(design, response):
    beta, used = cp.Variable(design.shape[1]), cp.Variable(design.shape[1], boolean=True)
    fit = cp.norm(response - design @ beta) <= _allowed_error(design, response)
    return _solved(cp.Minimize(cp.sum(used)), [cp.abs(beta) <= 4 * used, fit])


def items(count, rng):
    """Each item's value, its mean weight, and how five sources of doubt move that weight."""
    weight = rng.uniform(10, 50, count)
    return weight + rng.uniform(0, 20, count), weight, rng.normal(size=(5, count)) * 0.2 * weight


def knapsack(value, weight, doubt):
    m = ml.Model()
    ITEMS, SOURCES = m.set("ITEMS", range(len(value))), m.set("SOURCES", range(len(doubt)))
    v, w = m.param("v", ITEMS, value=value), m.param("w", ITEMS, value=weight)
    d = m.param("d", SOURCES, ITEMS, value=doubt)
    Take = m.var("Take", ITEMS, binary=True)
    spread = ml.norm(Sum(d[s, i] * Take[i] for i in ITEMS) for s in SOURCES)
    m.constraint("Room", Sum(w[i] * Take[i] for i in ITEMS) + 2 * spread <= weight.sum() / 2)
    m.maximize("Value", Sum(v[i] * Take[i] for i in ITEMS))
    return m


def knapsack_cvxpy(value, weight, doubt):
    take = cp.Variable(len(value), boolean=True)
    return _solved(cp.Maximize(value @ take), [weight @ take + 2 * cp.norm(doubt @ take) <= weight.sum() / 2])


def circle(places):
    m = ml.Model()
    POINTS, AXES = m.set("POINTS", range(len(places))), m.set("AXES", [0, 1])
    place = m.param("place", POINTS, AXES, value=places)
    Centre, Radius, Out = m.var("Centre", AXES), m.var("Radius", lb=0), m.var("Out", POINTS, binary=True)
    m.constraint("Few", Sum(Out) <= len(places) // 5)
    m.constraint("Cover", (ml.norm(Centre[k] - place[i, k] for k in AXES) <= Radius + 15 * Out[i] for i in POINTS))
    m.minimize("Size", Radius)
    return m


def circle_cvxpy(places):
    centre, radius, out = cp.Variable((1, 2)), cp.Variable(nonneg=True), cp.Variable(len(places), boolean=True)
    cover = cp.norm(places - centre, axis=1) <= radius + 15 * out
    return _solved(cp.Minimize(radius), [cp.sum(out) <= len(places) // 5, cover])


def whole_fit(design, response):
    m = ml.Model()
    ROWS, COLUMNS = m.set("ROWS", range(len(response))), m.set("COLUMNS", range(design.shape[1]))
    a, y = m.param("a", ROWS, COLUMNS, value=design), m.param("y", ROWS, value=3 * response)
    Score = m.var("Score", COLUMNS, lb=-5, ub=5, integer=True)
    m.minimize("Error", Sum((y[i] - Sum(a[i, j] * Score[j] for j in COLUMNS)) ** 2 for i in ROWS))
    return m


def whole_fit_cvxpy(design, response):
    score = cp.Variable(design.shape[1], integer=True)
    return _solved(cp.Minimize(cp.sum_squares(3 * response - design @ score)), [score >= -5, score <= 5])


def utility(covariance, mean, most):
    m, gain, variance = _holdings(covariance, mean, most)
    m.constraint("Least", (m["X"][i] >= 0.05 * m["Held"][i] for i in m["ASSETS"]))
    m.maximize("Utility", gain - 10 * variance)
    return m


def utility_cvxpy(covariance, mean, most):
    x, held = cp.Variable(len(mean), nonneg=True), cp.Variable(len(mean), boolean=True)
    rows = [cp.sum(x) == 1, x <= held, x >= 0.05 * held, cp.sum(held) <= most]
    return _solved(cp.Maximize(mean @ x - 10 * cp.quad_form(x, covariance)), rows)


_Case = partial(Case, tolerance=_TOLERANCE, time_limit=_SECONDS)
CASES = (
    _Case("least variance of few assets", returns, least_variance, least_variance_cvxpy, (16, 28), 4),
    _Case("most return under a risk limit", returns, risk_limit, risk_limit_cvxpy, (25, 60), 16),
    _Case("best subset", observations, best_subset, best_subset_cvxpy, (15, 30), 6),
    _Case("two depots", customers, depots, depots_cvxpy, (8, 11), 3),
    _Case("index tracking in lots", lots, tracking, tracking_cvxpy, (10, 20), 4),
    # On so small a norm CVXPY ends over a percent short of the optimum.
    _Case("value at risk", returns, value_at_risk, value_at_risk_cvxpy, (12, 16), 4, tolerance=0.1),
    _Case("unit commitment", plants, commitment, commitment_cvxpy, (8, 20), 3, is_held_out=True),
    _Case("route through boxes", regions, route, route_cvxpy, (8, 11), 3),
    _Case(
        "fewest terms within an error", observations, fewest_terms, fewest_terms_cvxpy, (12, 20), 6, is_held_out=True
    ),
    _Case("robust knapsack", items, knapsack, knapsack_cvxpy, (20, 40), 4, is_held_out=True),
    _Case("circle round most points", customers, circle, circle_cvxpy, (15, 30), 5, is_held_out=True),
    _Case("least squares in integers", observations, whole_fit, whole_fit_cvxpy, (10, 20), 6, is_held_out=True),
    _Case("utility with least holdings", returns, utility, utility_cvxpy, (20, 40), 8, is_held_out=True),
)
