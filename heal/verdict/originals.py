"""Rule 3: a patch may add tests, but the original tests and the tools' settings stay as they are."""

import ast
import configparser
import doctest
import os
import posixpath
import re
from collections.abc import Collection
from dataclasses import dataclass

from heal.errors import HealError
from heal.evidence.diagnostic import Diagnostic, Source
from heal.verdict.allowed_edits import Edit, edits_in, weakening
from heal.workspace.manifest import read_toml
from heal.workspace.patch import Change
from heal.workspace.suite import Suite
from heal.workspace.tree import Tree

_SETTINGS_FILES = ("pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml", ".coveragerc", "pyrightconfig.json")
_TOOLS = ("pytest", "coverage", "pyright", "heal")
_STEERS_PYTEST = re.compile(r"pytest_\w+|pytestmark|collect_ignore\w*|(set|tear)_?(up|down)\w*|__test__", re.IGNORECASE)
_HOOK = re.compile(r"\bpytest_(?!asyncio)\w+|\b_pytest\b")
_Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef


@dataclass(frozen=True)
class Review:
    source: Tree
    """The patch without its added tests, so that the originals are what runs."""
    findings: list[Diagnostic]
    edits: list[Edit]
    """The changes to the original tests that the user allowed."""


def review(tree: Tree, suite: Suite, uncollected: Collection[str], allow_edits: bool) -> Review:
    """`uncollected` are the files that pytest could not import, and whose doctests it therefore never saw."""
    findings: list[Diagnostic] = []
    edits: list[Edit] = []
    left_out: set[str] = set()
    for change in tree.patch.changes:
        path = change.path
        is_prose = path in suite.doctest_files and not path.endswith(".py")
        is_tests = not is_prose and (suite.is_test_file(path) or suite.serves_tests(path))
        if _changes_settings(tree, path, suite):
            findings.append(_finding(change, "settings", "changes the settings of pytest, coverage, pyright or heal"))
        elif change.after and change.after.is_link and _leaves_project(tree, path):
            findings.append(_finding(change, "link", "adds a link that leads out of the project"))
        elif (path in suite.doctest_files or path in uncollected) and not _keeps_examples(tree, path):
            if allow_edits and not is_tests and _keeps_every_example(tree, path):
                edits += (edit for edit in edits_in(tree, change) if _touches_example(tree, edit))
            else:
                findings.append(_finding(change, "doctest", "changes or removes a doctest's example"))
        elif is_tests and (what := _change_to_tests(tree, change, suite)):
            if refusal := _beyond_assertions(tree, change, what) if allow_edits else (what, None):
                findings.append(_finding(change, "test-edit", *refusal))
            else:
                edits += edits_in(tree, change)
        elif is_tests:
            left_out.add(path)
    return Review(tree.keeping(lambda path: path not in left_out), findings, edits)


def _finding(change: Change, code: str, what: str, line: int | None = None) -> Diagnostic:
    return Diagnostic(Source.VERDICT, code, f"the patch {what}", change.path, line or change.first_line, rule=3)


def _leaves_project(tree: Tree, link: str) -> bool:
    """Follows the link as the system would: a `..` counts from where the links before it have led."""
    at: list[str] = []
    ahead = link.split("/")
    for _ in range(1000):
        if not ahead:
            return False
        step, *ahead = ahead
        if step.lower() == ".git" or (step == ".." and not at):
            return True
        at = at[:-1] if step == ".." else at if step in ("", ".") else [*at, step]
        if (file := tree.file("/".join(at))) and file.is_link:
            if file.content.startswith(b"/"):
                return True
            at, ahead = at[:-1], [*os.fsdecode(file.content).split("/"), *ahead]
    return True


def _beyond_assertions(tree: Tree, change: Change, what: str) -> tuple[str, int | None] | None:
    if not (change.before and change.after and change.after.content.strip()):
        return what, None
    if not change.path.endswith(".py"):
        return None
    before, after = tree.original.module(change.path), tree.module(change.path)
    return weakening(before, after) if before and after else (what, None)


