"""`implies` and `alldiff`, as rows. Each has a row of its own that bounds its output by zero.

"If s then e <= 0" becomes `e - M (1 - s) <= output`, where M is the most that e can be.

All different: a binary z[k, v] says that term k has the value v, each term has one value, and each value has at most
one term. Where the values far outnumber the terms, one binary for each pair of terms says which is the larger.
"""

from __future__ import annotations

import numpy as np

from modelang.calculus.operations import term_error, term_name
from modelang.compiler import affine
from modelang.compiler.matrix import Affine, Booleans, Floats, Integers
from modelang.compiler.tape import Step
from modelang.rewrites.lifting import Lifting

_MOST_VALUES_PER_TERM = 8


def lift_implications(lifting: Lifting, step: Step, wanted: Booleans) -> None:
    outputs = np.flatnonzero(wanted)
    switch, excess = (affine.where(argument, wanted) for argument in step.arguments)
    big = np.maximum(lifting.finite_end(step, outputs, excess, upper=True), 0.0)
    breach = lifting.outputs(step, wanted)
    # One row may hold both branches, and the one that is switched off must not pay for the other.
    lifting.limits.append((step.first + outputs, 0.0, np.inf))
    row = affine.add(excess, affine.times(switch, big), affine.constant(-big), affine.times(breach, -1.0))
    lifting.require(step, outputs, "holds", row, upper=0)


def _runs(lengths: Integers) -> tuple[Integers, Integers]:
    """For runs of the given lengths laid end to end: the run of each place, and the place within its run."""
    runs = np.repeat(np.arange(len(lengths)), lengths)
    return runs, np.arange(len(runs)) - (np.cumsum(lengths) - lengths)[runs]


def lift_all_different(lifting: Lifting, step: Step, wanted: Booleans) -> None:
    chosen = wanted[step.row_outputs]
    terms = affine.where(step.arguments[0], chosen)
    groups = step.row_outputs[chosen]
    low, high = (lifting.finite_end(step, groups, terms, upper) for upper in (False, True))
    if (fractional := ~lifting.is_whole(terms) & ((low != high) | (low % 1 != 0))).any():
        output = int(groups[fractional.argmax()])
        message = f"{term_name(step, output)} has a term that can take fractional values."
        raise term_error(step, f"{message} Declare its variables as integer.", output)
    lifting.outputs(step, wanted)
    lifting.limits.append((step.first + np.flatnonzero(wanted), 0.0, 0.0))
    # The bounds of a relaxed variable have not been rounded.
    low, high = np.ceil(low), np.floor(high)
    if (high - low + 1).sum() <= _MOST_VALUES_PER_TERM * np.bincount(groups)[groups].sum():
        _by_values(lifting, step, terms, groups, low, high)
    else:
        _by_pairs(lifting, step, terms, groups, low, high)


def _by_values(lifting: Lifting, step: Step, terms: Affine, groups: Integers, low: Floats, high: Floats) -> None:
    term, offset = _runs((high - low + 1).astype(int))
    values = low[term] + offset
    takes = lifting.binaries(step, groups[term], values == terms.at(lifting.start.columns)[term])
    lifting.require(step, groups, "one", affine.segment_sums(takes, term, len(terms)), 1, 1)
    total = affine.segment_sums(affine.times(takes, -offset.astype(float)), term, len(terms))
    lifting.require(step, groups, "value", affine.add(terms, total, affine.constant(-low)), 0, 0)
    slots, slot = np.unique(np.column_stack([groups[term], values]), axis=0, return_inverse=True)
    lifting.require(
        step, slots[:, 0].astype(int), "once", affine.segment_sums(takes, slot.ravel(), len(slots)), upper=1
    )


def _by_pairs(lifting: Lifting, step: Step, terms: Affine, groups: Integers, low: Floats, high: Floats) -> None:
    later, back = _runs(_runs(np.bincount(groups))[1])
    earlier = later - 1 - back
    outputs = groups[later]
    start = terms.at(lifting.start.columns)
    larger = lifting.binaries(step, outputs, start[later] > start[earlier])
    difference = affine.difference(affine.take(terms, later), affine.take(terms, earlier))
    down = high[earlier] - low[later] + 1
    up = high[later] - low[earlier] + 1
    above = affine.add(difference, affine.times(larger, -down), affine.constant(down))
    lifting.require(step, outputs, "above", above, lower=1)
    lifting.require(step, outputs, "below", affine.add(difference, affine.times(larger, -up)), upper=-1)
