"""Long sums of products, gathered by their first factors: `sum(c[i, j] x[i] x[j])` as `sum(x[i] (c[i] @ x))`.

A covariance matrix of a thousand assets then has a thousand outputs on the tape, and not a million.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pandas as pd

from modelang.compiler import affine
from modelang.compiler.instance import Instance
from modelang.compiler.matrix import Affine, Block, Integers, Matrix
from modelang.compiler.reshaping import with_matrices
from modelang.compiler.tape import Step

_SHORT = 200
_LEAST_GAIN = 4
"""A step is gathered if it has more than so many outputs, and comes out at least so many times shorter."""


def gathered(instance: Instance) -> Instance:
    """The same variables, rows and values. Integer products stay apart, so that each can be made linear."""
    if not instance.tape or instance.integer.any() or instance.relaxed is not None:
        return instance
    for place in range(len(instance.tape)):
        step = instance.tape[place]
        if step.operation == "multiply" and step.size > _SHORT:
            instance = _gathered(instance, step) or instance
    return instance


def _gathered(instance: Instance, step: Step) -> Instance | None:
    """If each output has one variable for its first factor, and is read once."""
    count, size = instance.variable_count, step.size
    left, right = step.arguments
    rows, variables, coefficients = left.matrix.listed()
    if left.constant.any() or not _is_each_once(rows, size) or variables.max() >= count:
        return None
    later = (argument.matrix for other in instance.tape if other.first > step.first for argument in other.arguments)
    readers = Matrix.stack([instance.objective.matrix, instance.matrix, *later])
    readers_rows, outputs, weights = affine.from_column(readers, step.first).listed()
    outputs -= step.first
    if not (is_own := (outputs >= 0) & (outputs < size)).all():
        readers_rows, outputs, weights = readers_rows[is_own], outputs[is_own], weights[is_own]
    if not _is_each_once(outputs, size) or not weights.all():
        return None

    keys = np.empty(size, np.int64)
    keys[outputs] = readers_rows.astype(np.int64) * count
    keys[rows] += variables
    groups, distinct = pd.factorize(keys)
    if _LEAST_GAIN * len(distinct) > size:
        return None
    # The last output of each group stands for all of it, and keeps its own weight in the row that reads it.
    leaders = np.empty(len(distinct), int)
    leaders[groups] = np.arange(size)
    shares = np.empty(size)
    shares[outputs] = weights
    shares /= shares[leaders][groups]
    shares[rows] *= coefficients
    terms, columns, values = right.matrix.listed()
    block = Block(0, len(distinct), groups[terms], 0, columns, values * shares[terms])
    constants = np.bincount(groups, right.constant * shares).astype(float)
    sums = Affine(Matrix((len(distinct), right.matrix.shape[1]), (block,)), constants)
    short = step.derived("multiply", (affine.columns(distinct % count), sums), step.first, leaders)

    removed = size - short.size
    places = np.arange(instance.width)
    places[step.columns] = -1
    places[step.first + leaders] = np.arange(short.first, short.columns.stop)
    places[step.columns.stop :] -= removed
    tape = tuple(
        short if other is step else replace(other, first=other.first - removed * (other.first > step.first))
        for other in instance.tape
    )
    return with_matrices(replace(instance, tape=tape), lambda old: affine.moved(old, places, instance.width - removed))


def _is_each_once(numbers: Integers, count: int) -> bool:
    return len(numbers) == count and bool(np.bincount(numbers, minlength=count).all())
