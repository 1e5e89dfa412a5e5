"""A matrix of blocks multiplies as the dense array of the same entries does."""

import itertools

import numpy as np
import pytest

from modelang.compiler.affine import product
from modelang.compiler.matrix import Block, Matrix

SHAPES = [(4, 3), (4, 1), (1, 3), (1, 1)]


@pytest.mark.parametrize(("rows", "columns", "values"), list(itertools.product([None, *SHAPES], SHAPES, SHAPES)))
def test_products_whichever_arrays_broadcast(rows, columns, values):
    rng = np.random.default_rng(0)
    rows = None if rows is None else rng.integers(4, size=rows)
    block = Block(1, 4, rows, 2, rng.integers(5, size=columns), rng.normal(size=values), -2.0)
    dense = np.zeros((6, 8))
    for row, column, value in np.broadcast(
        np.arange(4)[:, None] if rows is None else rows, block.columns, block.values
    ):
        dense[1 + row, 2 + column] -= 2 * value
    matrix, right, left = Matrix((6, 8), (block,)), rng.normal(size=8), rng.normal(size=6)

    assert matrix.csc.toarray() == pytest.approx(dense)
    assert matrix @ right == pytest.approx(dense @ right)
    assert matrix.transposed_times(left) == pytest.approx(left @ dense)


def test_rows_added_to_a_sparse_form_count_in_every_product():
    rng = np.random.default_rng(0)
    dense = rng.normal(size=(20, 10))
    first = matrix = Matrix.of(dense)
    assert first.csc.nnz == 200
    for step in range(12):
        # Entries repeat and cancel, and some steps add a column.
        width = dense.shape[1] + step % 2
        columns, values = rng.integers(width - 3, width, size=(2, 2)), rng.choice([-5.0, 0, 5], size=(2, 2))
        rows = np.zeros((2, width))
        np.add.at(rows, (np.arange(2)[:, None], columns), values)
        dense = np.vstack([np.pad(dense, ((0, 0), (0, step % 2))), rows])
        old, matrix = matrix, Matrix.stack([matrix, Matrix((2, width), (Block(0, 2, None, 0, columns, values),))])
        matrix.build_on(old)

        assert (matrix.largest_entry, matrix.nonzero_count) == (np.abs(dense).max(), np.count_nonzero(dense))
        assert step > 3 or matrix.sparse_parts[0] is first
        for transposed, absolute in itertools.product([False, True], repeat=2):
            expected = np.abs(dense) if absolute else dense
            expected = expected.T if transposed else expected
            vector = rng.normal(size=expected.shape[1])
            assert product(matrix, vector, transposed=transposed, absolute=absolute) == pytest.approx(expected @ vector)
    assert matrix.sparse_parts[0] is not first
