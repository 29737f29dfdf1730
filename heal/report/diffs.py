"""Reads the diffs that heal writes back into numbered lines, for the HTML report and for provenance."""

import codecs
import os
import re
from dataclasses import dataclass, field

_FILE = re.compile(r'diff --git (?:"a/(?P<quoted>.*)" "b/(?P=quoted)"|a/(?P<plain>.*) b/(?P=plain))$')
_HUNK = re.compile(r"@@ -(\d+)(?:,\d+)? \+(\d+)(?:,\d+)? @@")


@dataclass(frozen=True)
class Line:
    text: str
    old: int | None
    """Its number before the patch. An added line has none."""
    new: int | None

    @property
    def sign(self) -> str:
        return "+" if self.old is None else "-" if self.new is None else " "


@dataclass(frozen=True)
class FileDiff:
    path: str
    notes: list[str] = field(default_factory=list[str])
    """git's own words for a new, deleted or binary file, and for a change of mode."""
    hunks: list[list[Line]] = field(default_factory=list[list[Line]])

    def count(self, sign: str) -> int:
        return sum(line.sign == sign for hunk in self.hunks for line in hunk)


def parse_diff(diff: str) -> list[FileDiff]:
    files: list[FileDiff] = []
    old = new = 0
    for text in diff.split("\n"):
        if text.startswith("diff --git "):
            files.append(FileDiff(_path(text)))
        elif not files:
            continue
        elif hunk := _HUNK.match(text):
            old, new = int(hunk[1]), int(hunk[2])
            files[-1].hunks.append([])
        elif files[-1].hunks and text.startswith(("+", "-", " ")):
            was, stays = text[0] != "+", text[0] != "-"
            files[-1].hunks[-1].append(Line(text[1:], old if was else None, new if stays else None))
            old, new = old + was, new + stays
        elif text.startswith(("new ", "deleted ", "GIT binary")):
            files[-1].notes.append(text)
    return files


def _path(header: str) -> str:
    names = _FILE.match(header)
    if names and names["quoted"]:
        return os.fsdecode(codecs.decode(os.fsencode(names["quoted"]), "unicode_escape").encode("latin-1"))
    return names["plain"] if names else header
