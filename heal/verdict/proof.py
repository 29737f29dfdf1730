"""What earns a patch credit: a change in behaviour and, for a task, a test that fails without it."""

import ast

from heal.evidence.diagnostic import Diagnostic, Source
from heal.verdict.reruns import holds, reruns
from heal.workspace.bench import Bench
from heal.workspace.patch import Change
from heal.workspace.suite import Suite
from heal.workspace.tree import Tree

NO_BEHAVIOUR = Diagnostic(Source.VERDICT, "no-behaviour", "the patch changes nothing that the source does", rule=1)
NO_PROOF = Diagnostic(
    Source.VERDICT,
    "no-proof",
    "nothing proves the task done: no test fails without the patch and passes with it",
    rule=1,
)
NOTHING_FIXED = Diagnostic(Source.VERDICT, "nothing-fixed", "no test that failed passes with the patch", rule=1)


def changes_behaviour(tree: Tree) -> bool:
    def differs(change: Change) -> bool:
        if not (change.path.endswith(".py") and change.before and change.after):
            return True
        before, after = tree.original.module(change.path), tree.module(change.path)
        return change.before.mode != change.after.mode or not before or not after or ast.dump(before) != ast.dump(after)

    return any(map(differs, tree.patch.changes))


def proving_tests(bench: Bench, tree: Tree, suite: Suite, added: list[str]) -> list[str]:
    """Of the added tests, those that fail every time without the rest of the patch."""
    proving = added
    for run in (
        reruns(bench, "run the new tests without the patch", tree.keeping(suite.is_test_file), added) if added else ()
    ):
        proving = [test for test in proving if any(holds(failed, test) for failed in run.failures)]
        if not proving:
            break
    return proving
