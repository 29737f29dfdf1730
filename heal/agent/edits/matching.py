"""Finds where a change belongs. White space is forgiven step by step; any other difference is a miss."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import get_close_matches

from heal.agent.edits.change import Change, Step
from heal.agent.edits.error import EditError
from heal.agent.edits.source import Source, as_shown

_TAB_SIZES = (4, 8, 2)
_MOST_PLACES = 5
_MOST_LINES = 30
_MOST_COLUMNS = 300


@dataclass(frozen=True)
class Place:
    start: int
    change: Change
    """Fitted to the file's indentation there."""


def find_places(source: Source, change: Change) -> list[Place]:
    """Every place that matches under the strictest reading that matches at all."""
    for reading in (change, _without_blank_edges(change)):
        old = [as_shown(line) for line in reading.old]
        starts = _starts(source.lines, old)
        for key in (str, str.rstrip):
            wanted = [key(line) for line in old]
            if found := [at for at in starts if [key(line) for line in source.lines[at : at + len(old)]] == wanted]:
                return [Place(at, reading) for at in found]
        if places := [Place(at, fitted) for at in starts for fitted in _indented(reading, source.lines, at)]:
            return places
    return []


def only_place(source: Source, change: Change, places: Sequence[Place]) -> Place:
    """Raises the error that helps the model most, unless there is exactly one."""
    if len(places) == 1:
        return places[0]
    if not places:
        raise miss(source, change)
    shown = [(place.start + 1, _excerpt(source.lines, place.start - 3, 5)) for place in places[:_MOST_PLACES]]
    raise EditError("ambiguous", source.path, count=len(places), places=shown)


def miss(source: Source, change: Change) -> EditError:
    return EditError("miss", source.path, wanted=_clipped(change.old), closest=_closest(source.lines, change.old))


def _starts(lines: Sequence[str], old: Sequence[str]) -> list[int]:
    have, wanted = [line.strip() for line in lines], [line.strip() for line in old]
    return [at for at, line in enumerate(have) if wanted and line == wanted[0] and have[at : at + len(old)] == wanted]


def _without_blank_edges(change: Change) -> Change:
    old, new = change.old, change.new
    for edge in (0, -1):
        while old and not old[edge].strip():
            del old[edge]
            if new and not new[edge].strip():
                del new[edge]
    return change if old == change.old else Change.between(old, new)


def _indented(change: Change, lines: Sequence[str], start: int) -> Iterator[Change]:
    """The change at the file's indentation, if all its old lines are off by the same amount."""
    pairs = [(lines[at], line) for at, line in enumerate(change.old, start) if line.strip()]
    tabs = next((line[0] == "\t" for line in lines[start:] if line.startswith((" ", "\t")) and line.strip()), False)
    for size in _TAB_SIZES:
        shifts = {_width(real, size) - _width(quoted, size) for real, quoted in pairs}
        if len(shifts) != 1:
            continue
        shift = shifts.pop()
        first_new = next((line for line in change.new if line.strip()), "")
        if _width(first_new, size) == _width(pairs[0][0], size):
            shift = 0  # Only the old lines were quoted carelessly.
        steps: list[tuple[Step, str]] = []
        for step, line in change.steps:
            if step is Step.ADD and line.strip():
                width = _width(line, size) + shift
                if width < 0:
                    return
                line = ("\t" * (width // size) + " " * (width % size) if tabs else " " * width) + line.lstrip(" \t")
            steps.append((step, line))
        yield Change(steps)
        return


def _width(line: str, tab_size: int) -> int:
    return len(line[: len(line) - len(line.lstrip(" \t"))].expandtabs(tab_size))


def _closest(lines: Sequence[str], old: Sequence[str]) -> list[str]:
    """Each quoted line votes for the start that it implies. A rare line counts for more."""
    positions: dict[str, list[int]] = defaultdict(list)
    for at, line in enumerate(lines):
        if line.strip():
            positions[line.strip()[:_MOST_COLUMNS]].append(at)
    quoted = [line.strip() for line in _clipped(old)]
    if not any(line in positions for line in quoted):
        longest = max(quoted, key=len, default="")
        similar = get_close_matches(longest, positions, n=1, cutoff=0.5)
        quoted = [similar[0] if similar and line == longest else "" for line in quoted]
    votes: Counter[int] = Counter()
    for offset, line in enumerate(quoted):
        for at in positions.get(line, ()):
            votes[at - offset] += 1000 // len(positions[line])
    return _excerpt(lines, votes.most_common(1)[0][0] - 2, len(old) + 4) if votes else []


def _excerpt(lines: Sequence[str], start: int, count: int) -> list[str]:
    return _clipped(lines[max(start, 0) : max(start + count, 1)])


def _clipped(lines: Sequence[str]) -> list[str]:
    """A long line is left out whole: cut in two, a secret in it could no longer be recognised and masked."""
    return [line if len(line) <= _MOST_COLUMNS else "…" for line in lines[:_MOST_LINES]]
