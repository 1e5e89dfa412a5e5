"""How much work the simplex method has done, by a count that does not depend on the machine or its load.

Iterations alone would not do. One costs 10 microseconds while the basis has a sparse inverse, and a hundred times as
much once that is dense, which is just when an interior-point method wins. HiGHS tells the densities only in its
developer's log. If that changes its form, no work is counted, and the simplex method is left to finish.

Work is in nominal seconds. The rates were fitted on 34 LPs of many kinds, and give most times within a factor of 2.
"""

from __future__ import annotations

import re

import highspy

_PER_ITERATION = 9e-6
_PER_SOLVED_ENTRY = 13e-9
"""For each nonzero of the pivot's column, and of the pivot's row of the inverse."""
_PER_MATRIX_ENTRY = 0.85e-9
"""For each nonzero of the matrix, times the share of the rows that the densest solve reaches."""

REPORT_DENSITIES = {"highs_analysis_level": 4}
"""With this option, each rebuild of the basis has a line that `_REBUILD` matches."""
_REBUILD = re.compile(
    r"(?:Du|Pr)Ph[12] +(?P<iterations>\d+) +\S+ +(?P<column>\d+) +(?P<row>\d+) +\d+ +(?P<weights>\d*)"
)
_LAST_REBUILD = re.compile(r"Possibly optimal|Possibly \w+ unbounded|Perturbation cleanup")
"""After one of these the method is most likely about to end, so the steps that led to it are not held against it."""


class SimplexWork:
    """Reads the log of one run of a loaded LP, whose options include `REPORT_DENSITIES`."""

    def __init__(self, highs: highspy.Highs) -> None:
        self._highs = highs
        self._rows: int = highs.getNumRow()
        self._entries: int = highs.getNumNz()
        self._iterations = 0
        self.done = 0.0

    def read(self, line: str) -> None:
        if rebuild := _REBUILD.match(line):
            iterations = int(rebuild["iterations"])
            if not _LAST_REBUILD.search(line):
                self.done += self._per_iteration(rebuild) * max(iterations - self._iterations, 0)
            self._iterations = iterations
        # The developer's log is on only while the method iterates. The rest of it would swamp the user's own.
        elif line.startswith("Using") and "simplex solver" in line:
            self._highs.setOptionValue("log_dev_level", 1)
        elif line.startswith("Simplex iterations"):
            self._highs.setOptionValue("log_dev_level", 0)

    def _per_iteration(self, rebuild: re.Match[str]) -> float:
        column = _density(rebuild["column"])
        row = _density(rebuild["row"])
        densest = max(row, _density(rebuild["weights"]))
        each = _PER_ITERATION + _PER_SOLVED_ENTRY * self._rows * (column + row)
        return each + _PER_MATRIX_ENTRY * self._entries * densest


def _density(code: str) -> float:
    """HiGHS prints a density as minus twice its logarithm, and nothing for a vector that it does not compute."""
    return 10 ** (-int(code) / 2) if code else 0.0
