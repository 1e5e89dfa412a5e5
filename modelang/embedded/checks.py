"""What `Model.check` returns."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from modelang.algebra.declarations import Check

if TYPE_CHECKING:
    from modelang.embedded.model import Model


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class DeclaredCheck:
    """A condition that the data must meet, or a family of them."""

    declaration: Check
    model: Model

    @property
    def name(self) -> str:
        return self.declaration.name

    def __repr__(self) -> str:
        return self.model.describe(self.declaration)

    def _repr_latex_(self) -> str | None:
        return self.model.display(self.declaration)
