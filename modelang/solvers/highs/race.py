"""The dual simplex method against an interior-point method, with a winner that is the same on every run.

The simplex method has a budget of work, a part of what an interior-point method usually needs for an LP of that size.
If it concludes within the budget, it wins. If not, it pauses, and the interior-point method wins, unless that fails.
Work is counted and never timed, so neither the load nor the number of cores changes the answer. A second core only lets
the interior-point method begin before the budget is spent.
"""

from __future__ import annotations

import os
import re
import threading
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import highspy
import numpy as np

from modelang.algebra.errors import SolverError
from modelang.compiler import affine
from modelang.compiler.instance import Instance
from modelang.solvers.clock import Clock
from modelang.solvers.highs.library import Run, pass_model, set_options, silent_highs
from modelang.solvers.highs.work import REPORT_DENSITIES, SimplexWork
from modelang.solvers.log import Log
from modelang.solvers.waiting import on_a_joined_thread, wait_for

_BUDGET_PER_ENTRY = 3e-6
_BUDGET_PER_ROW = 15e-6
"""In nominal seconds. The LPs on which the simplex method was clearly faster took it under half of this."""
_LEAST_BUDGET = 0.25
"""There is little to gain on an LP that takes less."""
_HEAD_START = 0.1
"""The share of the budget for which the simplex method runs alone, so that an easy LP is never loaded twice."""

_LONG_COLUMN_ENTRIES = 100
_LONG_COLUMN_RATIO = 20
"""A column is long if it has so many entries, and so many times the mean: a capacity that holds in every period."""
_MOST_FLOPS_PER_ENTRY = 10_000
"""With a costlier factorization HiPO loses to IPX, whose linear algebra is iterative."""
_FLOPS = re.compile(r"Flops: +(\d\S*)")

_IPX = {"solver": "ipx"}
_HIPO = {"solver": "hipo", "hipo_system": "augmented", "hipo_ordering": "amd"}
"""Long columns rule out the normal equations, and to try METIS's ordering too can take as long as the solve."""
_STALLED = "Resetting to iteration"
"""HiPO's word for it, mostly on an infeasible LP. It would begin again twice, and then hand over to IPX."""
_MOST_ITERATIONS = 300
"""An interior-point method that has taken so many has stalled."""
DEVEX = {"simplex_dual_edge_weight_strategy": 1}
"""For warm starts of an LP on which the simplex method was slow. Steepest edge would begin with a solve for each row,
which cannot be stopped, and which with a dense inverse takes longer than to solve the LP anew. HiGHS reads this option
only when the simplex method first meets an LP."""
_HEARD = {"output_flag": True, "log_to_console": False}
"""HiGHS hands its log to a callback only if its output is on."""
_AFTERWARDS = {"output_flag": False, "log_file": "", "log_dev_level": 0, "highs_analysis_level": 0, "solver": "choose"}

_Model = highspy.HighsModelStatus
_CONCLUSIVE = (_Model.kOptimal, _Model.kInfeasible, _Model.kUnbounded, _Model.kUnboundedOrInfeasible, _Model.kTimeLimit)
TROUBLES = (_Model.kUnknown, _Model.kSolveError, _Model.kNotset)
"""How a run ends that has met numerical trouble."""


def _cores() -> int:
    """Those that this process may use, where the system tells."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _interior_methods(instance: Instance) -> list[dict[str, str]]:
    """The options of each, in the order to try them. Long columns make IPX's basis dense, and cost HiPO little."""
    lengths = np.diff(affine.sparse(instance.matrix, instance.variable_count).indptr)
    has_long_column = lengths.max() >= max(_LONG_COLUMN_ENTRIES, _LONG_COLUMN_RATIO * lengths.mean())
    return [_HIPO, _IPX] if has_long_column else [_IPX]


