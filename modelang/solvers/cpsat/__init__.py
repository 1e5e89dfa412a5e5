"""CP-SAT, for problems in whole numbers that are mostly disjunctions or logic."""

from modelang.solvers.contract import Solver

SOLVERS: tuple[Solver, ...] = ()
