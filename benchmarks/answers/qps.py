"""Convex QPs, beside CVXPY with Clarabel. CVXPY gets whole arrays, as its documentation advises."""

import cvxpy as cp
import numpy as np

import modelang as ml
from benchmarks.answers.comparing import Case
from modelang import Sum

PEER = "CVXPY"


def solved(objective, *constraints):
    problem = cp.Problem(objective, list(constraints))
    problem.solve(solver="CLARABEL")
    assert problem.status == "optimal", problem.status
    return problem.value


def market(assets, random):
    loadings = 0.05 * random.normal(size=(assets, max(assets // 10, 1)))
    covariance = loadings @ loadings.T + np.diag(random.uniform(0.01, 0.05, assets))
    return covariance, random.uniform(0.02, 0.15, assets)


def portfolio(covariance, returns):
    m = ml.Model()
    A = m.set("A", range(len(returns)))
    c = m.param("c", A, A, value=covariance)
    r = m.param("r", A, value=returns)
    X = m.var("X", A, lb=0, ub=0.1)
    m.constraint("Budget", Sum(X) == 1)
    m.minimize("Loss", 5 * Sum(c[i, j] * X[i] * X[j] for i in A for j in A) - Sum(r[i] * X[i] for i in A))
    return m


def portfolio_in_cvxpy(covariance, returns):
    x = cp.Variable(len(returns))
    risk = cp.quad_form(x, cp.psd_wrap(covariance))
    return solved(cp.Minimize(5 * risk - returns @ x), cp.sum(x) == 1, x >= 0, x <= 0.1)


def plant(steps, random):
    dynamics = 0.99 * np.linalg.qr(random.normal(size=(10, 10)))[0]
    return steps, dynamics, random.normal(size=(10, 4)), 10 * random.normal(size=10)


def control(steps, dynamics, inputs, first):
    m = ml.Model()
    T, S, K = m.set("T", range(steps)), m.set("S", range(10)), m.set("K", range(4))
    a, b, x0 = m.param("a", S, S, value=dynamics), m.param("b", S, K, value=inputs), m.param("x0", S, value=first)
    X, U = m.var("X", T, S), m.var("U", T, K, lb=-0.1, ub=0.1)
    m.constraint(
        "Step",
        (
            X[t, i] == (Sum(a[i, j] * X[t - 1, j] for j in S) if t > 0 else x0[i]) + Sum(b[i, k] * U[t, k] for k in K)
            for t in T
            for i in S
        ),
    )
    m.minimize("Effort", Sum(X[t, i] ** 2 for t in T for i in S) + Sum(U[t, k] ** 2 for t in T for k in K))
    return m


def control_in_cvxpy(steps, dynamics, inputs, first):
    x, u = cp.Variable((steps, 10)), cp.Variable((steps, 4))
    motion = x[0] == first + inputs @ u[0], x[1:] == x[:-1] @ dynamics.T + u[1:] @ inputs.T
    return solved(cp.Minimize(cp.sum_squares(x) + cp.sum_squares(u)), *motion, u >= -0.1, u <= 0.1)


def labelled_points(count, random):
    points = random.normal(size=(count, 30))
    labels = np.sign(points @ random.normal(size=30) + 2 * random.normal(size=count))
    return points, labels


def support_vectors(points, labels):
    m = ml.Model()
    N, K = m.set("N", range(len(points))), m.set("K", range(points.shape[1]))
    p, y = m.param("p", N, K, value=points), m.param("y", N, value=labels)
    W, B, S = m.var("W", K), m.var("B"), m.var("S", N, lb=0)
    m.constraint("Margin", (y[i] * (Sum(p[i, k] * W[k] for k in K) + B) >= 1 - S[i] for i in N))
    m.minimize("Loss", 0.5 * Sum(W[k] ** 2 for k in K) + Sum(S))
    return m


def support_vectors_in_cvxpy(points, labels):
    w, b = cp.Variable(points.shape[1]), cp.Variable()
    hinges = cp.pos(1 - cp.multiply(labels, points @ w + b))
    return solved(cp.Minimize(0.5 * cp.sum_squares(w) + cp.sum(hinges)))


def factor_market(assets, random):
    exposures = 0.1 * random.normal(size=(20, assets))
    return exposures, random.uniform(0.01, 0.05, assets), random.uniform(0.02, 0.15, assets)


def rebalancing(exposures, specific, returns):
    m = ml.Model()
    F, A = m.set("F", range(len(exposures))), m.set("A", range(len(returns)))
    e, d, r = m.param("e", F, A, value=exposures), m.param("d", A, value=specific), m.param("r", A, value=returns)
    X = m.var("X", A, lb=0)
    m.constraint("Budget", Sum(X) == 1)
    risk = Sum(Sum(e[f, i] * X[i] for i in A) ** 2 for f in F) + Sum(d[i] * X[i] ** 2 for i in A)
    trades = Sum(abs(X[i] - 1 / len(returns)) for i in A)
    m.maximize("Gain", Sum(r[i] * X[i] for i in A) - 10 * risk - 0.01 * trades)
    return m


def rebalancing_in_cvxpy(exposures, specific, returns):
    x = cp.Variable(len(returns), nonneg=True)
    risk = cp.sum_squares(exposures @ x) + specific @ cp.square(x)
    return solved(cp.Maximize(returns @ x - 10 * risk - 0.01 * cp.norm1(x - 1 / len(returns))), cp.sum(x) == 1)


def grid(hours, random):
    capacity = random.uniform(100, 400, 15)
    demand = capacity.sum() * (0.55 + 0.2 * np.sin(np.arange(hours) / 24 * 2 * np.pi) + 0.03 * random.random(hours))
    return capacity, random.uniform(10, 40, 15), random.uniform(0.005, 0.05, 15), demand


def dispatch(capacity, linear, quadratic, demand):
    m = ml.Model()
    G, T = m.set("G", range(len(capacity))), m.set("T", range(len(demand)))
    most, b, c = m.param("most", G, value=capacity), m.param("b", G, value=linear), m.param("c", G, value=quadratic)
    need = m.param("need", T, value=demand)
    P = m.var("P", G, T, lb=0, ub=lambda g, t: most[g])
    m.constraint("Demand", (Sum(P[g, t] for g in G) == need[t] for t in T))
    m.constraint("Up", (P[g, t] - P[g, t - 1] <= 0.15 * most[g] for g in G for t in T if t > 0))
    m.constraint("Down", (P[g, t - 1] - P[g, t] <= 0.15 * most[g] for g in G for t in T if t > 0))
    m.minimize("Cost", Sum(b[g] * P[g, t] + c[g] * P[g, t] ** 2 for g in G for t in T))
    return m


def dispatch_in_cvxpy(capacity, linear, quadratic, demand):
    p = cp.Variable((len(capacity), len(demand)), nonneg=True)
    change, ramp = cp.diff(p, axis=1), 0.15 * capacity[:, None]
    cost = cp.sum(linear @ p + quadratic @ cp.square(p))
    return solved(
        cp.Minimize(cost), cp.sum(p, axis=0) == demand, p <= capacity[:, None], change <= ramp, change >= -ramp
    )


def noisy_trend(count, random):
    return (np.sqrt(np.arange(count) / count) + 0.1 * random.normal(size=count),)


def monotone_fit(series):
    m = ml.Model()
    T = m.set("T", range(len(series)))
    y, X = m.param("y", T, value=series), m.var("X", T)
    m.constraint("Rising", (X[t] >= X[t - 1] for t in T if t > 0))
    roughness = Sum((X[t] - 2 * X[t - 1] + X[t - 2]) ** 2 for t in T if t > 1)
    m.minimize("Loss", Sum((X[t] - y[t]) ** 2 for t in T) + 100 * roughness)
    return m


def monotone_fit_in_cvxpy(series):
    x = cp.Variable(len(series))
    return solved(cp.Minimize(cp.sum_squares(x - series) + 100 * cp.sum_squares(cp.diff(x, 2))), cp.diff(x) >= 0)


CASES = [
    Case("portfolio with a covariance matrix", market, portfolio, portfolio_in_cvxpy, (200, 1000), 20),
    Case("control, steps", plant, control, control_in_cvxpy, (200, 2000), 20),
    Case("support vector machine", labelled_points, support_vectors, support_vectors_in_cvxpy, (1000, 20_000), 200),
    Case("rebalancing with factors", factor_market, rebalancing, rebalancing_in_cvxpy, (500, 5000), 50, True),
    Case("dispatch with ramps, hours", grid, dispatch, dispatch_in_cvxpy, (168, 2000), 12, True),
    Case("smooth monotone fit", noisy_trend, monotone_fit, monotone_fit_in_cvxpy, (2000, 50_000), 50, True),
]
