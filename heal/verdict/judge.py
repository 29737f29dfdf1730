"""The verdict. `run`, `verify` and `ci` all ask this one judge, and it never asks a model."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Self

from heal.evidence.diagnostic import Diagnostic, Source, from_failure
from heal.evidence.static import Checker
from heal.verdict import flakes, originals, outcomes, proof, static
from heal.verdict.allowed_edits import Edit
from heal.verdict.baseline import GATES, Baseline, gate_failure, why_unverifiable
from heal.verdict.confirmation import confirm
from heal.verdict.gaming.conduct import Scrutiny
from heal.verdict.reach import Reach, reach_of
from heal.verdict.reruns import selection
from heal.verdict.slowdown import slowdowns
from heal.workspace.bench import Bench
from heal.workspace.tree import Tree
from heal_sandbox.results import Failure, Outcome, TestRun
from heal_sandbox.runner import Job


@dataclass
class Verdict:
    tree: Tree
    diagnostics: list[Diagnostic] = field(default_factory=list[Diagnostic])
    fixed: list[str] = field(default_factory=list[str])
    """What failed without the patch and passes with it."""
    gains: frozenset[str] = frozenset()
    """Those, and whatever else is a step forward: files that can be collected again, added tests that pass."""
    failures: dict[str, Failure] = field(default_factory=dict[str, Failure])
    """What fails with the patch and should not."""
    flaky: list[str] = field(default_factory=list[str])
    unverified: dict[str, str] = field(default_factory=dict[str, str])
    run: TestRun | None = None
    """The whole suite, if the patch got that far."""
    reach: dict[str, Reach] = field(default_factory=dict[str, Reach])
    """Which changed lines the fixed tests ran; where none was fixed, the suite."""
    test_edits: list[Edit] = field(default_factory=list[Edit])

    @classmethod
    def of_baseline(cls, tree: Tree, baseline: Baseline) -> Self:
        """The verdict on doing nothing."""
        findings = [from_failure(test, failure, 1) for test, failure in baseline.targets.items()]
        return cls(
            tree,
            findings,
            failures=dict(baseline.targets),
            flaky=list(baseline.flaky),
            unverified=dict(baseline.unverified),
        )

    @property
    def findings(self) -> list[Diagnostic]:
        return [diagnostic for diagnostic in self.diagnostics if diagnostic.rule]

    @property
    def accepted(self) -> bool:
        return self.run is not None and not self.findings

    @property
    def does_no_harm(self) -> bool:
        """It may be unfinished, but it broke nothing."""
        unfinished = (Source.PYTEST, Source.VERDICT)
        return self.run is not None and all(d.rule == 1 and d.source in unfinished for d in self.findings)


@dataclass(frozen=True)
class Judge:
    bench: Bench
    checker: Checker
    baseline: Baseline
    needs_proof: bool = False
    """A task on a green suite: an added test must fail without the patch."""
    allow_test_edits: bool = False

    def judge(self, tree: Tree, to_beat: frozenset[str] | None = None) -> Verdict:
        """With `to_beat`, the gains of the best candidate so far, a patch that adds none is turned down early."""
        baseline = self.baseline
        suite = baseline.suite
        uncollected = [suite.path_of(test) for test in self._targets if baseline.run.results[test].uncollected]
        review = originals.review(tree, suite, uncollected, self.allow_test_edits)
        source, scrutiny = review.source, Scrutiny.of(review.source, baseline)
        verdict = Verdict(tree, flaky=list(baseline.flaky), unverified=dict(baseline.unverified))
        verdict.test_edits, verdict.diagnostics = review.edits, [*review.findings, *scrutiny.as_written()]
        if (self._targets or self.needs_proof) and not verdict.findings and not proof.changes_behaviour(source):
            verdict.diagnostics.append(proof.NO_BEHAVIOUR)
        if not verdict.findings:
            self._try(verdict, scrutiny, to_beat)
        verdict.diagnostics = [self._located(diagnostic, tree) for diagnostic in verdict.diagnostics]
        return verdict

    def _try(self, verdict: Verdict, scrutiny: Scrutiny, to_beat: frozenset[str] | None) -> None:
        baseline, tree, source = self.baseline, verdict.tree, scrutiny.source
        errors = self.checker.new_errors(tree)
        untouched = self.bench.untouched
        if to_beat is None or self._is_promising(verdict, source, to_beat):
            if not untouched and not verdict.findings:
                self.bench.take_fresh()
            self._run_suite(verdict, scrutiny)
        if verdict.accepted:
            self._confirm(verdict, scrutiny)
        if verdict.accepted and verdict.run:
            verdict.diagnostics += slowdowns(self.bench, tree, baseline, verdict.run)
        session = (verdict.run or baseline.run).session
        verdict.diagnostics[:0] = static.weigh(self.bench, tree, session, errors.result(), self.checker.is_configured)
        if not verdict.accepted:
            self.bench.prepare_fresh()

    def _located(self, diagnostic: Diagnostic, tree: Tree) -> Diagnostic:
        """A finding without a place of its own gets its test's, or else that of the patch."""
        suite, test = self.baseline.suite, diagnostic.test
        if diagnostic.path and diagnostic.line:
            return diagnostic
        if test and tree.file(suite.path_of(test)):
            return replace(diagnostic, path=suite.path_of(test), line=suite.line_of(test))
        places = (replace(diagnostic, path=change.path, line=change.first_line) for change in tree.patch.changes)
        return next(places, diagnostic)

    @property
    def _targets(self) -> list[str]:
        return [test for test in self.baseline.targets if test != GATES]

    def _is_promising(self, verdict: Verdict, source: Tree, to_beat: frozenset[str]) -> bool:
        """The targets alone come first, since most wrong patches show there."""
        if not self._targets or self.baseline.depends_on_order or verdict.test_edits:
            return True
        self._compare_targets(verdict, self.bench.run("targets", source, Job(selection(self._targets))))
        return not verdict.findings or bool(verdict.gains - to_beat)

    def _compare_targets(self, verdict: Verdict, run: TestRun) -> None:
        baseline = self.baseline
        for test in outcomes.uncovered(baseline, run):
            failure = run.failures.get(test)
            if failure and not outcomes.is_staged(verdict.tree, failure):
                verdict.unverified |= {test: why} if (why := why_unverifiable(verdict.tree.original, failure)) else {}
        renamed = outcomes.renamed_by_edit(baseline, run, {edit.path for edit in verdict.test_edits})
        verdict.diagnostics = list(outcomes.unmended(baseline, run, {*verdict.unverified, *renamed}))
        verdict.failures = {d.test: run.failures[d.test] for d in verdict.diagnostics if d.test in run.failures}
        mended = outcomes.mended(baseline, run)
        verdict.fixed = [test for test in run.results if test in mended and self._was_failing(test, renamed)]
        verdict.gains = frozenset(verdict.fixed) | outcomes.collected_again(baseline, run)

    def _was_failing(self, test: str, renamed: Collection[str]) -> bool:
        holders = (target.partition("[")[0] if target in renamed else target for target in self._targets)
        held = (outcomes.holds(holder, test) or test.startswith(f"{holder}[") for holder in holders)
        return test in self.baseline.run.collected or any(held)

    def _run_suite(self, verdict: Verdict, scrutiny: Scrutiny) -> None:
        """First the original tests alone; then, if tests were added, the tree as it would be delivered."""
        alone_failed, source = verdict.findings, scrutiny.source
        # A refactoring has no targets whose reruns could tell which lines ran.
        probes = {} if self._targets or self.needs_proof or not scrutiny.changed else scrutiny.probe("lines")
        run = verdict.run = self.bench.run("suite", source, Job(probes=probes))
        verdict.reach = reach_of(source, run)
        self._compare_targets(verdict, run)
        self._compare_rest(verdict, source, run)
        if alone_failed and not verdict.findings:  # this sandbox may have been touched, so it cannot accept
            self.bench.take_fresh()
            verdict.diagnostics = []
            return self._run_suite(verdict, scrutiny)
        if source.changes != verdict.tree.changes and verdict.does_no_harm:
            originals_run, run = run, self.bench.run("suite with the added tests", verdict.tree, Job())
            self._compare_delivered(verdict, originals_run, run)
        gates_unreachable = self.baseline.run.gate_failed and verdict.unverified
        if run.gate_failed and not verdict.findings and not gates_unreachable:
            self._add_failures(verdict, {GATES: gate_failure(run)}, 1 if GATES in self.baseline.targets else 2)
        elif GATES in self.baseline.targets and not verdict.findings:
            verdict.fixed.append(GATES)
        return None

    def _compare_rest(self, verdict: Verdict, tree: Tree, run: TestRun) -> None:
        edited = outcomes.renamed_by_edit(self.baseline, run, {edit.path for edit in verdict.test_edits})
        excused = edited.union(verdict.flaky)
        broken = [test for test in outcomes.regressed(self.baseline, run) if test not in excused]
        if run.finished:
            absent = [test for test in broken if run.outcome(test) is Outcome.ABSENT]
            renamed = set(flakes.renamed_by_chance(self.bench, tree, self.baseline.run, run, absent))
            verdict.flaky += flakes.flaky_among(self.bench, tree, [test for test in broken if test in run.failures])
            broken = [test for test in broken if test not in renamed and test not in verdict.flaky]
        self._add_not_passing(verdict, run, broken, 2)
        verdict.diagnostics += outcomes.unfinished(run)

    def _compare_delivered(self, verdict: Verdict, before: TestRun, run: TestRun) -> None:
        added = [test for test in run.results if test not in before.results]
        self._add_failures(verdict, {test: run.failures[test] for test in added if test in run.failures}, 1)
        self._add_not_passing(verdict, run, verdict.fixed, 3)
        self._compare_rest(verdict, verdict.tree, run)
        passing = [test for test in added if run.outcome(test) is Outcome.PASSED]
        verdict.gains |= frozenset(passing)
        verdict.run = run
        if self.needs_proof and not verdict.findings:
            verdict.fixed += proof.proving_tests(self.bench, verdict.tree, self.baseline.suite, passing)

    def _confirm(self, verdict: Verdict, scrutiny: Scrutiny) -> None:
        tests = [test for test in verdict.fixed if test != GATES]
        if not tests:
            if self.needs_proof or self._targets:
                verdict.diagnostics.append(proof.NO_PROOF if self.needs_proof else proof.NOTHING_FIXED)
            return
        tree = verdict.tree if self.needs_proof else scrutiny.source
        confirmation = confirm(self.bench, tree, tests, scrutiny)
        verdict.reach = reach_of(scrutiny.source, confirmation.watched)
        verdict.diagnostics += confirmation.findings
        if doubted := confirmation.doubted:
            self._add_not_passing(verdict, doubted, tests, 1)
            verdict.fixed = [test for test in verdict.fixed if doubted.outcome(test) is Outcome.PASSED]
        if not verdict.accepted:
            verdict.gains = frozenset()

    def _add_not_passing(self, verdict: Verdict, run: TestRun, tests: Collection[str], rule: int) -> None:
        for test in (test for test in tests if run.outcome(test) is not Outcome.PASSED):
            verdict.diagnostics.append(outcomes.not_passing(test, run, self.baseline, rule))
            verdict.failures |= {test: run.failures[test]} if test in run.failures else {}

    def _add_failures(self, verdict: Verdict, failures: dict[str, Failure], rule: int) -> None:
        verdict.diagnostics += (from_failure(test, failure, rule) for test, failure in failures.items())
        verdict.failures |= failures
