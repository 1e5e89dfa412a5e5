"""The NL file that Pyomo writes of an instance, for the solvers that read one."""

from __future__ import annotations

from pathlib import Path

from pyomo.repn.plugins.nl_writer import NLWriter

from modelang.compiler.instance import Instance
from modelang.solvers.nl import NlFile
from modelang.solvers.pyomo.building import Functions, Problem, inside_pyomo


def write_by_pyomo(instance: Instance, functions: Functions, path: Path) -> NlFile:
    with inside_pyomo():
        problem = Problem(instance, functions)
        with path.open("w", encoding="utf-8", newline="\n") as stream:
            order = NLWriter().write(
                problem.model,
                stream,
                linear_presolve=False,
                scale_model=False,
                # A file with no variable at all cannot be read.
                export_nonlinear_variables=[] if instance.matrix.csc.nnz else problem.variables[:1],
            )
    return NlFile(path, [one.index() for one in order.variables], [one.index() for one in order.constraints])
