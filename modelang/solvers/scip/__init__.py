"""SCIP, for integer problems with nonlinear terms."""

from modelang.solvers.contract import Solver

SOLVERS: tuple[Solver, ...] = ()
