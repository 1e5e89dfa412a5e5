"""PIQP, for convex QPs that are dense, or whose factors stay sparse."""

from __future__ import annotations

from modelang.calculus.features import features, is_small_least_squares
from modelang.calculus.quadratics import QUADRATIC
from modelang.compiler.instance import Instance
from modelang.solvers.contract import Adapter, Capabilities, Solver


def _adapter() -> Adapter:
    from modelang.solvers.piqp.adapter import Piqp

    return Piqp()


def _suits(written: Instance, lifted: Instance) -> bool:
    return features(lifted).problem_class == "QP" and not is_small_least_squares(lifted)


SOLVER = Solver(
    "piqp",
    "PIQP",
    Capabilities(operations=QUADRATIC, duals=True, needs_convexity=True),
    _adapter,
    settings_among_options={"max_iter": "iteration_limit"},
    suits=_suits,
    specialty="convex QPs",
)
