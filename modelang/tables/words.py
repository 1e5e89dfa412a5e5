"""Long texts made without a loop: each distinct word is spelled once, and a text is an array of word numbers."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.integer[Any]]

_PIECE = 1 << 17
_THREADS = min(os.cpu_count() or 1, 4)
_SAMPLE = 1024


def texts(values: Any) -> Any:
    """Strings or numbers as Arrow text. A float gets the fewest digits that read back as the same float."""
    return pc.cast(values, pa.large_string()) if isinstance(values, pa.Array) else texts(pa.array(values))


def glued(*parts: Any) -> Any:
    """Arrays of text and single strings, joined element by element."""
    scalars = [pa.scalar(part, pa.large_string()) if isinstance(part, str) else part for part in (*parts, "")]
    return pc.binary_join_element_wise(*scalars)


def _distinct(values: Floats) -> tuple[Integers, Floats]:
    """The number of each value among those returned, which may repeat if few do: then a search would not pay."""
    sample = values[:: len(values) // _SAMPLE + 1]
    if 2 * len(np.unique(sample)) > len(sample):
        return np.arange(len(values), dtype=np.int32), values + 0
    codes, found = pd.factorize(values, size_hint=_SAMPLE)
    return codes.astype(np.int32), found + 0


def _by_pieces(function: Callable[[Any], Any], array: Any) -> Iterator[Any]:
    """Its results for successive pieces of an array. Arrow releases the GIL, so a few are worked on ahead of need."""
    if len(array) <= _PIECE:
        yield from [function(array)] if len(array) else []
        return
    with ThreadPoolExecutor(_THREADS) as pool:
        ahead: deque[Future[Any]] = deque()
        for start in range(0, len(array), _PIECE):
            ahead.append(pool.submit(function, array[start : start + _PIECE]))
            if len(ahead) > 2 * _THREADS:
                yield ahead.popleft().result()
        yield from (future.result() for future in ahead)


class Words:
    def __init__(self) -> None:
        self._arrays: list[Any] = []
        self._count = 0
        self._single: dict[str, int] = {}

    def add(self, words: Any) -> int:
        """Gives the number of the first."""
        self._arrays.append(texts(words))
        self._count += len(words)
        return self._count - len(words)

    def __getitem__(self, word: str) -> int:
        if word not in self._single:
            self._single[word] = self.add([word])
        return self._single[word]

    def numbers(self, values: Floats, before: str = " ", after: str = "\n") -> Integers:
        return self.spell(values, lambda piece: glued(before, texts(piece), after))

    def spell(self, values: Floats, spelling: Callable[[Floats], Any]) -> Integers:
        """The word of each value, from a function that spells an array of them."""
        codes, found = _distinct(values)
        codes += self._count
        for piece in _by_pieces(spelling, found):
            self.add(piece)
        return codes

    def _all(self) -> Any:
        if len(self._arrays) > 1:
            self._arrays = [pa.concat_arrays(self._arrays)]
        return self._arrays[0]

    def phrases(self, rows: Integers) -> Any:
        """One string for each row of word numbers."""
        taken = self._all().take(rows.ravel())
        ends = np.frombuffer(taken.buffers()[1], np.int64, len(taken) + 1)[:: rows.shape[1]]
        return pa.LargeStringArray.from_buffers(len(rows), pa.py_buffer(ends.copy()), taken.buffers()[2])

    def spelled(self, parts: Sequence[str | Integers]) -> Iterator[Any]:
        """The bytes of a text, a piece at a time."""
        for part in parts:
            if isinstance(part, str):
                yield part.encode()
                continue
            for taken in _by_pieces(self._all().take, part.ravel()):
                yield taken.buffers()[2][: np.frombuffer(taken.buffers()[1], np.int64)[len(taken)]]


def lines(*fields: Integers | int) -> Integers:
    """Columns of word numbers, side by side. At least one is an array."""
    result = np.empty((max(len(field) for field in fields if isinstance(field, np.ndarray)), len(fields)), np.int32)
    for place, field in enumerate(fields):
        result[:, place] = field
    return result
