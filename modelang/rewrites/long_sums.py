"""Squares of a few long sums in the objective, as squares of variables that equations tie to the sums.

Multiplied out, the square of a sum of n variables has n ** 2 terms. Where there are many such squares of few
variables, as in a regression, that is still the smaller form, and they stay.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from modelang.compiler import affine
from modelang.compiler.instance import Instance
from modelang.compiler.matrix import Booleans
from modelang.compiler.reshaping import with_rows, with_variables
from modelang.compiler.tape import Step
from modelang.rewrites.protocol import Undo, cut_to, unchanged
from modelang.solvers.contract import Capabilities

_LONG = 30
"""The square of a sum of more variables has some hundreds of terms, where a variable of its own costs one row."""
_FEW = 0.5
"""Long sums are few if they number less than this share of the variables in them."""


def apply(instance: Instance, capabilities: Capabilities) -> tuple[Instance, Undo]:
    result = instance
    for place, step in enumerate(instance.tape if capabilities.needs_convexity else ()):
        if step.operation == "square" and (is_long := _few_long_sums(step)).any():
            result = _separated(result, place, is_long)
    return (instance, unchanged) if result is instance else (result, cut_to(instance))


def _few_long_sums(step: Step) -> Booleans:
    rows, columns, _ = affine.entries(step.arguments[0].matrix)
    is_long: Booleans = np.bincount(rows, minlength=step.size) > _LONG
    variables = np.count_nonzero(np.bincount(columns[is_long[rows]]))
    return is_long & bool(is_long.sum() < _FEW * variables)


def _separated(instance: Instance, place: int, is_long: Booleans) -> Instance:
    rows = np.flatnonzero(is_long)
    free = np.full(len(rows), np.inf)
    variables = affine.columns(instance.variable_count + np.arange(len(rows)))
    wider = with_variables(instance, "sum", -free, free, np.zeros(len(rows)))
    step = wider.tape[place]
    sums = step.arguments[0]
    short = affine.segment_sums(affine.where(sums, ~is_long), np.flatnonzero(~is_long), step.size)
    squares = replace(step, arguments=(affine.add(short, affine.segment_sums(variables, rows, step.size)),))
    wider = replace(wider, tape=(*wider.tape[:place], squares, *wider.tape[place + 1 :]))
    return with_rows(wider, "sum", affine.add(affine.where(sums, is_long), affine.times(variables, -1.0)), 0.0, 0.0)
