"""Models with norms, beside CVXPY with Clarabel."""

import cvxpy as cp
import numpy as np

import modelang as ml
from benchmarks.answers.comparing import Case
from benchmarks.answers.qps import market, solved
from modelang import Sum

PEER = "CVXPY"


def factored_market(assets, random):
    covariance, returns = market(assets, random)
    return np.linalg.cholesky(covariance).T, returns


def robust_portfolio(root, returns):
    m = ml.Model()
    A = m.set("A", range(len(returns)))
    f, r = m.param("f", A, A, value=root), m.param("r", A, value=returns)
    X = m.var("X", A, lb=0)
    m.constraint("Budget", Sum(X) == 1)
    m.minimize("Loss", 2 * ml.norm(Sum(f[i, j] * X[j] for j in A) for i in A) - Sum(r[i] * X[i] for i in A))
    return m


def robust_portfolio_in_cvxpy(root, returns):
    x = cp.Variable(len(returns), nonneg=True)
    return solved(cp.Minimize(2 * cp.norm(root @ x) - returns @ x), cp.sum(x) == 1)


def grouped_data(groups, random):
    design = random.normal(size=(8 * groups, groups, 5))
    return design, np.einsum("igk,gk->i", design[:, :2], random.normal(size=(2, 5))) + random.normal(size=8 * groups)


def group_lasso(design, response):
    m = ml.Model()
    N, G, K = (m.set(name, range(size)) for name, size in zip("NGK", design.shape, strict=True))
    a, y = m.param("a", N, G, K, value=design), m.param("y", N, value=response)
    B = m.var("B", G, K)
    misfit = Sum((y[i] - Sum(a[i, g, k] * B[g, k] for g in G for k in K)) ** 2 for i in N)
    m.minimize("Loss", misfit + len(response) / 2 * Sum(ml.norm(B[g, k] for k in K) for g in G))
    return m


def group_lasso_in_cvxpy(design, response):
    b = cp.Variable(design.shape[1:])
    misfit = cp.sum_squares(response - design.reshape(len(response), -1) @ cp.vec(b, order="C"))
    return solved(cp.Minimize(misfit + len(response) / 2 * cp.sum(cp.norm(b, axis=1))))


