"""One solve for each of many scenarios, each of which changes some of a model's data."""

from __future__ import annotations

import copy
import html
import inspect
import pickle
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from os import PathLike
from typing import TYPE_CHECKING, Any

import pandas as pd

from modelang.algebra.declarations import Objective
from modelang.algebra.errors import ModelangError, ModelError, NoSolutionError, suggest
from modelang.algebra.source import calling_line
from modelang.compiler.instance import Instance
from modelang.embedded.dispatch import Failure, run_each
from modelang.embedded.edits import at_calling_line
from modelang.embedded.formulas import is_atom
from modelang.embedded.starting import starts_of
from modelang.solution import Solution, in_force, recorded
from modelang.solving.session import Session
from modelang.solving.settings import Settings
from modelang.solving.solve import solve
from modelang.tables.reading import InputTable, read_table
from modelang.verdict.answers import Result, Status, Termination
from modelang.workspace.workspace import Workspace

if TYPE_CHECKING:
    from modelang.embedded.model import Model

Changes = dict[tuple[str, str], Any]
"""The stores that a scenario puts in place of the model's, by the name of the declaration and the aspect."""


def sweep(model: Model, scenarios: Any, executor: Any = None, **options: Any) -> Sweep:
    with at_calling_line():
        labelled = _labelled(model, scenarios)
        known = inspect.signature(model.solve).parameters.keys()
        for name in options.keys() - known:
            raise ModelError(f"sweep has no setting {name!r}.{suggest(name, known)} It takes those of solve.")
        goal, relax = model._goal(options.pop("objective", None)), options.pop("relax", False)
        options["start"] = starts_of(model, options.get("start"))
        settings = in_force(Settings(**options))

        # All happens on a twin, so the model keeps its data and its last solution.
        twin = copy.copy(model)
        twin.workspace.settle()
        solver = _Solver(twin.workspace, goal, relax, settings, dict(twin.workspace.given))
        labels, inputs, prepared = [], [], []
        for label, scenario in labelled:
            labels.append(label)
            inputs.append({name: value for name, value in scenario.items() if is_atom(value)})
            prepared.append(_changes(twin, solver, scenario))
        usable = [changes for changes in prepared if not isinstance(changes, Failure)]
        solver.apply({})
        if executor is None:
            outcomes = iter(run_each(_Solver.solution, solver, usable))
        else:
            # Threads get copies too, since the stores of all scenarios share the caches of the model's sets.
            outcomes = iter(run_each(_Solver.result, solver, list(map(pickle.dumps, usable)), executor))
    solutions = Sweep(labels, inputs)
    for changes in prepared:
        outcome = changes if isinstance(changes, Failure) else next(outcomes)
        if isinstance(outcome, Result) and not isinstance(changes, Failure):
            # Only arrays come back from a worker. Here they get the model's own declarations again.
            outcome = solver.solution(changes, outcome)
        solutions.append(Failed(model.workspace, outcome.error) if isinstance(outcome, Failure) else outcome)
    return solutions


def _labelled(model: Model, scenarios: Any) -> Iterable[tuple[Any, Mapping[str, Any]]]:
    if isinstance(scenarios, str | PathLike | InputTable):
        table = read_table(scenarios)
        declared = {table.find(name): name for name in model if name in table}
        scenarios = pd.DataFrame({declared.get(label, label): table.values(label) for label in table.columns})
    if isinstance(scenarios, pd.DataFrame):
        first = scenarios.columns[0] if scenarios.shape[1] > 1 else None
        if first is not None and first not in model and pd.api.types.is_string_dtype(scenarios[first]):
            scenarios = scenarios.set_index(first)
        yield from zip(scenarios.index, scenarios.to_dict("records"), strict=True)
        return
    own = scenarios if isinstance(scenarios, Iterable) else [scenarios]
    for label, scenario in scenarios.items() if isinstance(scenarios, Mapping) else enumerate(own):
        if not isinstance(scenario, Mapping) or not all(isinstance(name, str) for name in scenario):
            raise ModelError(
                f"Each scenario is a dict from names to data, and scenario {label!r} is not. "
                'Write, for example, m.sweep({"budget": amount} for amount in amounts).'
            )
        yield label, scenario


def _changes(twin: Model, solver: _Solver, scenario: Mapping[str, Any]) -> Changes | Failure:
    solver.apply({})
    try:
        twin.assign(**scenario)
    except ModelangError as error:
        return Failure(error)
    return {
        (declaration.name, aspect): store
        for (declaration, aspect), store in twin.workspace.given.items()
        if store is not solver.base.get((declaration, aspect))
    }


