"""Ipopt, for continuous nonlinear problems."""

from __future__ import annotations

from modelang.calculus.operations import NONSMOOTH, SMOOTH
from modelang.solvers.contract import Adapter, Capabilities, Solver


def _adapter() -> Adapter:
    from modelang.solvers.ipopt.adapter import Ipopt

    return Ipopt()


SOLVER = Solver(
    "ipopt",
    "Ipopt",
    Capabilities(operations=SMOOTH | NONSMOOTH, duals=True, is_local=True),
    _adapter,
    package="casadi",
    settings_among_options={"max_iter": "iteration_limit", "max_wall_time": "time_limit", "max_cpu_time": "time_limit"},
)
