"""What changed lately in some files, read from git's objects so that no filter or other command of its runs."""

import difflib
import io
import os
from collections.abc import Sequence
from dataclasses import dataclass

from heal.errors import HealError
from heal.workspace import git
from heal.workspace.patch import File
from heal.workspace.tree import Tree

LONGEST_FILE_LINES = 10_000


@dataclass(frozen=True)
class Hunk:
    path: str
    lines: range
    """As the file is now. For a removal, the lines on either side."""
    removed: tuple[str, ...]
    added: tuple[str, ...]


def recent_hunks(tree: Tree, paths: Sequence[str], base: str | None = None) -> list[Hunk]:
    """Since `base`; without one, the uncommitted work in these files, or if there is none the last commit's."""
    # In a file that a candidate changed, the candidate's lines would be taken for the user's.
    paths = [path for path in paths if path not in tree.changes and not tree.snapshot.is_ignored(path)]
    if not paths or not git.is_repository(tree.root):
        return []
    for commit in [base] if base else ["HEAD", "HEAD~1"]:
        before = _files_at(tree, commit, [path for path in paths if path.isprintable()])
        hunks = [hunk for path, old in before.items() for hunk in _hunks(path, old, tree.lines(path))]
        if hunks:
            return hunks
    return []


def _files_at(tree: Tree, commit: str, paths: list[str]) -> dict[str, list[str]]:
    """The lines of each file, none for a new one. Empty where there is no such commit."""
    names = [f"{commit}^{{commit}}", *(f"{commit}:{path}" for path in paths)]
    try:
        answer = io.BytesIO(git.git(tree.root, "cat-file", "--batch", stdin=os.fsencode("\n".join(names) + "\n")))
    except HealError:  # history only sharpens the evidence
        return {}
    contents: list[bytes] = []
    for _ in names:
        size = answer.readline().rstrip().rpartition(b" ")[2]
        contents.append(answer.read(int(size) + 1)[:-1] if size.isdigit() else b"")
    if not contents[0]:
        return {}
    old = Tree(tree.snapshot, {path: File(content, 0) for path, content in zip(paths, contents[1:], strict=True)})
    return {path: old.lines(path) for path in paths}


def _hunks(path: str, old: list[str], new: list[str]) -> list[Hunk]:
    if old == new or len(new) > LONGEST_FILE_LINES:
        return []
    return [
        Hunk(path, range(first + (first < last), max(last, first + 1) + 1), tuple(old[i:j]), tuple(new[first:last]))
        for tag, i, j, first, last in difflib.SequenceMatcher(None, old, new).get_opcodes()
        if tag != "equal"
    ]
