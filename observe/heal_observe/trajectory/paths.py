"""Finds what was noted of a file, however much of its path each mention gives."""

import posixpath
import re
from functools import lru_cache
from typing import Generic, TypeVar

Note = TypeVar("Note")
_DEEPEST = 6
_LONGEST_LISTING = 20_000
_PATH = re.compile(r"(?<![\w./@+-])[\w./@+-]{0,300}\.[A-Za-z]\w{0,7}(?![\w/(])")


class Files(Generic[Note]):
    """Two paths name one file if one is the end of the other."""

    def __init__(self) -> None:
        self._exact: dict[str, tuple[int, Note]] = {}
        self._endings: dict[str, tuple[int, Note]] = {}
        self._clock = 0

    def note(self, path: str, note: Note) -> None:
        self._clock += 1
        endings = _endings(path)
        self._exact[endings[0]] = entry = self._clock, note
        for ending in endings:
            self._endings[ending] = entry

    def latest(self, path: str) -> Note | None:
        if not self._clock:
            return None
        whole, *shorter = _endings(path)
        best = self._endings.get(whole)
        for ending in shorter:
            if (entry := self._exact.get(ending)) and (not best or entry[0] > best[0]):
                best = entry
        return best[1] if best else None


def paths_in(output: str) -> set[str]:
    """Of a long output, only those near its ends."""
    half = _LONGEST_LISTING // 2
    ends = output if len(output) <= _LONGEST_LISTING else f"{output[:half]}\n{output[-half:]}"
    return set(_PATH.findall(" ".join([word for word in ends.split() if "." in word])))


def file_name(path: str) -> str:
    return _endings(path)[-1]


@lru_cache(maxsize=1 << 14)
def _endings(path: str) -> tuple[str, ...]:
    parts = posixpath.normpath(path.replace("\\", "/")).strip("/").split("/")[-_DEEPEST:]
    return tuple(["/".join(parts[start:]) for start in range(len(parts))])
