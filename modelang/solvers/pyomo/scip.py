"""SCIP, from the NL file that Pyomo writes. It is run as on the direct route."""

from __future__ import annotations

from pathlib import Path

import pyomo.environ as pyo
from pyomo.common.errors import InfeasibleConstraintException

from modelang.compiler.instance import Instance
from modelang.solvers.contract import Request
from modelang.solvers.nl import NlFile
from modelang.solvers.pyomo.building import FUNCTIONS, Functions
from modelang.solvers.pyomo.nl import write_by_pyomo
from modelang.solvers.scip.adapter import UNKNOWN_OPERATIONS, Scip
from modelang.verdict.answers import Claim, Termination

_FUNCTIONS: Functions = {
    **{name: function for name, function in FUNCTIONS.items() if name not in UNKNOWN_OPERATIONS},
    "tan": lambda angle: pyo.sin(angle) / pyo.cos(angle),
    "sinh": lambda value: (pyo.exp(value) - pyo.exp(-value)) / 2,
    "cosh": lambda value: (pyo.exp(value) + pyo.exp(-value)) / 2,
}


class PyomoScip(Scip):
    def solve(self, instance: Instance, request: Request) -> Claim:
        try:
            return super().solve(instance, request)
        except InfeasibleConstraintException:
            # Pyomo's writer decides a row that has no variable itself.
            return Claim(Termination.infeasible)

    def _write(self, instance: Instance, path: Path) -> NlFile:
        return write_by_pyomo(instance, _FUNCTIONS, path)
