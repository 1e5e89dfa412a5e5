"""Times modelang and a peer on the same data, checks that they agree, and prints the ratios."""

from __future__ import annotations

import gc
import math
import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

import modelang as ml
from benchmarks.timing import print_head, print_row

_ROUNDS = 3
_LONG_SECONDS = 3.0
"""A case that takes either side longer than this is run only once."""
_RATIOS = {
    (False, False): "{:.3g}",
    (False, True): "over {:.3g}",
    (True, False): "under {:.3g}",
    (True, True): "unknown",
}
"""By whether a time limit ended one of our runs, and one of the peer's."""


@dataclass(frozen=True)
class Case:
    name: str
    data: Callable[[Any, np.random.Generator], tuple[Any, ...]]
    """From a size and a generator, the arguments of `ours` and `peer`."""
    ours: Callable[..., ml.Model]
    peer: Callable[..., float | None]
    """Builds and solves, and gives the objective. None says that it reached a time limit, which flatters it."""
    sizes: tuple[Any, ...]
    tiny: Any
    """A size that both solve first, untimed, so that their lazy imports are done."""
    is_held_out: bool = False
    """Whether it was written after the tuning."""
    tolerance: float = 1e-5
    time_limit: float | None = None
    """Ours, for a search that may not end. A run that reaches it is shown as such, and counts with that time."""


def _timed(job: Callable[[], Any]) -> tuple[Any, float]:
    gc.collect()
    began = time.perf_counter()
    return job(), time.perf_counter() - began


def _round(case: Case, size: Any, seed: int) -> tuple[ml.Solution, float, float, bool]:
    """Our solution, our seconds, the peer's, and whether the peer finished."""
    data = case.data(size, np.random.default_rng(seed))
    solution, ours = _timed(lambda: case.ours(*data).solve(time_limit=case.time_limit))
    objective, theirs = _timed(lambda: case.peer(*data))
    is_solved = solution.result.is_optimum
    assert is_solved or solution.termination == "time limit", f"{case.name}: {solution.status}, {solution.termination}"
    if is_solved and objective is not None:
        agree = math.isclose(solution.objective, objective, rel_tol=case.tolerance, abs_tol=case.tolerance**2)
        assert agree, f"{case.name}: {solution.objective} against {objective}"
    return solution, ours, theirs, objective is not None


def compare(cases: Sequence[Case], peer: str, seed: int = 0) -> None:
    """A row for each case and size, with median times. Cases that were written after the tuning have a star."""
    print_head("Model", "Size", "Solver", "modelang, s", f"{peer}, s", "Speed ratio")
    ratios: dict[bool, list[float]] = {False: [], True: []}
    for case in cases:
        _round(case, case.tiny, seed)
        for size in case.sizes:
            rounds = [_round(case, size, seed)]
            if max(rounds[0][1:3]) < _LONG_SECONDS:
                rounds += [_round(case, size, seed + number) for number in range(1, _ROUNDS)]
            solutions, our_times, their_times, finished = zip(*rounds, strict=True)
            ours = statistics.median(our_times)
            theirs = statistics.median(their_times)
            ratios[case.is_held_out].append(theirs / ours)
            is_ours_cut = not all(solution.result.is_optimum for solution in solutions)
            is_theirs_cut = not all(finished)
            times = f"{'over ' * is_ours_cut}{ours:.3g}", f"{'over ' * is_theirs_cut}{theirs:.3g}"
            ratio = _RATIOS[is_ours_cut, is_theirs_cut].format(theirs / ours)
            print_row(case.name + " *" * case.is_held_out, size, solutions[0].solver, *times, ratio)
    everything = ratios[False] + ratios[True]
    print(f"\nGeometric mean {statistics.geometric_mean(everything):.3g}, least {min(everything):.3g}", end="")
    print(f", starred {statistics.geometric_mean(ratios[True]):.3g}." if ratios[True] else ".", flush=True)
