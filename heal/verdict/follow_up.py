"""The verdict on a follow-up. The session's whole patch must pass the usual one, and what is new needs its own proof.

the follow-up changes    its proof is a test, new in this turn, that fails
the source               with the earlier patch alone
only tests               without the session's patch; and the user must have asked for tests
"""

import ast
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from heal.evidence.diagnostic import Diagnostic, Source
from heal.verdict import outcomes, proof
from heal.verdict.confirmation import confirm
from heal.verdict.gaming.conduct import Scrutiny
from heal.verdict.judge import Judge, Verdict
from heal.verdict.request import asks_only_for_tests
from heal.verdict.reruns import SEEDS
from heal.workspace.tree import Tree
from heal_sandbox.results import Outcome, TestRun
from heal_sandbox.runner import Job

NO_NEW_PROOF = Diagnostic(
    Source.VERDICT,
    "no-proof",
    "nothing proves the follow-up done: no new test fails without this change and passes with it",
    rule=1,
)
ONLY_TESTS = Diagnostic(
    Source.VERDICT, "no-proof", "the follow-up asks for more than tests, and the source does nothing new", rule=1
)


@dataclass(frozen=True, kw_only=True)
class FollowUpJudge(Judge):
    earlier: Tree
    """With the patch that earlier turns proved."""
    earlier_run: TestRun
    request: Callable[[], Sequence[str]]
    """All that the user has said about this follow-up, which may grow while it is worked on."""

    @property
    def start(self) -> Verdict:
        """The verdict on doing nothing more."""
        baseline, run = self.baseline, self.earlier_run
        excused = {*baseline.flaky, *baseline.unverified}
        failures = {test: failure for test, failure in run.failures.items() if test not in excused}
        gains = frozenset(run.with_outcome(Outcome.PASSED)).difference(baseline.run.with_outcome(Outcome.PASSED))
        return replace(Verdict.of_baseline(self.earlier, baseline), diagnostics=[], failures=failures, gains=gains)

    def judge(self, tree: Tree, to_beat: frozenset[str] | None = None) -> Verdict:
        baseline, words = self.baseline, "\n".join([self.task or "", *self.request()])
        whole = Judge(self.bench, self.checker, baseline, not baseline.targets, self.allow_test_edits, words)
        verdict = whole.judge(tree, to_beat)
        if not (verdict.accepted and verdict.run):
            return verdict
        proving, findings = self._proof(tree, verdict.run)
        findings = findings or self._lost(tree, verdict.run, proving) or self._tricks(tree, proving, words)
        if findings:
            refused = replace(verdict, fixed=[], gains=frozenset())
            return refused.adding(self._located(finding, tree) for finding in findings)
        return replace(verdict, fixed=list(dict.fromkeys([*verdict.fixed, *proving])), proving=proving)

    def changes_source(self, tree: Tree) -> bool:
        return proof.changes_behaviour(self._source(tree), self._source(self.earlier))

    def _proof(self, tree: Tree, run: TestRun) -> tuple[list[str], list[Diagnostic]]:
        suite, passing = self.baseline.suite, run.with_outcome(Outcome.PASSED)
        added = [test for test in passing if test not in self.earlier_run.results]
        tests = tree.keeping(suite.is_test_file)
        if self.changes_source(tree):
            rewritten = [test for test in passing if proof.is_rewritten(tree, suite, test, self.earlier)]
            without = self._source(self.earlier).with_files(tests.changes)
            proving = proof.failing_without(self.bench, tree, suite, without, [*added, *rewritten])
        elif asks_only_for_tests("\n".join(self.request()), tree):
            # An earlier test, touched up or copied, would fail without the session's patch too.
            said = {self._body(self.earlier, test) for test in self.earlier_run.results if self._is_patched(test, tree)}
            novel = [test for test in added if "[" in test or self._body(tree, test) not in said - {None}]
            proving = proof.failing_without(self.bench, tree, suite, tests, novel)
        else:
            return [], [ONLY_TESTS]
        return proving, [] if proving else [NO_NEW_PROOF]

    def _lost(self, tree: Tree, run: TestRun, proving: list[str]) -> list[Diagnostic]:
        """The earlier turns' tests must pass as they were written, unless this turn's proof takes their place."""
        own = [test for test in self.start.gains if test not in {*proving, *self.baseline.targets}]
        tests = self.earlier.keeping(self.baseline.suite.is_test_file).changes
        runs = [run]
        if own and any(tree.file(path) != file for path, file in tests.items()):
            runs.append(self.bench.run("the earlier turns' tests", tree.with_files(tests), Job(sorted(own))))
        lost = {test: each for each in runs for test in sorted(own) if each.outcome(test) is not Outcome.PASSED}
        return [outcomes.not_passing(test, each, self.baseline, rule=2) for test, each in lost.items()]

    def _tricks(self, tree: Tree, proving: list[str], words: str) -> list[Diagnostic]:
        scrutiny = Scrutiny.of(self._source(tree), self.baseline, words, tree)
        if findings := list(scrutiny.as_written()):
            return findings
        confirmation = confirm(self.bench, tree, proving, scrutiny, SEEDS)
        if doubted := confirmation.doubted:
            failed = (test for test in proving if doubted.outcome(test) is not Outcome.PASSED)
            return [outcomes.not_passing(test, doubted, self.baseline, rule=1) for test in failed]
        return confirmation.findings

    def _source(self, tree: Tree) -> Tree:
        return tree.keeping(lambda path: not self.baseline.suite.is_test_file(path))

    def _is_patched(self, test: str, tree: Tree) -> bool:
        return test in self.baseline.targets or self.baseline.suite.path_of(test) in tree.changes

    def _body(self, tree: Tree, test: str) -> str | None:
        function = proof.definition_of(tree, self.baseline.suite, test)
        return function and ast.unparse(ast.Module(function.body, []))