def noisy_image(side, random):
    return (np.kron(random.integers(0, 2, (3, 3)), np.ones((side // 3,) * 2)) + 0.2 * random.normal(size=(side, side)),)


def total_variation(image):
    m = ml.Model()
    N = m.set("N", range(len(image)))
    f, U = m.param("f", N, N, value=image), m.var("U", N, N)
    steps = (ml.norm([U[i, j] - U[i - 1, j], U[i, j] - U[i, j - 1]]) for i in N for j in N if i > 0 and j > 0)
    m.minimize("Loss", Sum((U[i, j] - f[i, j]) ** 2 for i in N for j in N) + Sum(steps))
    return m


def total_variation_in_cvxpy(image):
    u = cp.Variable(image.shape)
    steps = cp.vstack([cp.vec(u[1:, 1:] - u[:-1, 1:], order="C"), cp.vec(u[1:, 1:] - u[1:, :-1], order="C")])
    return solved(cp.Minimize(cp.sum_squares(u - image) + cp.sum(cp.norm(steps, axis=0))))


def towns(count, random):
    return random.uniform(0, 100, (count, 2)), random.uniform(1, 10, count)


def depots(places, weights):
    """Each of ten depots serves every tenth town, and is joined to the next depot by a busy road."""
    m = ml.Model()
    N, D, K = m.set("N", range(len(places))), m.set("D", range(10)), m.set("K", range(2))
    p, w = m.param("p", N, K, value=places), m.param("w", N, value=weights)
    X = m.var("X", D, K)
    deliveries = Sum(w[i] * ml.norm(X[i % 10, k] - p[i, k] for k in K) for i in N)
    transfers = Sum(ml.norm(X[d, k] - X[d - 1, k] for k in K) for d in D if d > 0)
    m.minimize("Cost", deliveries + len(places) ** 0.5 * transfers)
    return m


def depots_in_cvxpy(places, weights):
    x = cp.Variable((10, 2))
    deliveries = weights @ cp.norm(x[np.arange(len(places)) % 10] - places, axis=1)
    return solved(cp.Minimize(deliveries + len(places) ** 0.5 * cp.sum(cp.norm(cp.diff(x), axis=1))))


def uncertain_rows(count, random):
    return (
        random.uniform(0, 1, (2 * count, count)),
        random.uniform(0, 0.3, (2 * count, count)),
        random.uniform(1, 2, count),
    )


def robust_lp(means, deviations, profits):
    m = ml.Model()
    R, C = m.set("R", range(len(means))), m.set("C", range(len(profits)))
    a, s, c = m.param("a", R, C, value=means), m.param("s", R, C, value=deviations), m.param("c", C, value=profits)
    X = m.var("X", C, lb=0)
    m.constraint("Use", (Sum(a[i, j] * X[j] for j in C) + 2 * ml.norm(s[i, j] * X[j] for j in C) <= 100 for i in R))
    m.maximize("Profit", Sum(c[j] * X[j] for j in C))
    return m


def robust_lp_in_cvxpy(means, deviations, profits):
    x = cp.Variable(len(profits), nonneg=True)
    spreads = cp.norm(deviations @ cp.diag(x), axis=1)
    return solved(cp.Maximize(profits @ x), means @ x + 2 * spreads <= 100)


def descent(steps, random):
    return steps, np.array([*random.uniform(-100, 100, 2), 500.0]), np.array([*random.uniform(-10, 10, 2), -20.0])


def landing(steps, position, velocity):
    m = ml.Model()
    T, K = m.set("T", range(steps + 1)), m.set("K", range(3))
    p0, v0 = m.param("p0", K, value=position), m.param("v0", K, value=velocity)
    g = m.param("g", K, value=np.array([0, 0, 3.7]))
    P, V, U = m.var("P", T, K), m.var("V", T, K), m.var("U", T, K)
    h = 30 / steps
    m.constraint("Move", (P[t, k] == (P[t - 1, k] + h * V[t - 1, k] if t > 0 else p0[k]) for t in T for k in K))
    m.constraint("Push", (V[t, k] == (V[t - 1, k] + h * (U[t, k] - g[k]) if t > 0 else v0[k]) for t in T for k in K))
    m.constraint("Down", (P[steps, k] == 0 for k in K))
    m.constraint("Still", (V[steps, k] == 0 for k in K))
    m.constraint("Thrust", (ml.norm(U[t, k] for k in K) <= 10 for t in T if t > 0))
    m.minimize("Fuel", h * Sum(ml.norm(U[t, k] for k in K) for t in T if t > 0))
    return m


def landing_in_cvxpy(steps, position, velocity):
    p, v, u = cp.Variable((steps + 1, 3)), cp.Variable((steps + 1, 3)), cp.Variable((steps, 3))
    h = 30 / steps
    motion = p[1:] == p[:-1] + h * v[:-1], v[1:] == v[:-1] + h * (u - np.array([[0, 0, 3.7]]))
    ends = p[0] == position, v[0] == velocity, p[-1] == 0, v[-1] == 0
    thrust = cp.norm(u, axis=1)
    return solved(cp.Minimize(h * cp.sum(thrust)), *motion, *ends, thrust <= 10)


CASES = [
    Case("robust portfolio", factored_market, robust_portfolio, robust_portfolio_in_cvxpy, (100, 600), 10),
    Case("group lasso", grouped_data, group_lasso, group_lasso_in_cvxpy, (20, 120), 4),
    Case("total variation of an image", noisy_image, total_variation, total_variation_in_cvxpy, (30, 150), 6),
    Case("joined depots, towns", towns, depots, depots_in_cvxpy, (1000, 20_000), 30, True),
    Case("robust LP", uncertain_rows, robust_lp, robust_lp_in_cvxpy, (30, 120), 5, True),
    Case("powered landing, steps", descent, landing, landing_in_cvxpy, (200, 3000), 20, True),
]
