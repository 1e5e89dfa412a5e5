"""Special ordered sets, as rows (Beale and Tomlin, 1970).

A *window* is one term of an `sos1`, or two neighbours of an `sos2`, and all the terms outside one window are zero. Each
window gets a binary, and one of those is 1. With c[k] the sum of the binaries whose windows hold term k, and l[k] and
u[k] the ends of a range that holds the term and zero, the rows are `l[k] c[k] <= term[k] <= u[k] c[k]`.
"""

from __future__ import annotations

import numpy as np

from modelang.calculus.operations import ORDERED_SETS
from modelang.calculus.point import Point
from modelang.compiler import affine
from modelang.compiler.instance import Instance
from modelang.compiler.matrix import Booleans, Floats
from modelang.compiler.reshaping import pruned, substituted, with_integers_at, with_rows
from modelang.compiler.tape import Step
from modelang.rewrites.lifting import Lifting


def lift_ordered_sets(lifting: Lifting, step: Step, wanted: Booleans) -> None:
    assert step.segments is not None
    kind = ORDERED_SETS[step.operation]
    lifting.outputs(step, wanted)
    lifting.limits.append((step.first + np.flatnonzero(wanted), 0.0, 0.0))
    # A set that is no longer than a window asks nothing, and so needs no bounds.
    is_long = wanted & (np.diff(step.segments) > kind.width)
    rows = np.flatnonzero(is_long[step.row_outputs])
    if not len(rows):
        return
    terms, sets = affine.take(step.arguments[0], rows), step.row_outputs[rows]
    low = np.minimum(lifting.finite_end(step, sets, terms, upper=False), 0.0)
    high = np.maximum(lifting.finite_end(step, sets, terms, upper=True), 0.0)

    firsts = np.flatnonzero(rows + kind.width <= step.segments[sets + 1])
    at_start = kind.best_windows(step, step.arguments[0].at(lifting.start.columns))
    windows = lifting.binaries(step, sets[firsts], np.isin(rows[firsts], at_start))
    outputs, members = np.unique(sets[firsts], return_inverse=True)
    lifting.require(step, outputs, "one", affine.segment_sums(windows, members, len(outputs)), 1, 1)

    covers = affine.add(*(affine.segment_sums(windows, firsts + place, len(rows)) for place in range(kind.width)))
    over, under = (affine.add(terms, affine.times(covers, -end)) for end in (high, low))
    # An end of zero holds in any case.
    lifting.require(step, sets[high != 0], "below", affine.where(over, high != 0), upper=0)
    lifting.require(step, sets[low != 0], "above", affine.where(under, low != 0), lower=0)


def has_ordered_sets(instance: Instance) -> bool:
    return any(step.operation in ORDERED_SETS for step in instance.tape)


def with_choices_at(instance: Instance, values: Floats) -> Instance:
    """What is left once a point's choices are made: its integers are fixed, and rows hold each set to its window."""
    instance = with_integers_at(instance, values)
    if not has_ordered_sets(instance):
        return instance
    instance = pruned(instance)
    point = Point(instance, values)
    for place, step in enumerate(point.instance.tape):
        if step.operation in ORDERED_SETS:
            is_outside = ORDERED_SETS[step.operation].is_outside(step, point.arguments[place][0])
            instance = with_rows(instance, "outside", affine.where(step.arguments[0], is_outside), 0.0, 0.0)
            instance = substituted(instance, step.first + np.arange(step.size), affine.constant(np.zeros(step.size)))
    return pruned(instance)
