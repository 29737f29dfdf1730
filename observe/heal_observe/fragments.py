"""Finds what is left of a secret beside a `...`, where pytest, reprlib or heal cut a long value."""

import re
from collections.abc import Iterator

from heal_observe.shapes import Span

SHORTEST = 5
"""A shorter fragment tells little, and would turn up in ordinary words."""


class Fragments:
    """Holds secrets as overlapping pieces, so that a search costs the same however many there are."""

    def __init__(self) -> None:
        self._pieces: set[str] = set()
        self._firsts: set[str] = set()
        self._lasts: set[str] = set()

    def __bool__(self) -> bool:
        return bool(self._pieces)

    def add(self, secret: str) -> None:
        self._pieces.update(secret[at : at + SHORTEST] for at in range(len(secret) - SHORTEST + 1))
        self._firsts.add(secret[:SHORTEST])
        self._lasts.add(secret[-SHORTEST:])

    def find(self, text: str) -> Iterator[Span]:
        if not self._pieces:
            return
        cuts = sorted(cut.span() for mark in (r"\.\.\.+", "…") for cut in re.finditer(mark, text))
        for index, (start, end) in enumerate(cuts):
            previous = cuts[index - 1][1] if index else None
            following = cuts[index + 1][0] if index + 1 < len(cuts) else len(text)
            leftwards = range(start - SHORTEST, (previous or 0) - 1, -1)
            if (first := self._reach(text, leftwards, self._firsts, previous)) is not None:
                yield Span(first, start, "FRAGMENT")
            if (last := self._reach(text, range(end, following - SHORTEST + 1), self._lasts)) is not None:
                yield Span(end, last + SHORTEST, "FRAGMENT")

    def _reach(self, text: str, walk: range, edges: set[str], other_cut: int | None = None) -> int | None:
        """The furthest edge of a secret, or other cut, that an unbroken run of pieces leads to."""
        furthest = None
        for at in walk:
            piece = text[at : at + SHORTEST]
            if piece not in self._pieces:
                break
            if piece in edges or at == other_cut:
                furthest = at
        return furthest
