"""The squares and products of a tape, multiplied out into quadratic forms."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse

from modelang.compiler import affine
from modelang.compiler.instance import Instance
from modelang.compiler.matrix import Booleans, Floats, Integers

QUADRATIC = frozenset({"square", "multiply"})

Sparse = Any
"""One of SciPy's sparse arrays."""

_DENSE_SPEED = 40
"""How many multiplications a dense product does in the time that a sparse one takes for one."""
_MOST_DENSE_ENTRIES = 50_000_000


@dataclass(frozen=True, eq=False)
class Quadratic:
    """The function `x @ hessian @ x / 2 + linear @ x + constant`. The Hessian is symmetric, and stored by columns."""

    hessian: Sparse
    linear: Floats
    constant: float


class Products:
    """Term k is the output in `columns[k]`: `(left[k] @ x + left_constant[k]) * (right[k] @ x + right_constant[k])`.

    The factors are stored by rows, and x is all the instance's columns.
    """

    def __init__(self, instance: Instance) -> None:
        steps = [step for step in instance.tape if step.operation in QUADRATIC]
        nothing = affine.constant(np.zeros(0))
        left = affine.stack([nothing, *(step.arguments[0] for step in steps)])
        right = affine.stack([nothing, *(step.arguments[-1] for step in steps)])
        sizes = [step.size for step in steps]
        self.columns: Integers = np.concatenate(
            [np.zeros(0, int), *(step.first + np.arange(step.size) for step in steps)]
        )
        self.is_square: Booleans = np.repeat(np.array([step.operation == "square" for step in steps], bool), sizes)
        self.left: Sparse = affine.sparse(left.matrix, instance.width).tocsr()
        self.right: Sparse = self.left if self.is_square.all() else affine.sparse(right.matrix, instance.width).tocsr()
        self.left_constant = left.constant
        self.right_constant = right.constant

    def expanded(self, weights: Floats, count: int) -> Quadratic:
        """The weighted sum of the terms, in the first `count` columns, which must be all that it reads."""
        used = np.flatnonzero(weights)
        left, right = (factor[used][:, :count] for factor in (self.left, self.right))
        weights = weights[used]
        left_constant = self.left_constant[used]
        right_constant = self.right_constant[used]
        half = weighted_gram(left, weights, right)
        linear = (weights * right_constant) @ left + (weights * left_constant) @ right
        return Quadratic((half + half.T).tocsc(), linear, float(weights @ (left_constant * right_constant)))


def weighted_gram(left: Sparse, weights: Floats, right: Sparse) -> Sparse:
    """`left.T @ diag(weights) @ right`, for factors that are stored by rows. Dense data goes through BLAS."""
    sparse_work = np.diff(left.indptr).astype(float) @ np.diff(right.indptr)
    used = np.flatnonzero(np.bincount(np.append(left.indices, right.indices), minlength=left.shape[1]))
    entries = len(weights) * len(used)
    if entries > _MOST_DENSE_ENTRIES or entries * len(used) >= _DENSE_SPEED * sparse_work:
        return left.T @ (scipy.sparse.diags_array(weights) @ right)
    dense = scipy.sparse.coo_array(left[:, used].toarray().T @ (weights[:, None] * right[:, used].toarray()))
    return scipy.sparse.csc_array((dense.data, (used[dense.row], used[dense.col])), (left.shape[1],) * 2)


def quadratic_objective(instance: Instance) -> Quadratic:
    """The objective in its own sense, for an instance in which its only terms are products of affine factors."""
    count = instance.variable_count
    cost = affine.padded(instance.cost, instance.width)
    products = Products(instance)
    terms = products.expanded(cost[products.columns], count)
    return Quadratic(terms.hessian, terms.linear + cost[:count], terms.constant + instance.offset)