class _Interior:
    """The interior-point side, with crossover to a basis. It has its own thread and its own copy of the LP."""

    def __init__(self, instance: Instance, options: Mapping[str, Any], clock: Clock) -> None:
        self._instance = instance
        own = {"log_file": "", "threads": 1, "ipm_iteration_limit": _MOST_ITERATIONS}
        self._options = {**options, **_HEARD, **DEVEX, **own}
        self._clock = clock
        self._run: Run | None = None
        self._is_started = False
        self._is_stopped = False
        self._ended = threading.Event()
        self._log_lock = threading.Lock()
        self._log: Log | None = None
        self._unwritten: list[str] = []
        self.solved: highspy.Highs | None = None
        """The solver that has come to a conclusion, once there is one."""

    def start(self) -> None:
        if self._is_started:
            return
        self._is_started = True
        try:
            on_a_joined_thread(self._job)
        except RuntimeError:
            # There is no room for another thread.
            self._ended.set()

    def finish(self, log: Log | None) -> None:
        """Wait for the end. The log was held back until now, so as not to be mixed with the simplex method's."""
        if log is not None:
            with self._log_lock:
                log.write("".join(self._unwritten))
                self._log = log
        self.start()
        self._ended.wait()

    def stop(self) -> None:
        self._is_stopped = True
        if self._run is not None:
            self._run.stop()

    def describe(self) -> str:
        return "HiGHS" if self._run is None else self._run.describe()

    def _job(self) -> None:
        try:
            for method in _interior_methods(self._instance):
                # HiPO is refused if its libraries do not load, and a factorization may not fit in memory.
                with suppress(SolverError, MemoryError):
                    if self.solved is None and not self._is_stopped:
                        self.solved = self._solve(method)
        finally:
            self._run = None
            self._ended.set()

    def _solve(self, method: Mapping[str, str]) -> highspy.Highs | None:
        highs = silent_highs()
        set_options(highs, {**self._options, **method, "time_limit": self._clock.left})
        pass_model(highs, self._instance)
        most_flops = _MOST_FLOPS_PER_ENTRY * highs.getNumNz()

        def hear(line: str) -> None:
            self._write(line)
            if (flops := _FLOPS.search(line)) and float(flops[1]) > most_flops:
                self._write("modelang: this factorization costs too much, so IPX takes over.\n")
                run.stop()
            elif _STALLED in line:
                self.stop()

        self._run = run = Run(highs, hear=hear)
        if self._is_stopped:
            return None
        run.job(self._clock)
        return highs if highs.getModelStatus() in _CONCLUSIVE else None

    def _write(self, line: str) -> None:
        with self._log_lock:
            if self._log is None:
                self._unwritten.append(line)
            else:
                self._log.write(line)


class Race:
    """One run of a loaded LP, from its basis if it has one. `options` are those that `highs` has been given."""

    def __init__(
        self, highs: highspy.Highs, instance: Instance, options: Mapping[str, Any], clock: Clock, threads: int | None
    ) -> None:
        self._highs = highs
        self._options = options
        self._clock = clock
        self._log = Log(Path(options["log_file"])) if "log_file" in options else None
        self._simplex = Run(highs, hear=self._hear)
        self._interior = _Interior(instance, options, clock)
        self._work = SimplexWork(highs)
        self._budget = max(_LEAST_BUDGET, _BUDGET_PER_ENTRY * highs.getNumNz() + _BUDGET_PER_ROW * highs.getNumRow())
        self._is_side_by_side = (threads or _cores()) > 1
        self._has_given_way = False
        self._leader: Run | _Interior = self._simplex

    def winner(self) -> highspy.Highs:
        """The solver that holds the answer, silent, and ready to solve again from its basis."""
        highs = self._highs
        set_options(highs, _HEARD | REPORT_DENSITIES)
        wait_for(self._job, self._clock, self._stop, lambda: self._leader.describe(), on_a_joined_thread)
        # When time runs out there is no repeatable answer to keep to, and a finished one is better than none.
        is_unfinished = self._has_given_way or highs.getModelStatus() in (_Model.kTimeLimit, _Model.kInterrupt)
        winner = (self._interior.solved if is_unfinished else None) or highs
        for solver in (highs, winner):
            set_options(solver, _AFTERWARDS | {"threads": self._options["threads"]})
        return winner

    def _job(self) -> None:
        try:
            self._simplex.job(self._clock)
            if self._highs.getModelStatus() in TROUBLES and not self._has_given_way:
                self._give_way("has come to no conclusion")
        finally:
            self._interior.stop()

    def _stop(self) -> None:
        self._simplex.stop()
        self._interior.stop()

    def _hear(self, line: str) -> None:
        """Called on the simplex method's thread, which pauses until this returns."""
        self._work.read(line)
        if self._work.done >= self._budget and not self._has_given_way:
            self._give_way("is slow here")
            if self._interior.solved is None:
                self._note("the interior-point method came to no conclusion, so the simplex method goes on")
            else:
                # The log is to end with the answer, and not with this run's interruption.
                self._highs.setOptionValue("output_flag", False)
                self._simplex.stop()
        elif self._work.done >= _HEAD_START * self._budget and self._is_side_by_side:
            self._interior.start()

    def _give_way(self, reason: str) -> None:
        self._has_given_way = True
        self._note(f"the simplex method {reason}, so an interior-point method takes over")
        self._leader = self._interior
        self._interior.finish(self._log)
        self._leader = self._simplex

    def _note(self, event: str) -> None:
        if self._log is not None:
            self._log.write(f"modelang: {event}.\n")
