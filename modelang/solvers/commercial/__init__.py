"""Gurobi, Xpress, CPLEX and COPT, which run only when they are named."""

from modelang.solvers.contract import Solver

SOLVERS: tuple[Solver, ...] = ()
