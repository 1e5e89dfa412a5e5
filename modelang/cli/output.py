"""What the commands print and write."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote

import pandas as pd

from modelang.algebra.errors import DataError
from modelang.solution import Solution
from modelang.tables.writing import write_table

_MOST_ROWS = 40
_MOST_VARIABLES = 20


def _with_keys(table: Any) -> Any:
    """The table with its named index as leading columns."""
    if not any(table.index.names):
        return table
    names = [f"{name}_key" if name in table.columns else name for name in table.index.names]
    return table.rename_axis(names).reset_index()


def records(table: Any) -> list[dict[str, Any]]:
    rows: list[dict[str, Any]] = _with_keys(table).to_dict("records")
    return rows


def solve_document(solution: Solution) -> dict[str, Any]:
    result = solution.result
    document = {
        "status": str(result.status),
        "objective": result.objective,
        "termination": result.reason,
        "solver": result.solver,
        "method": result.method,
        "class": result.problem_class,
        "bound": result.bound,
        "gap": result.gap,
        "seconds": result.seconds,
    }
    if not solution.has_values:
        return document | {"explanation": solution.explain()} | solution.diagnose().to_dict()
    values = {
        name: records(value.to_frame("value")) if isinstance(value, pd.Series) else value
        for name, value in solution.variables().items()
    }
    return document | {"variables": values}


def _legal(value: Any) -> Any:
    """JSON has no NaN or infinity, so those become null."""
    if isinstance(value, dict):
        return {str(key): _legal(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_legal, value))
    return (
        None if value is pd.NaT or value is pd.NA or (isinstance(value, float) and not math.isfinite(value)) else value
    )


def print_json(document: dict[str, Any]) -> None:
    print(json.dumps(_legal(document), default=str, allow_nan=False))


def print_tables(values: Mapping[str, Any]) -> None:
    """The values of variables, cut short where there are many."""
    shown = "{:.7g}".format
    singles = {name: value for name, value in values.items() if not isinstance(value, pd.Series)}
    families = {name: value for name, value in values.items() if name not in singles}
    sections = {"Variables": pd.Series(singles, dtype=float)} if singles else {}
    cut = len(families) > _MOST_VARIABLES
    for name, series in [*sections.items(), *list(families.items())[:_MOST_VARIABLES]]:
        if len(series) > _MOST_ROWS:
            cut, nonzero = True, series[series != 0]
            name, series = f"{name} ({len(nonzero):,} of {len(series):,} are not zero)", nonzero
        print(f"\n{name}")
        if len(series):
            print(series.to_string(float_format=shown, max_rows=_MOST_ROWS, min_rows=_MOST_ROWS // 2))
    if cut:
        print("\nFor all the values, run with --out DIR or --json.")


def write_tables(tables: Mapping[str, Any], folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise DataError(f"The folder {folder} cannot be made: {error.strerror}. Choose another.") from None
    taken: set[str] = set()
    for name, table in tables.items():
        # A name may hold a slash, and some file systems ignore letter case.
        stem = quote(name, safe=" ") if not name.isidentifier() else name
        while stem.casefold() in taken:
            stem += "_"
        taken.add(stem.casefold())
        write_table(_with_keys(table), folder / f"{stem}.csv")
