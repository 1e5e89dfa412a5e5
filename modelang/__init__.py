"""An algebraic modeling language for optimization, embedded in Python."""

from typing import Any

from modelang.algebra.errors import DataError, LimitError, ModelangError, ModelError, NoSolutionError, SolverError
from modelang.embedded.functions import (
    Max,
    Min,
    Prod,
    Sum,
    acos,
    asin,
    atan,
    between,
    ceil,
    cos,
    cosh,
    exp,
    floor,
    huber,
    implies,
    log,
    log10,
    norm,
    piecewise,
    sin,
    sinh,
    sos1,
    sos2,
    sqrt,
    tan,
    tanh,
)
from modelang.embedded.model import Model
from modelang.embedded.sets import card, span
from modelang.loading import example, load, run, run_text
from modelang.solution import Solution
from modelang.stored import register_old_modules
from modelang.tables.datasets import dataset
from modelang.tables.reading import read_table
from modelang.tables.writing import write_table
from modelang.verdict.answers import Status

__all__ = [
    "DataError",
    "LimitError",
    "Max",
    "Min",
    "Model",
    "ModelError",
    "ModelangError",
    "NoSolutionError",
    "Prod",
    "Solution",
    "SolverError",
    "Status",
    "Sum",
    "acos",
    "asin",
    "atan",
    "between",
    "card",
    "ceil",
    "cos",
    "cosh",
    "dataset",
    "example",
    "exp",
    "floor",
    "huber",
    "implies",
    "load",
    "log",
    "log10",
    "norm",
    "piecewise",
    "read_table",
    "run",
    "run_text",
    "sin",
    "sinh",
    "sos1",
    "sos2",
    "span",
    "sqrt",
    "tan",
    "tanh",
    "write_table",
]

register_old_modules()


def load_ipython_extension(shell: Any) -> None:
    """`%load_ext modelang` calls this, to register the `%%optmodel` cell magic."""
    from modelang.notebook.magic import register

    register(shell)
