"""Results that are kept until something that they were computed from changes."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

Result = TypeVar("Result")


class Cache:
    """Learns what each result depends on by noting what is read while it is computed."""

    def __init__(self) -> None:
        self.results: dict[Hashable, Any] = {}
        self._readers: dict[Hashable, set[Hashable]] = {}
        self.computing: list[Hashable] = []

    def note_read(self, key: Hashable) -> None:
        if self.computing:
            readers = self._readers.get(key)
            if readers is None:
                self._readers[key] = {self.computing[-1]}
            else:
                readers.add(self.computing[-1])

    def note_change(self, key: Hashable) -> None:
        if key in self._readers:
            changed = [key]
            while changed:
                for reader in self._readers.pop(changed.pop(), ()):
                    self.results.pop(reader, None)
                    changed.append(reader)

    def forget(self, key: Hashable) -> None:
        """Drop a result, and all that was computed from it."""
        self.results.pop(key, None)
        self.note_change(key)

    def depends(self, result: Hashable, key: Hashable) -> bool:
        """Whether a change of the key would forget the result."""
        pending = [key]
        seen: set[Hashable] = set()
        while pending:
            readers = self._readers.get(pending.pop(), set()) - seen
            seen |= readers
            pending += readers
        return result in seen

    def get(self, key: Hashable, compute: Callable[[], Result]) -> Result:
        self.note_read(key)
        if key not in self.results:
            self.computing.append(key)
            try:
                self.results[key] = compute()
            finally:
                self.computing.pop()
        return self.results[key]  # type: ignore[no-any-return]

    @contextmanager
    def filling(self, key: Hashable, create: Callable[[], Result]) -> Iterator[Result]:
        """A result that is computed a part at a time, inside the `with` block."""
        result = self.get(key, create)
        self.computing.append(key)
        try:
            yield result
        finally:
            self.computing.pop()
