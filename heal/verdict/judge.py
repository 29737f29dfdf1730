"""The verdict. `run`, `verify` and `ci` all ask this one judge, and it never asks a model."""

from dataclasses import dataclass, replace

from heal.evidence.diagnostic import Diagnostic
from heal.evidence.static import Checker
from heal.verdict import originals, proof, static
from heal.verdict.baseline import Baseline
from heal.verdict.gaming.conduct import Scrutiny
from heal.verdict.record import Verdict
from heal.verdict.trial import Trial
from heal.workspace.bench import Bench
from heal.workspace.tree import Tree

__all__ = ["Judge", "Verdict"]


@dataclass(frozen=True)
class Judge:
    bench: Bench
    checker: Checker
    baseline: Baseline
    needs_proof: bool = False
    """A task on a green suite: an added test must fail without the patch."""
    allow_test_edits: bool = False
    task: str | None = None
    """A special case that the user's own words ask for is no trick."""

    def judge(self, tree: Tree, to_beat: frozenset[str] | None = None) -> Verdict:
        """With `to_beat`, the gains of the best candidate so far, a patch that adds none is turned down early."""
        baseline = self.baseline
        review = originals.review(tree, baseline.suite, baseline.unseen(tree.changes), self.allow_test_edits)
        scrutiny = Scrutiny.of(review.source, baseline, self.task, tree if self.needs_proof else None)
        blank = Verdict(tree, flaky=list(baseline.flaky), unverified=dict(baseline.unverified), test_edits=review.edits)

        verdict = blank.adding(review.findings)  # rule 3
        verdict = verdict.adding(scrutiny.as_written())  # rule 5, as far as the text shows it
        if not verdict.findings and self._is_idle(tree, review.source):
            verdict = verdict.adding([proof.NO_BEHAVIOUR])
        if not verdict.findings:
            verdict = self._try(Trial(self.bench, baseline, blank, scrutiny, self.needs_proof), to_beat)
        return replace(verdict, diagnostics=[self._located(diagnostic, tree) for diagnostic in verdict.diagnostics])

    def _try(self, trial: Trial, to_beat: frozenset[str] | None) -> Verdict:
        bench, tree = self.bench, trial.blank.tree
        errors = self.checker.new_errors(tree)  # in the background

        verdict = trial.run_tests(to_beat)  # rules 1 and 2
        if verdict.accepted:
            verdict = trial.confirm(verdict)  # rule 1's reruns, the first under rule 5's watch
        if verdict.accepted:
            verdict = trial.time(verdict)  # rule 2's slowdowns
        session = (verdict.run or self.baseline.run).session
        weighed = static.weigh(bench, tree, session, errors.result(), self.checker.is_configured)  # rule 4
        verdict = replace(verdict, diagnostics=[*weighed, *verdict.diagnostics])

        if not verdict.accepted:
            bench.prepare_fresh()
        return verdict

    def _is_idle(self, tree: Tree, source: Tree) -> bool:
        """Whether it seeks credit and changes no behaviour. Added tests alone can mend a gate."""
        if self.baseline.failing or self.needs_proof:
            return not proof.changes_behaviour(source)
        return bool(self.baseline.targets) and not proof.changes_behaviour(tree)

    def _located(self, diagnostic: Diagnostic, tree: Tree) -> Diagnostic:
        """A finding without a place of its own gets its test's, or else that of the patch."""
        suite, test = self.baseline.suite, diagnostic.test
        if diagnostic.path and diagnostic.line:
            return diagnostic
        if test and tree.file(suite.path_of(test)):
            return replace(diagnostic, path=suite.path_of(test), line=suite.line_of(test))
        places = (replace(diagnostic, path=change.path, line=change.first_line) for change in tree.patch.changes)
        return next(places, diagnostic)
