"""A matrix of blocks multiplies as the dense array of the same entries does."""

import itertools

import numpy as np
import pytest

from modelang.compiler import matrix as matrices
from modelang.compiler.affine import entries, product, take_rows
from modelang.compiler.matrix import Block, Matrix

SHAPES = [(4, 3), (4, 1), (1, 3), (1, 1)]


@pytest.fixture(autouse=True, params=["short", "long"])
def _either_form(request, monkeypatch):
    if request.param == "long":
        monkeypatch.setattr(matrices, "_SHORT", 0)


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
    assert product(matrix, left, transposed=True, absolute=True) == pytest.approx(left @ np.abs(dense))
    assert take_rows(matrix, np.array([4, 0, 2, 4])).csc.toarray() == pytest.approx(dense[[4, 0, 2, 4]])


def test_entries_are_by_columns_with_repeats_summed_and_zeros_left_out():
    rows, columns = np.array([1, 0, 1, 2, 2, 0]), np.array([2, 2, 2, 1, 1, 0])
    matrix = Matrix((3, 4), (Block(0, 3, rows, 0, columns, np.array([1.0, 2, 3, 4, -4, 0])),))
    assert [array.tolist() for array in entries(matrix)] == [[0, 1], [2, 2], [2, 4]]
    # A zero that was left out does not meet the infinity.
    assert product(matrix, np.array([np.inf, np.inf, 1, np.inf])).tolist() == [2, 4, 0]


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
