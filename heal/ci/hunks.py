"""The change under test, cut into hunks that can each be taken back."""

import difflib
import io
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath

from heal.workspace.base import as_patch_on
from heal.workspace.patch import Change, File
from heal.workspace.recent import LONGEST_FILE_LINES
from heal.workspace.tree import Tree


@dataclass(frozen=True, eq=False)
class Hunk:
    file: Change
    """From the base to the head."""
    old: slice
    new: slice
    """Each with a line of context, where there is one."""
    line: int
    """At the head, the first that differs."""
    diff: str
    is_whole_file: bool = False

    @property
    def path(self) -> str:
        return self.file.path


def base_of(head: Tree, commit: str, tracked: Container[str]) -> Tree:
    """The base as a patch on the head, so that one bench runs both. What the job generated belongs to both."""
    changes = as_patch_on(commit, head).patch.changes
    files = {change.path: change.before for change in changes if change.before or change.path in tracked}
    folders = {path: set(map(str, PurePosixPath(path).parents)) for path in files}
    # Where a file replaced a folder, the hunks could not be taken back one by one. That stays too.
    swapped = {folder for above in folders.values() for folder in above if folder in files}
    return head.with_files({path: file for path, file in files.items() if swapped.isdisjoint({path, *folders[path]})})


def hunks_between(base: Tree, head: Tree) -> list[Hunk]:
    return [hunk for file in head.patch_from(base).changes for hunk in _hunks(file)]


def without(head: Tree, hunks: Iterable[Hunk]) -> Tree:
    by_path: dict[str, list[Hunk]] = defaultdict(list)
    for hunk in hunks:
        by_path[hunk.path].append(hunk)
    return head.with_files({path: _taken_back(found) for path, found in by_path.items()})


def lines_of(file: File | None) -> list[bytes]:
    return io.BytesIO(file.content).readlines() if file else []


def _taken_back(hunks: list[Hunk]) -> File | bytes | None:
    file = hunks[0].file
    if hunks[0].is_whole_file:
        return file.before
    old, lines = lines_of(file.before), lines_of(file.after)
    for hunk in sorted(hunks, key=lambda hunk: -hunk.new.start):
        lines[hunk.new] = old[hunk.old]
    return b"".join(lines)


def _hunks(file: Change) -> Iterator[Hunk]:
    before, after = file.before, file.after
    old, new = lines_of(before), lines_of(after)
    title = f"--- {file.path if before else '/dev/null'}\n+++ {file.path if after else '/dev/null'}"
    whole = slice(0, len(old)), slice(0, len(new))
    if max(len(old), len(new)) > LONGEST_FILE_LINES or any(b"\0" in line for line in (*old, *new)):
        yield Hunk(file, *whole, 1, title, is_whole_file=True)
    elif not before or not after or before.git_mode != after.git_mode or before.is_link:
        yield Hunk(file, *whole, 1, "\n".join([title, *_signed("-", old), *_signed("+", new)]), is_whole_file=True)
    else:
        for group in difflib.SequenceMatcher(None, old, new).get_grouped_opcodes(1):
            was, now = slice(group[0][1], group[-1][2]), slice(group[0][3], group[-1][4])
            diff = [title, f"@@ -{was.start + 1},{was.stop - was.start} +{now.start + 1},{now.stop - now.start} @@"]
            for tag, i, j, k, m in group:
                diff += _signed(" ", old[i:j]) if tag == "equal" else _signed("-", old[i:j]) + _signed("+", new[k:m])
            line = next(first + 1 for tag, _, _, first, _ in group if tag != "equal")
            yield Hunk(file, was, now, line, "\n".join(diff))


def _signed(sign: str, lines: list[bytes]) -> list[str]:
    return [sign + line.decode(errors="replace").rstrip("\r\n") for line in lines]
