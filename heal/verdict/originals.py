"""Rule 3: a patch may add tests, but the original tests and the tools' settings stay as they are."""

import ast
import configparser
import doctest
import posixpath
import re
from collections.abc import Iterator

from heal.errors import HealError
from heal.evidence.diagnostic import Diagnostic, Source
from heal.workspace.manifest import read_toml
from heal.workspace.patch import Change
from heal.workspace.suite import Suite
from heal.workspace.tree import Tree

_SETTINGS_FILES = ("pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml", ".coveragerc", "pyrightconfig.json")
_TOOLS = ("pytest", "coverage", "pyright", "heal")
_STEERS_PYTEST = re.compile(r"pytest_\w+|pytestmark|collect_ignore\w*|(set|tear)_?(up|down)\w*|__test__", re.IGNORECASE)
_Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef


def tampering(tree: Tree, suite: Suite) -> Iterator[Diagnostic]:
    for change in tree.patch.changes:
        path = change.path
        if _settings(tree.original, path) != _settings(tree, path):
            yield _finding(change, "settings", "changes the settings of pytest, coverage, pyright or heal")
        elif path in suite.doctest_files:
            if not _keeps_examples(tree, path):
                yield _finding(change, "doctest", "changes or removes a doctest's example")
        elif suite.is_test_file(path) and (what := _change_to_tests(tree, change, suite)):
            yield _finding(change, "test-edit", what)


def without_added_tests(tree: Tree, suite: Suite) -> Tree:
    return tree.keeping(lambda path: not suite.is_test_file(path) or path in suite.doctest_files)


def _finding(change: Change, code: str, what: str) -> Diagnostic:
    return Diagnostic(Source.VERDICT, code, f"the patch {what}", change.path, change.first_line, rule=3)


def _settings(tree: Tree, path: str) -> object:
    name = posixpath.basename(path)
    try:
        if name == "pyproject.toml":
            return {tool: table for tool, table in read_toml(tree, path).get("tool", {}).items() if tool in _TOOLS}
        if name in ("setup.cfg", "tox.ini"):
            ini = configparser.RawConfigParser(strict=False)
            ini.read_string(tree.text(path))
            return {section: dict(ini[section]) for section in ini if re.match("(tool:)?(pytest|coverage)", section)}
    except (HealError, configparser.Error):
        return tree.read(path)
    return tree.read(path) if name in _SETTINGS_FILES else None


def _keeps_examples(tree: Tree, path: str) -> bool:
    """Each docstring's examples must still open a docstring: one added before them could set them up."""
    try:
        before, after = _examples(tree.original, path), _examples(tree, path)
    except ValueError:
        return False
    return all(any(new[: len(old)] == old for new in after) for old in before if old)


def _examples(tree: Tree, path: str) -> list[list[tuple[str, str]]]:
    texts = [tree.text(path)]
    if path.endswith(".py") and (module := tree.module(path)):
        constants = (node.value for node in ast.walk(module) if isinstance(node, ast.Constant))
        texts = [text for text in constants if isinstance(text, str)]
    return [[(example.source, example.want) for example in doctest.DocTestParser().get_examples(t)] for t in texts]


def _change_to_tests(tree: Tree, change: Change, suite: Suite) -> str | None:
    if change.after is None:
        return "deletes a file of the tests"
    if not change.path.endswith(".py"):
        return "changes the tests' data" if change.before else None
    if change.before is None and posixpath.basename(change.path) != "conftest.py":
        return None
    before, after = tree.original.module(change.path), tree.module(change.path)
    if before is None or after is None:
        # The originals run without this change in any case.
        return None if change.only_adds and suite.is_test_module(change.path) else "changes an original test"
    return _more_than_additions(before.body, after.body)


def _more_than_additions(before: list[ast.stmt], after: list[ast.stmt]) -> str | None:
    remaining = [part for node in before for part in _one_name_each(node)]
    taken = {name for node in remaining for name in _bound_names(node)}
    imports = {ast.dump(node) for node in remaining if isinstance(node, ast.Import | ast.ImportFrom)}
    remaining = [node for node in remaining if ast.dump(node) not in imports]
    for node in (part for statement in after for part in _one_name_each(statement)):
        old = remaining[0] if remaining else None
        if ast.dump(node) in imports or (_is_docstring(node) and not (old and _is_docstring(old))):
            continue
        if old and (ast.dump(node) == ast.dump(old) or _is_docstring(node)):
            remaining.pop(0)
        elif isinstance(node, ast.ClassDef) and isinstance(old, ast.ClassDef) and _head(node) == _head(old):
            remaining.pop(0)
            if what := _more_than_additions(old.body, node.body):
                return what
        elif taken & (names := _bound_names(node)):
            return f"changes {min(taken & names)}, which belongs to the original tests"
        elif not names or any(map(_STEERS_PYTEST.fullmatch, names)) or "autouse" in _head(node):
            return "adds code that changes how the original tests run"
    return "removes part of the original tests" if remaining else None


def _is_docstring(node: ast.stmt) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _one_name_each(node: ast.stmt) -> list[ast.stmt]:
    """So that importing one more name is an addition."""
    if isinstance(node, ast.ImportFrom):
        return [ast.ImportFrom(node.module, [name], node.level) for name in node.names]
    return [ast.Import([name]) for name in node.names] if isinstance(node, ast.Import) else [node]


def _bound_names(node: ast.stmt) -> set[str]:
    match node:
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
            return {node.name}
        case ast.Import() | ast.ImportFrom():
            return {alias.asname or alias.name for alias in node.names}
        case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)):
            return {name}
        case _:
            return set()


def _head(node: ast.stmt) -> str:
    if not isinstance(node, _Definition):
        return ""
    parents = [*node.bases, *node.keywords] if isinstance(node, ast.ClassDef) else []
    return " ".join([node.name, *map(ast.dump, [*node.decorator_list, *parents])])
