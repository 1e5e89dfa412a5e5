"""The text of an AMPL NL file, with the user's names in its comments."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from modelang.compiler.instance import Instance
from modelang.formats.names import MPS, Names
from modelang.rewrites.linearization import portable
from modelang.solvers.nl import Comments, Writer


def nl_text(instance: Instance) -> Iterator[Any]:
    instance = portable(instance)
    names = Names(MPS, [family.declaration.name for family in instance.variables + instance.constraints])
    columns, rows = names.of(instance.variables, instance.constraints)
    objective = names.one("objective" if instance.goal is None else instance.goal.name)
    return Writer(instance).text(Comments(Names(MPS).one(instance.name), objective, columns, rows))