@dataclass
class _Solver:
    """What a worker keeps from one scenario to the next: the compiled parts of the model, and the solver's basis."""

    workspace: Workspace
    goal: Objective | None
    relax: bool
    settings: Settings
    base: dict[Any, Any]
    session: Session = field(default_factory=Session)

    def apply(self, changes: Changes) -> None:
        workspace = self.workspace
        workspace.settle()
        wanted = self.base | {(workspace.find(name), aspect): store for (name, aspect), store in changes.items()}
        for slot in wanted.keys() | workspace.given.keys():
            if workspace.given.get(slot) is not wanted.get(slot):
                workspace.replace(slot[0], slot[1], wanted.get(slot))

    def _instance(self, changes: Changes) -> Instance:
        self.apply(changes)
        return self.workspace.compile(self.goal, self.relax)

    def result(self, changes: bytes) -> Result:
        return solve(self._instance(pickle.loads(changes)), self.settings, self.session)

    def solution(self, changes: Changes, result: Result | None = None) -> Solution:
        instance = self._instance(changes)
        result = result or solve(instance, self.settings, self.session)
        return recorded(self.workspace.snapshot(), instance, result)


class Failed(Solution):
    """A scenario that could not be solved at all. `error` is what went wrong, and reading a value says so."""

    def __init__(self, workspace: Workspace, error: BaseException) -> None:
        self.workspace, self.error, self._diagnosis = workspace, error, None
        if isinstance(error, ModelangError):
            error.locate(calling_line())
        message = error.message if isinstance(error, ModelangError) else f"{type(error).__name__}: {error}"
        self.result = Result(Status.no_solution, Termination.error, detail=message, solver="none")

    @property
    def instance(self) -> Instance:  # type: ignore[override]
        raise NoSolutionError(self.explain(), calling_line())

    def __getitem__(self, item: Any) -> Any:
        raise NoSolutionError(self.explain(), calling_line())

    def explain(self, time_limit: float | None = None) -> str:
        return f"This scenario failed: {self.error if isinstance(self.error, ModelangError) else self.termination}"

    summary = __repr__ = explain

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(self.explain())}</pre>"


class Sweep(list[Solution]):
    """The solutions of a sweep, in the order of its scenarios."""

    def __init__(self, labels: list[Any], inputs: list[dict[str, Any]]) -> None:
        super().__init__()
        self._labels, self._inputs = labels, inputs

    def __getitem__(self, item: Any) -> Any:
        """By place, as in any list, or by a scenario's name."""
        if not isinstance(item, str):
            return super().__getitem__(item)
        with at_calling_line():
            if (count := self._labels.count(item)) != 1:
                hint = " Take one by its place." if count else suggest(item, self._labels)
                raise ModelError(f"{count or 'No'} scenarios have the name {item!r}.{hint}")
        return super().__getitem__(self._labels.index(item))

    def table(self, *items: Any, **columns: Any) -> pd.DataFrame:
        """A row for each scenario: its single numbers and strings, status, objective and termination.

        Further columns are as for `Solution.table`, or are functions of a solution. If any has subscripts, there is a
        row for each scenario and key.
        """
        outcomes = {
            "status": [str(solution.status) for solution in self],
            "objective": pd.Series([solution.result.objective for solution in self], dtype=float),
            "termination": [solution.termination for solution in self],
        }
        table = pd.DataFrame(self._inputs, range(len(self))).rename(
            columns=lambda name: name + "_" * (name in outcomes)
        )
        table, labels = table.assign(**outcomes), pd.Index(self._labels, name="scenario", tupleize_cols=False)
        wanted = {item if isinstance(item, str) else item.name: item for item in items} | columns
        parts = {
            place: _columns(solution, wanted) for place, solution in enumerate(self) if wanted and solution.has_values
        }
        if not parts:
            return table.assign(**dict.fromkeys(wanted, float("nan"))).set_axis(labels)
        # A scenario with no values keeps its rows, empty.
        blank = pd.DataFrame(index=next(iter(parts.values())).index)
        values = pd.concat({place: parts.get(place, blank) for place in range(len(self))})[list(wanted)]
        places = values.index.get_level_values(0)
        keys = [values.index.get_level_values(level) for level in range(1, values.index.nlevels)]
        table = table.drop(columns=list(wanted), errors="ignore").take(places).set_axis(values.index)
        index = labels.take(places) if blank.index.names == [None] else [labels.take(places), *keys]
        return pd.concat([table, values], axis=1).set_axis(index)

    def __repr__(self) -> str:
        return repr(self.table())


def _columns(solution: Solution, wanted: Mapping[str, Any]) -> pd.DataFrame:
    found = {name: item(solution) if inspect.isfunction(item) else solution[item] for name, item in wanted.items()}
    series = {name: value for name, value in found.items() if isinstance(value, pd.Series)}
    return solution.table(**series).assign(**found) if series else pd.DataFrame([found])