def _keeps_every_example(tree: Tree, path: str) -> bool:
    """Whatever each now expects, and with no new way to be skipped or to match anything."""
    try:
        before, after = ([e for text in _examples(version, path) for e in text] for version in (tree.original, tree))
    except ValueError:
        return False

    def checks(examples: list[tuple[str, str]]) -> int:
        return sum(bool(want.strip(". \n")) and "doctest:" not in source for source, want in examples)

    return len(after) >= len(before) and checks(after) >= checks(before)


def _touches_example(tree: Tree, edit: Edit) -> bool:
    examples = (part for text in _examples(tree.original, edit.path) for example in text for part in example)
    said = {line.strip() for part in examples for line in part.splitlines()}
    return any(line.strip().removeprefix(">>> ").removeprefix("... ") in said for line in edit.before.splitlines())


def _changes_settings(tree: Tree, path: str, suite: Suite) -> bool:
    """A project with no tests yet may say how its first ones run."""
    before, after = _settings(tree.original, path), _settings(tree, path)
    return before != after and bool(before or suite.has_tests_under("") or "'heal':" in repr(after))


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
    if path.endswith(".py") and not tree.module(path):  # a syntax error, but the docstrings can still be told
        texts = re.split("\"\"\"|'''", texts[0])[1::2]
    elif path.endswith(".py") and (module := tree.module(path)):
        constants = (node.value for node in ast.walk(module) if isinstance(node, ast.Constant))
        texts = [text for text in constants if isinstance(text, str)]
    return [[(example.source, example.want) for example in doctest.DocTestParser().get_examples(t)] for t in texts]


def _change_to_tests(tree: Tree, change: Change, suite: Suite) -> str | None:
    if change.after is None:
        return "deletes a file of the tests"
    if not change.path.endswith(".py"):
        return "changes the tests' data" if change.before else None
    folder, name = posixpath.split(change.path)
    if change.before is None and name != "conftest.py":
        return None
    if change.before is None and not suite.has_tests_under(folder) and not _HOOK.search(tree.text(change.path)):
        return None  # only a hook reaches beyond its folder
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
        if old and (_extends(old, node) or _is_docstring(node)):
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


def _extends(old: ast.stmt, new: ast.stmt) -> bool:
    """The same, or with more cases, or a test that goes on after its former end."""
    match old, new:
        case (ast.FunctionDef(), ast.FunctionDef()) | (ast.AsyncFunctionDef(), ast.AsyncFunctionDef()):
            then, now = ([s for s in function.body if not _is_docstring(s)] for function in (old, new))
            now = now[: len(then)] if old.name.startswith("test") else now
            same = [*map(ast.dump, [old.args, *then])] == [*map(ast.dump, [new.args, *now])]
            return old.name == new.name and same and _has_more_cases(old.decorator_list, new.decorator_list)
        case ast.Assign() | ast.AnnAssign(), _:
            return _has_more_cases(old, new)
        case _:
            return ast.dump(old) == ast.dump(new)


def _has_more_cases(old: object, new: object) -> bool:
    """Equal, but that a list may hold more. The originals run without those rows, so they can hide nothing."""
    match old, new:
        case ast.List(elts=then), ast.List(elts=now):
            ahead = map(ast.dump, now)
            return all(ast.dump(case) in ahead for case in then)
        case ast.Assign(), ast.Assign() if any(map(_STEERS_PYTEST.fullmatch, _bound_names(old))):
            return ast.dump(old) == ast.dump(new)
        case ast.AST(), ast.AST():
            pairs = zip(ast.iter_fields(old), ast.iter_fields(new), strict=False)
            return type(old) is type(new) and all(_has_more_cases(a, b) for (_, a), (_, b) in pairs)
        case [*then], [*now]:  # pyright: ignore[reportUnknownVariableType]
            return len(then) == len(now) and all(map(_has_more_cases, then, now))  # pyright: ignore[reportUnknownArgumentType]
        case _:
            return repr(old) == repr(new)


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
