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


CASES = [
    Case("robust portfolio", factored_market, robust_portfolio, robust_portfolio_in_cvxpy, (100, 600), 10),
    Case("group lasso", grouped_data, group_lasso, group_lasso_in_cvxpy, (20, 120), 4),
    Case("total variation of an image", noisy_image, total_variation, total_variation_in_cvxpy, (30, 150), 6),
]
