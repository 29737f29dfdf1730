"""Which lines an agent's edit wrote. Only their numbers and a hash are kept, in the column `heal.edits`."""

import difflib
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence

from heal_observe.agent_trace import content_hash
from heal_observe.store.columns import Row


def written(path: str, runs: Iterable[tuple[int, Sequence[str]]] = ()) -> Row:
    """Each run is its first line's number, and its lines."""
    ranges = [
        {"start_line": start, "end_line": start + len(lines) - 1, "content_hash": content_hash(lines)}
        for start, lines in runs
        if lines and start >= 1
    ]
    return {"path": path, "ranges": ranges}


def lines_of(text: str) -> list[str]:
    return text.removesuffix("\n").split("\n") if text else []


def added_in_hunk(start: int, lines: Iterable[str]) -> Iterator[tuple[int, list[str]]]:
    after = (line for line in lines if not line.startswith(("-", "\\")))
    for added, group in itertools.groupby(after, lambda line: line.startswith("+")):
        run = [line[1:] for line in group]
        if added:
            yield start, run
        start += len(run)


def between(path: str, old: str, new: str) -> Row:
    lines = lines_of(new)
    changes = difflib.SequenceMatcher(None, lines_of(old), lines).get_opcodes()
    return written(path, ((start + 1, lines[start:end]) for kind, _, _, start, end in changes if kind != "equal"))


def in_git_diff(diff: str) -> list[Row]:
    edits = list[Row]()
    for file in re.split(r"(?m)^diff --git ", diff):
        header, *hunks = re.split(r"(?m)^@@ -\S+ \+(\d+).*\n", file)
        if path := re.search(r"(?m)^\+\+\+ b/([^\t\r\n]+)", header):
            pairs = zip(hunks[::2], hunks[1::2], strict=True)
            edits.append(
                written(path[1], (run for at, text in pairs for run in added_in_hunk(int(at), lines_of(text))))
            )
    return edits


def in_codex_patch(patch: str) -> list[Row]:
    """It has no line numbers, so only a new file's lines are known."""
    found = re.findall(r"(?m)^\*\*\* (Add|Update) File: (.+)\n(?:\*\*\* Move to: (.+)\n)?((?:\+.*\n)*)", patch)
    return [
        written(moved or path, added_in_hunk(1, lines_of(text)) if verb == "Add" else ())
        for verb, path, moved, text in found
    ]
