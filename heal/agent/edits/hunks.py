"""The hunks of a unified diff: reading one, whatever its header claims, and applying a file's hunks."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import takewhile

from heal.agent.edits.change import Change, Step
from heal.agent.edits.error import EditError
from heal.agent.edits.matching import Place, find_places, only_place
from heal.agent.edits.source import Source

NUMBERED = re.compile(r"@@ -(\d{1,9})(?:,(\d{1,9}))? \+\d+(?:,(\d{1,9}))? @@")
_PREFIXES = (" ", "-", "+", "\\")
_BULLET = re.compile(r"- [^\s]|-- ?$|---$")


@dataclass(frozen=True)
class Hunk:
    change: Change
    start: int | None
    """The index at which the header says that the old lines are."""
    final_newline: bool | None
    """Whether the file ends with a newline afterwards, if the hunk says."""


def read_hunk(lines: Sequence[str], start: int, fence: str) -> tuple[Hunk, int] | None:
    """The hunk whose header is at `start` and the index after it, or None if it is cut off or broken."""
    header = NUMBERED.match(lines[start])
    claimed = (int(header[2] or 1), int(header[3] or 1)) if header else None
    steps: list[tuple[Step, str]] = []
    unended: set[Step] = set()
    old = new = blanks = 0
    at = start + 1
    while at < len(lines):
        line = lines[at]
        complete = claimed is not None and claimed in ((old, new), (old - blanks, new - blanks))
        if _ends_hunk(lines, at, fence, complete):
            break
        at += 1
        if line.startswith("\\"):
            unended.update(step for step, _ in steps[-1:])
            continue
        # Models drop the space before a line of context, above all before an empty one.
        step, text = (Step(line[0]), line[1:]) if line.startswith(_PREFIXES) else (Step.KEEP, line)
        steps.append((step, text))
        old, new = old + (step is not Step.ADD), new + (step is not Step.REMOVE)
        blanks = 0 if line else blanks + 1
    while blanks and claimed != (old, new):
        steps.pop()
        old, new, blanks = old - 1, new - 1, blanks - 1
    short = claimed is not None and (old < claimed[0] or new < claimed[1])
    if not steps or _is_broken_off(lines, at, fence, short and steps[-1][0] is not Step.KEEP):
        return None
    first = max(int(header[1]) - (header[2] != "0"), 0) if header else None
    return Hunk(Change(steps), first, unended == {Step.REMOVE} if unended else None), at


def _ends_hunk(lines: Sequence[str], at: int, fence: str, complete: bool) -> bool:
    line = lines[at]
    if line.startswith(("@@", "diff -", "Index: ")) or (fence and line.rstrip().startswith(fence)):
        return True
    following = [*lines[at + 1 : at + 3], "", ""]
    if line.startswith("--- ") and following[0].startswith("+++ ") and (complete or following[1].startswith("@@")):
        return True
    if line and not line.startswith(_PREFIXES):
        return complete or not fence
    # What follows a finished hunk may be a list in the prose, or a mail's signature.
    return complete and not fence and bool(_BULLET.match(line)) and (not lines[at - 1] or line.startswith("--"))


def _is_broken_off(lines: Sequence[str], end: int, fence: str, short: bool) -> bool:
    """Wrong counts alone are forgiven. `short` says that the hunk also stops in the middle of a change."""
    if end == len(lines):
        return bool(fence) or short
    if fence or lines[end].startswith(("@@", "diff -", "Index: ", "-")):
        return False
    # A line without a prefix ended the hunk, yet changes follow it.
    return any(line.startswith("+") for line in takewhile(bool, lines[end:]))


def apply_hunks(hunks: Sequence[Hunk], source: Source, restore: Callable[[Sequence[str]], list[str]]) -> None:
    growth: list[tuple[int, int]] = []
    for hunk in hunks:
        change = Change([(step, line) for step, text in hunk.change.steps for line in restore([text])])
        stated = hunk.start
        if stated is not None:
            stated += sum(lines for start, lines in growth if start <= stated)
        place = _place(source, change, stated)
        source.apply(place.change, place.start)
        growth.append((hunk.start or 0, len(change.new) - len(change.old)))
        if hunk.final_newline is not None and place.start + len(place.change.new) == len(source.lines):
            source.final_newline = hunk.final_newline


def _place(source: Source, change: Change, stated: int | None) -> Place:
    if change.old:
        places = find_places(source, change)
        return only_place(source, change, [place for place in places if place.start == stated] or places)
    if not source.lines:
        return Place(0, change)
    if stated is None or not 0 <= stated <= len(source.lines):
        raise EditError("no_context", source.path)
    return Place(stated, change)
