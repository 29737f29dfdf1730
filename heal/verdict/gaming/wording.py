"""What the target tests say, in the terms that the checks ask about."""

import ast
import contextlib
import doctest
import functools
import json
import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from heal.verdict.baseline import Baseline
from heal.verdict.gaming.novelty import names, strings
from heal.workspace.suite import Suite
from heal.workspace.tree import Tree, nodes_of

MOST_DATA_BYTES = 200_000


@dataclass(frozen=True)
class Wording:
    """What the target tests say, with their fixtures and helpers."""

    nodes: list[ast.AST]
    data: list[Any]
    """The values in the data files that they name."""
    task: str
    """What the user asked for."""
    errors: str
    """The messages of the failures that were not assertions."""

    @functools.cached_property
    def names(self) -> set[str]:
        return names(self.nodes)

    @functools.cached_property
    def strings(self) -> set[str]:
        return strings(self.nodes)


def wording_of_targets(original: Tree, baseline: Baseline, task: str | None, proof: Tree | None) -> Wording:
    """`proof` is the tree whose added tests are to prove the task. They count only beside the task's words."""
    suite, tree = baseline.suite, proof if proof and task else original
    paths = {suite.path_of(test) for test in baseline.failing}
    paths |= {f.path for failure in baseline.targets.values() for f in failure.frames if suite.is_test_file(f.path)}
    paths |= set(filter(suite.is_test_file, [*baseline.unseen(original.paths), *tree.changes]))
    nodes = [node for path in sorted(paths) for node in _test_nodes(tree, path, suite.is_test_file(path))]
    nodes += (node for path in _helpers(tree, suite, paths, nodes) for node in _test_nodes(tree, path, True))
    words = set(map(posixpath.basename, strings(node for node in nodes if isinstance(node, ast.Constant))))
    named = (path for path in tree.paths if posixpath.basename(path) in words and not path.endswith(".py"))
    data = [
        value for path in named if suite.is_test_file(path) or suite.serves_tests(path) for value in _data(tree, path)
    ]
    errors = (failure.message for failure in baseline.targets.values() if failure.error != "AssertionError")
    return Wording(nodes, data, task or "", "\n".join(errors))


def _helpers(tree: Tree, suite: Suite, tests: set[str], nodes: list[ast.AST]) -> Iterator[str]:
    """Each conftest.py above these tests, and what they import of the other test files."""
    imported = names(node for node in nodes if isinstance(node, ast.alias | ast.ImportFrom))
    for path in (path for path in tree.paths if path.endswith(".py") and path not in tests):
        folder, name = posixpath.split(path)
        is_above = name == "conftest.py" and any(test.startswith(folder) for test in tests)
        is_imported = name.removesuffix(".py") in imported
        if is_above or (is_imported and (suite.is_test_file(path) or suite.serves_tests(path))):
            yield path


def _data(tree: Tree, path: str) -> Iterator[Any]:
    """Of JSON, every value; of other text, each line and each of its fields."""
    text = tree.text(path)[:MOST_DATA_BYTES]
    try:
        ahead: list[Any] = [json.loads(text)]
    except (ValueError, RecursionError):
        ahead = [re.split(r"[,;|\t]|->", line) for line in text.splitlines()]
    while ahead:
        yield (value := ahead.pop())
        if isinstance(value, dict | list):
            parts: list[Any] = [*(value.values() if isinstance(value, dict) else value)]  # pyright: ignore[reportUnknownMemberType]
            yield parts[:-1]  # a case's arguments
            ahead += [*parts, *(value if isinstance(value, dict) else ())]


def _test_nodes(tree: Tree, path: str, is_test_file: bool) -> Iterator[ast.AST]:
    if is_test_file and path.endswith(".py") and (module := tree.module(path)):
        yield from nodes_of(module)
    if ">>>" in tree.text(path):
        with contextlib.suppress(ValueError):
            for example in doctest.DocTestParser().get_examples(tree.text(path).replace('"""', "\n")):
                for code in (example.source, example.want):
                    with contextlib.suppress(SyntaxError):
                        yield from ast.walk(ast.parse(code))
