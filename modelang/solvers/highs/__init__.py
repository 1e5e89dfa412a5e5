"""HiGHS, for LPs and MILPs."""

from __future__ import annotations

from modelang.solvers.contract import Adapter, Capabilities, Solver


def _adapter() -> Adapter:
    from modelang.solvers.highs.adapter import Highs

    return Highs()


SOLVER = Solver(
    "highs",
    "HiGHS",
    Capabilities(
        integers=True, duals=True, runs_in_parallel=True, integrality=1e-8, smallest_entry=1e-12, largest_entry=1e15
    ),
    _adapter,
    package="highspy",
    settings_among_options={
        "mip_rel_gap": "gap",
        "mip_abs_gap": "abs_gap",
        "objective_bound": "cutoff",
        "objective_target": "target",
        "threads": "threads",
        "time_limit": "time_limit",
    },
)
