"""Whether a patch takes back the author's change, wholly or in part."""

import ast
import difflib
import re
from collections import Counter
from collections.abc import Callable, Sequence

from heal.ci.hunks import Hunk, lines_of
from heal.workspace.patch import Change
from heal.workspace.tree import Tree

_WORD = re.compile(r"\w+|\S")


def only_undoes(base: Tree, patched: Tree, is_test_file: Callable[[str], bool]) -> bool:
    """Nothing that the change did to the code is left. Comments, layout, and its tests and docs do not count."""
    if patched.changes.keys().isdisjoint(base.changes):
        return False
    paths = [p for p in base.changes if p in patched.changes or (p.endswith(".py") and not is_test_file(p))]
    return all(_is_undone(*(_code(tree, path) for tree in (base, patched.original, patched))) for path in paths)


def undone_hunks(hunks: Sequence[Hunk], patched: Tree) -> list[Hunk]:
    """Those of which the patch puts back a removed line, or drops an added one."""
    return [
        hunk
        for change in patched.patch.changes
        for written, dropped in [_written_and_dropped(change)]
        for hunk in hunks
        if hunk.path == change.path and _takes_back(hunk, written, dropped)
    ]


def _is_undone(base: str, head: str, patched: str) -> bool:
    """Words are counted, so that the old code is also known in another order."""
    was, now, then = (Counter(_WORD.findall(code)) for code in (base, head, patched))
    added, removed = now - was, was - now
    if not added and not removed:
        return patched == base
    return all(then[word] <= was[word] for word in added) and all(then[word] >= was[word] for word in removed)


def _code(tree: Tree, path: str) -> str:
    if not path.endswith(".py") or not tree.module(path):
        return tree.text(path)
    module = ast.parse(tree.read(path) or b"")  # The tree's own is shared.
    for node in ast.walk(module):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef):
            node.body = node.body[ast.get_docstring(node) is not None :]
    return ast.unparse(module)


def _written_and_dropped(change: Change) -> tuple[set[bytes], set[int]]:
    """The lines that the patch writes, and the indexes of those that it deletes with nothing in their place."""
    old, new = ([line.strip() for line in lines_of(file)] for file in (change.before, change.after))
    edits = [edit for edit in difflib.SequenceMatcher(None, old, new).get_opcodes() if edit[0] != "equal"]
    written = {line for *_, first, last in edits for line in new[first:last]}
    deleted = (index for tag, first, last, *_ in edits if tag == "delete" for index in range(first, last))
    return written, {index for index in deleted if old[index] not in written}


def _takes_back(hunk: Hunk, written: set[bytes], dropped: set[int]) -> bool:
    old = {line.strip() for line in lines_of(hunk.file.before)[hunk.old]}
    new = dict(enumerate((line.strip() for line in lines_of(hunk.file.after)[hunk.new]), hunk.new.start))
    lines = [*(old - set(new.values())) & written, *(new[i] for i in dropped & new.keys() if new[i] not in old)]
    return any(re.match(rb"[^#]*\w", line) for line in lines)
