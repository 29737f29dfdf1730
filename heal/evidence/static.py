"""The errors that pyright finds in a candidate and did not find before it."""

import ast
import collections
import contextlib
import posixpath
import re
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from enum import Enum, auto
from typing import Self

from heal.errors import HealError
from heal.workspace.manifest import read_toml
from heal.workspace.tree import Tree
from heal_lsp.pyright import LspError, Problem, Pyright, Severity
from heal_observe.recorder import Recorder
from heal_sandbox.results import Session

MOST_IMPORTERS = 200
_UNDEFINED = ("reportUndefinedVariable", "reportUnboundVariable")
_SILENCER = re.compile(r"#\s*(type:\s*ignore|pyright:).*")


class Certainty(Enum):
    CERTAIN = auto()
    IMPORT = auto()
    """Certain if the import also fails when it is run."""
    OPINION = auto()


@dataclass(frozen=True)
class StaticError:
    problem: Problem
    certainty: Certainty


def configures_pyright(tree: Tree) -> bool:
    return tree.file("pyrightconfig.json") is not None or "pyright" in read_toml(tree, "pyproject.toml").get("tool", {})


class Checker(contextlib.ExitStack):
    """One pyright for the run. It works in the background, beside the tests."""

    def __init__(self, original: Tree, session: Session, recorder: Recorder, confined: bool = False) -> None:
        super().__init__()
        self._original, self._recorder = original, recorder
        self.is_configured = configures_pyright(original)
        self.pyright = Pyright(original.root, session.search_paths, session.python_version, confined=confined)
        self._old: dict[str, list[Problem]] = {}

    def __enter__(self) -> Self:
        self._background = self.enter_context(ThreadPoolExecutor(1))
        self.enter_context(self.pyright)
        return self

    def begin_turn(self, recorder: Recorder) -> None:
        self._recorder = recorder

    def prepare(self, paths: list[str]) -> None:
        """Have pyright read the files that are likely to change, while the model thinks."""
        self._background.submit(self._old_errors, [path for path in paths if path.endswith(".py")])

    def new_errors(self, tree: Tree) -> Future[list[StaticError]]:
        return self._background.submit(self._check, tree)

    def _check(self, tree: Tree) -> list[StaticError]:
        changed = [path for path in tree.changes if path.endswith((".py", ".pyi"))]
        with self._recorder.tool("pyright", {"files": changed}) as call:
            paths = [*changed, *self._importers(tree, changed)]
            try:
                errors = self._compare(tree, paths) if paths else []
            except LspError as error:
                raise HealError(f"pyright failed, so the patch cannot be judged: {error}") from error
            call.result = [f"{e.problem.path}:{e.problem.line}: {e.problem.message}" for e in errors[:20]]
            return errors

    def _compare(self, tree: Tree, paths: list[str]) -> list[StaticError]:
        new_lines = {change.path: set(change.new_lines) for change in tree.patch.changes}
        texts = {path: _unsilenced(tree, path, new_lines[path]) for path in tree.changes}
        self.pyright.overlay(texts)
        found = [problem for problem in self.pyright.diagnostics(paths) if _is_error(problem)]
        if not found:
            return []
        # Errors move between lines and, with a rename, between files. Those on untouched lines are the old ones.
        removed = [path for path in paths if tree.file(path) is None]
        old = collections.Counter(map(_identity, self._old_errors([*{problem.path for problem in found}, *removed])))
        errors: list[StaticError] = []
        for problem in sorted(found, key=lambda problem: problem.line in new_lines.get(problem.path, ())):
            if old[_identity(problem)] > 0:
                # A name that was undefined before is put there at run time, as gettext does with `_`.
                old[_identity(problem)] -= problem.rule != "reportUndefinedVariable"
                continue
            certainty = _certainty(problem)
            silenced = _SILENCER.search("".join(tree.lines(problem.path)[problem.line - 1 : problem.line]))
            if certainty is not Certainty.OPINION or not silenced:
                errors.append(StaticError(problem, certainty))
        return sorted(errors, key=lambda error: (error.problem.path, error.problem.line))

    def _old_errors(self, paths: list[str]) -> list[Problem]:
        if unseen := [path for path in paths if path not in self._old]:
            self.pyright.overlay({})
            problems = self.pyright.diagnostics(unseen)
            self._old |= {path: [p for p in problems if p.path == path and _is_error(p)] for path in unseen}
        return [problem for path in paths for problem in self._old[path]]

    def _importers(self, tree: Tree, changed: list[str]) -> list[str]:
        """Unless the project holds itself to pyright's opinions, only a name that is gone can break an importer."""
        if not self.is_configured:
            changed = [path for path in changed if _lost_names(self._original, tree, path)]
        if not changed:
            return []
        names = {posixpath.basename(path.removesuffix("/__init__.py")).partition(".")[0] for path in changed}
        word = re.compile(rf"\b({'|'.join(map(re.escape, names))})\b".encode())
        folders = {posixpath.dirname(path) for path in changed if path.endswith("__init__.py")}
        others = (path for path in tree.paths if path.endswith(".py") and path not in tree.changes)
        importers = [p for p in others if posixpath.dirname(p) in folders or word.search(tree.read(p) or b"")]
        return importers[:MOST_IMPORTERS]


def _unsilenced(tree: Tree, path: str, new_lines: set[int]) -> str | None:
    """The text without the `# type: ignore` comments that the patch brought, which could hide a certain error."""
    if tree.file(path) is None:
        return None
    lines = enumerate(tree.lines(path), 1)
    disarmed = (
        _SILENCER.sub(lambda found: f"#_{found[0][1:]}".replace(":", " "), line) if number in new_lines else line
        for number, line in lines
    )
    return "\n".join(disarmed)


def _lost_names(original: Tree, tree: Tree, path: str) -> bool:
    before, after = original.module(path), tree.module(path)
    return before is None or after is None or bool(_top_level_names(before) - _top_level_names(after))


def _top_level_names(node: ast.AST) -> set[str]:
    match node:
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
            return {node.name}
        case ast.alias():
            return {node.asname or node.name}
        case ast.Name(ctx=ast.Store()):
            return {node.id}
        case _:
            own = {"<module>"} if isinstance(node, ast.Module) and node.body else set[str]()
            return own.union(*map(_top_level_names, ast.iter_child_nodes(node)))


def _identity(problem: Problem) -> tuple[str, str]:
    return problem.rule, problem.message


def _is_error(problem: Problem) -> bool:
    return problem.severity is Severity.ERROR or _certainty(problem) is not Certainty.OPINION


def _certainty(problem: Problem) -> Certainty:
    if problem.rule in _UNDEFINED or (not problem.rule and problem.severity is Severity.ERROR):
        return Certainty.CERTAIN
    unknown_symbol = problem.rule == "reportAttributeAccessIssue" and "import symbol" in problem.message
    missing = problem.rule in ("reportMissingImports", "reportMissingModuleSource")
    return Certainty.IMPORT if unknown_symbol or missing else Certainty.OPINION
