"""Finds the texts that are alike but for spaces and letter case."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property
from itertools import compress

_SEPARATOR = "\0"
_ASCII_SPACES = bytes(code for code in range(128) if chr(code).isspace())


def _without_spaces(text: str) -> str:
    return text.encode().translate(None, _ASCII_SPACES).decode() if text.isascii() else "".join(text.split())


class Spellings:
    """Some distinct texts. They are worked on as one string where they can be, which is many times quicker."""

    def __init__(self, texts: list[str]) -> None:
        self.texts = texts

    @cached_property
    def _styles(self) -> set[str]:
        """The letter cases that all the texts are in, if they are free of spaces."""
        text = _SEPARATOR.join(self.texts)
        if not text.isascii() or text != _without_spaces(text):
            return set()
        return {style for style, styled in (("lower", text.lower()), ("upper", text.upper())) if text == styled}

    def have_one_style(self, other: Spellings) -> bool:
        """If so, texts that are alike are equal."""
        return not self._styles.isdisjoint(other._styles)

    @cached_property
    def _folded(self) -> list[str]:
        parts = _without_spaces(_SEPARATOR.join(self.texts)).casefold().split(_SEPARATOR)
        return parts if len(parts) == len(self.texts) else [_without_spaces(text).casefold() for text in self.texts]

    @cached_property
    def _all_by_fold(self) -> dict[str, list[str]]:
        return _grouped(zip(self._folded, self.texts, strict=True))

    def like(self, wanted: Iterable[object], kept: bool = False) -> list[tuple[str, str]]:
        """Each wanted text with each one here that is like it. With `kept`, an index is made for later calls."""
        others = Spellings([one for one in wanted if type(one) is str])
        if not others.texts:
            return []
        if kept:
            by_fold = self._all_by_fold
        else:
            is_wanted = map(set(others._folded).__contains__, self._folded)
            by_fold = _grouped(compress(zip(self._folded, self.texts, strict=True), is_wanted))
        pairs = zip(others.texts, others._folded, strict=True) if by_fold else ()
        return [(text, own) for text, fold in pairs for own in by_fold.get(fold, ())]


def _grouped(pairs: Iterable[tuple[str, str]]) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for fold, text in pairs:
        groups.setdefault(fold, []).append(text)
    return groups
