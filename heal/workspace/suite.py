"""Tells the project's tests, with their helpers and data, from its source."""

import fnmatch
import posixpath
from pathlib import Path, PurePosixPath

from heal_sandbox.results import TestRun

_ALWAYS_TESTS = {"tests", "testdata", "test_data", "__snapshots__"}
# Packages ship source in folders such as django/test and numpy/testing, so these count only with tests in them.
_TESTS_IF_HOLDING_ANY = {"test", "testing", "spec", "specs", "checks", "t", "e2e", "unittests", "testsuite"}


class Suite:
    def __init__(self, run: TestRun, root: Path) -> None:
        self._patterns = [p if "/" not in p else f"*/{p}" for p in run.session.test_file_patterns]
        self._rootdir = posixpath.relpath(run.session.folder or root, root)
        self.doctest_files = frozenset(run.doctest_files)
        # A module that is collected only for its doctests is source.
        self._collected = {path for path in run.files if not (path.endswith(".py") and path in run.doctest_files)}
        self._folders = {str(folder) for path in self._collected for folder in PurePosixPath(path).parents}

    def is_test_module(self, path: str) -> bool:
        """Also one that is new, or could not be collected."""
        name = posixpath.basename(path)
        matches = any(fnmatch.fnmatch(f"/{path}" if "/" in p else name, p) for p in self._patterns)
        return path in self._collected or (matches and self._patterns != ["*.py"] and name.endswith(".py"))

    def is_test_file(self, path: str) -> bool:
        """A test module, a conftest.py, or anything in a folder of tests."""
        if self.is_test_module(path) or posixpath.basename(path) == "conftest.py":
            return True
        return any(
            folder.name in _ALWAYS_TESTS or (folder.name in _TESTS_IF_HOLDING_ANY and str(folder) in self._folders)
            for folder in PurePosixPath(path).parents
        )

    def path_of(self, test: str) -> str:
        """The file of a test, from the project's root. Ids count from pytest's rootdir."""
        return posixpath.normpath(posixpath.join(self._rootdir, test.partition("::")[0]))
