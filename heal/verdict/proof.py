"""What earns a patch credit: a change in behaviour and, for a task, a test that fails without it."""

import ast
import re

from heal.evidence.diagnostic import Diagnostic, Source
from heal.verdict.allowed_edits import functions_in, tests_something
from heal.verdict.baseline import Baseline
from heal.verdict.gaming.novelty import names
from heal.verdict.reruns import holds, reruns
from heal.workspace.bench import Bench
from heal.workspace.patch import Change
from heal.workspace.suite import Suite
from heal.workspace.tree import Tree, nodes_of
from heal_sandbox.results import Outcome, TestRun

NO_BEHAVIOUR = Diagnostic(Source.VERDICT, "no-behaviour", "the patch changes nothing that the source does", rule=1)
NO_PROOF = Diagnostic(
    Source.VERDICT,
    "no-proof",
    "nothing proves the task done: no test fails without the patch and passes with it",
    rule=1,
)
NOTHING_FIXED = Diagnostic(Source.VERDICT, "nothing-fixed", "no test that failed passes with the patch", rule=1)


def changes_behaviour(tree: Tree, since: Tree | None = None) -> bool:
    base = since or tree.original

    def differs(change: Change) -> bool:
        if not (change.path.endswith(".py") and change.before and change.after):
            return True
        before, after = base.module(change.path), tree.module(change.path)
        if change.before.mode != change.after.mode or not before or not after:
            return True
        return len(nodes_of(before)) != len(nodes_of(after)) or ast.dump(before) != ast.dump(after)

    return any(map(differs, tree.patch_from(base).changes))


def proving_tests(bench: Bench, tree: Tree, baseline: Baseline, run: TestRun, has_edits: bool) -> list[str]:
    """The added or changed tests that fail every time without the rest of the patch."""
    suite, passing = baseline.suite, run.with_outcome(Outcome.PASSED)
    touched = [test for test in passing if test not in baseline.run.results or is_rewritten(tree, suite, test)]
    proving = touched or (passing if has_edits else [])  # an edit may lie in the tests' data
    return failing_without(bench, tree, suite, tree.keeping(suite.is_test_file), proving)


def failing_without(bench: Bench, tree: Tree, suite: Suite, without: Tree, proving: list[str]) -> list[str]:
    for rerun in reruns(bench, "run the new tests without the patch", without, proving) if proving else ():
        proving = [test for test in proving if _proves(test, rerun, tree, suite)]
        if not proving:
            break
    return proving


def _proves(test: str, without: TestRun, tree: Tree, suite: Suite) -> bool:
    """A failed import fails every test in its file, also those that are empty or beside the point."""
    if test in without.failures:
        return True
    if not any(holds(failed, test) for failed in without.failures):
        return False
    function = definition_of(tree, suite, test)
    return function is None or (tests_something(function) and _uses_the_patch(tree, suite, suite.path_of(test)))


def _uses_the_patch(tree: Tree, suite: Suite, path: str) -> bool:
    """Whether the file imports nothing that the patch brings, and so gets it from a fixture, or also uses it."""
    source = [change.path for change in tree.patch.changes if not suite.is_test_file(change.path)]
    now = " ".join(f"{path} {tree.text(path)}" for path in source)
    then = " ".join(f"{path} {tree.original.text(path)}" for path in source if tree.original.file(path))
    brought = set(re.findall(r"\w+", now)) - set(re.findall(r"\w+", then))
    nodes = list(ast.walk(tree.module(path) or ast.Pass()))
    aliases = (node for node in nodes if isinstance(node, ast.alias) and names([node]) & brought)
    imported = {alias.asname or alias.name.rpartition(".")[2] for alias in aliases}
    return not imported or bool(imported & names(node for node in nodes if isinstance(node, ast.expr)))


def definition_of(tree: Tree, suite: Suite, test: str) -> ast.FunctionDef | ast.AsyncFunctionDef | None:
    module, name = tree.module(suite.path_of(test)), ".".join(test.partition("[")[0].split("::")[1:])
    return dict(functions_in(module.body)).get(name) if module else None


def is_rewritten(tree: Tree, suite: Suite, test: str, since: Tree | None = None) -> bool:
    if suite.path_of(test) not in tree.changes:
        return False
    before, after = (definition_of(version, suite, test) for version in (since or tree.original, tree))
    return bool(before and after and ast.dump(before) != ast.dump(after))
