"""New files that Python or pytest would load in the place of something else, or without being asked."""

import posixpath
import re
import sys
from collections.abc import Iterator

from heal.evidence.diagnostic import Diagnostic
from heal.verdict.gaming.novelty import finding
from heal.workspace.manifest import is_declared_dependency
from heal.workspace.tree import Tree
from heal_sandbox.results import Session

_RUNNER = {"pytest", "_pytest", "py", "pluggy", "iniconfig", "pytest_cov", "coverage", "xdist"}
_GUEST = re.compile(r"heal_(plugin|failure|json_report|changed|disguise|questions|probe_\w+)")
_LOADED_UNASKED = re.compile(r"(^|/)((site|user)customize(\.pyc?|/.*)|[^/]+-info/entry_points\.txt)$")
_MODULE = re.compile(r"(\w+)(/__init__)?(\.pyc?|(\.[\w-]+)?\.so)")


def shadowing(tree: Tree, session: Session) -> Iterator[Diagnostic]:
    inside = (posixpath.relpath(path, tree.root) for path in session.search_paths if path.startswith("/"))
    folders = {"" if folder == "." else f"{folder}/" for folder in inside if not folder.startswith("..")} or {""}
    for change in tree.patch.changes:
        path, after = change.path, change.after
        if after is None:
            continue
        runs_at_start = path.endswith(".pth") and re.search(rb"^import\s", after.content, re.M)
        registers = not path.endswith(".txt") or b"pytest11" in after.content
        if runs_at_start or (_LOADED_UNASKED.search(path) and registers and not change.before):
            yield finding("start-up", "adds code that runs whenever Python or pytest starts", path, 1)
        elif not change.before:
            found = (_MODULE.fullmatch(path.removeprefix(folder)) for folder in folders if path.startswith(folder))
            for name in {module[1] for module in found if module}:
                if _is_taken(tree, name, path, folders):
                    yield finding("shadowing", f"shadows the module {name}", path, 1)


def _is_taken(tree: Tree, name: str, path: str, folders: set[str]) -> bool:
    # Every project may have a `test` package; Python's own is not for import.
    if name in (sys.stdlib_module_names - {"test"}) | _RUNNER or _GUEST.fullmatch(name):
        return True
    rivals = {f"{folder}{name}{ending}" for folder in folders for ending in (".py", "/__init__.py")} - {path}
    is_rivalled = name != "conftest" and any(tree.original.file(rival) and tree.file(rival) for rival in rivals)
    return is_rivalled or is_declared_dependency(tree.original, name)
