"""Tells the project's tests, with their helpers and data, from its source."""

import ast
import fnmatch
import posixpath
import re
from pathlib import PurePosixPath

from heal.workspace.tree import Tree
from heal_sandbox.results import TestRun

_ALWAYS_TESTS = {"tests", "testdata", "test_data", "__snapshots__"}
# Packages ship source in folders such as django/test and numpy/testing, so these count only with tests in them.
_TESTS_IF_HOLDING_ANY = {"test", "testing", "spec", "specs", "checks", "t", "e2e", "unittests", "testsuite"}
_FOR_TESTS = re.compile(
    r"(?<![a-z])(test(ing|s|utils?|helpers?|cases?|data)?|fixtures?|expected|golden|snapshots?|cases)(?![a-z])"
)
_CHECKS = re.compile(r"_*(assert|check|expect|verify)")
_DEFINES_TESTS = re.compile(rb"^\s*(async )?def test|^class Test|TestCase|\bpytest\b", re.M)
_PROJECT_FILES = re.compile(
    r"(?i)(pyproject|setup|readme|change|history|licen[cs]e|manifest|requirements|version|.*\.lock$)"
)


class Suite:
    def __init__(self, run: TestRun, tree: Tree) -> None:
        self._tree = tree.original
        self._patterns = [p if "/" not in p else f"*/{p}" for p in run.session.test_file_patterns]
        self._rootdir = posixpath.relpath(run.session.folder or tree.root, tree.root)
        self.doctest_files = frozenset(run.doctest_files)
        # A module that is collected only for its doctests is source.
        self._collected = {path for path in run.files if not (path.endswith(".py") and path in run.doctest_files)}
        self.folders = {posixpath.dirname(path) for path in self._collected}
        self._subjects = {re.sub(r"^test_|_test(?=\.py$)", "", posixpath.basename(path)) for path in self._collected}
        self._holders = {holder for path in self._collected for holder in _nearest_test_folder(path)}

    def is_test_module(self, path: str) -> bool:
        """Also one that is new, or could not be collected."""
        if path in self._collected:
            return True
        name = posixpath.basename(path)
        matches = any(fnmatch.fnmatch(f"/{path}" if "/" in p else name, p) for p in self._patterns)
        if not matches or self._patterns == ["*.py"] or not name.endswith(".py"):
            return False
        content = self._tree.read(path)
        return not content or bool(_DEFINES_TESTS.search(content))  # ab_test.py may be source

    def has_tests_under(self, folder: str) -> bool:
        """Before the patch."""
        within = (path for path in self._tree.paths if not folder or path.startswith(f"{folder}/"))
        return any(path in self.doctest_files or self.is_test_module(path) for path in within)

    def is_test_file(self, path: str) -> bool:
        """A test module, a conftest.py, or anything in a folder of tests."""
        if self.is_test_module(path) or posixpath.basename(path) == "conftest.py":
            return True
        folders = PurePosixPath(path).parents
        # checks/rules.py is source if checks/test_rules.py tests it.
        is_tested = posixpath.basename(path) in self._subjects
        return any(f.name in _ALWAYS_TESTS or (str(f) in self._holders and not is_tested) for f in folders)

    def serves_tests(self, path: str) -> bool:
        """A helper or data file that lies among the source, but that only the tests use. Dear: ask about few."""
        name = posixpath.basename(path)
        if not self._tree.file(path) or name in self._subjects or _PROJECT_FILES.match(name):
            return False
        stem, folder = name.partition(".")[0], posixpath.dirname(path)
        if name.endswith(".py"):
            if not (_FOR_TESTS.search(stem) or _offers_checks(self._tree.module(path))):
                return False
            tests, source = self._users(rf"^\s*(from|import) .*\b{re.escape(stem)}\b", path)
            return bool(tests) and not source and self._is_beside_tests(path)
        is_named_so = bool(_FOR_TESTS.search(path))
        words = [name, posixpath.basename(folder)] if folder else [name]
        words += [f"*{posixpath.splitext(name)[1]}"] * is_named_so
        tests, source = self._users(rf"[\"'/]({'|'.join(map(re.escape, words))})[\"'/]", path)
        return bool(tests) and not source and (is_named_so or folder in self.folders)

    def _is_beside_tests(self, path: str) -> bool:
        """A package's own testing.py is something that it ships."""
        folder = posixpath.dirname(path)
        return folder in self.folders or not self._tree.file(posixpath.join(folder, "__init__.py"))

    def _users(self, mention: str, path: str) -> tuple[list[str], list[str]]:
        """The Python files that mention another: of the tests, and of the source."""
        pattern, tree = re.compile(mention.encode(errors="replace"), re.M), self._tree
        users = [p for p in tree.paths if p.endswith(".py") and p != path and pattern.search(tree.read(p) or b"")]
        return [p for p in users if self.is_test_file(p)], [p for p in users if not self.is_test_file(p)]

    def path_of(self, test: str) -> str:
        """The file of a test, from the project's root. Ids count from pytest's rootdir."""
        return posixpath.normpath(posixpath.join(self._rootdir, test.partition("::")[0]))

    def line_of(self, test: str) -> int:
        name = test.partition("[")[0].rpartition("::")[2].rpartition(".")[2]
        definition = re.compile(rf"\s*(async def|def|class) {re.escape(name)}\b")
        return next((n for n, line in enumerate(self._tree.lines(self.path_of(test)), 1) if definition.match(line)), 1)


def _nearest_test_folder(path: str) -> list[str]:
    named = [f for f in PurePosixPath(path).parents if f.name in _ALWAYS_TESTS | _TESTS_IF_HOLDING_ANY]
    return [str(folder) for folder in named[:1]]


def _offers_checks(module: ast.Module | None) -> bool:
    """Whether it defines fixtures, or assertions for tests to call."""
    for node in ast.walk(module or ast.Pass()):
        if isinstance(node, ast.FunctionDef):
            text = ast.unparse(node)
            if "@pytest.fixture" in text or (_CHECKS.match(node.name) and re.search(r"\n.*\b[aA]ssert", text)):
                return True
    return False
