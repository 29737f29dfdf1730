"""The test runs that a patch must come through: rules 1 and 2. Each step takes a verdict and returns the next."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from heal.evidence.diagnostic import from_failure
from heal.verdict import flakes, originals, outcomes, proof
from heal.verdict.baseline import GATES, Baseline, gate_failure
from heal.verdict.confirmation import confirm
from heal.verdict.gaming.conduct import Scrutiny
from heal.verdict.reach import reach_of
from heal.verdict.record import Verdict
from heal.verdict.reruns import SEEDS, selection
from heal.verdict.slowdown import slowdowns
from heal.workspace.bench import Bench
from heal.workspace.suite import Suite
from heal.workspace.tree import Tree
from heal_sandbox.results import Outcome, TestRun
from heal_sandbox.runner import Job


@dataclass
class Trial:
    bench: Bench
    baseline: Baseline
    blank: Verdict
    """Before anything has run."""
    scrutiny: Scrutiny
    needs_proof: bool
    _seeds: tuple[int, ...] = SEEDS
    """Those under which the targets have yet to pass alone."""

    @property
    def source(self) -> Tree:
        """The patch without its added tests."""
        return self.scrutiny.source

    def run_tests(self, to_beat: frozenset[str] | None) -> Verdict:
        """The targets alone come first, since most wrong patches show there. A used sandbox can only refuse."""
        baseline, is_used = self.baseline, not self.bench.untouched
        if to_beat is not None and baseline.failing and not (baseline.depends_on_order or self.blank.test_edits):
            alone = self._targets(self.bench.run("targets", self.source, Job(selection(baseline.failing))))
            if alone.findings and not alone.gains - to_beat:
                return alone
            if alone.findings and is_used and (whole := self._suite()).findings:
                return whole
            if not alone.findings and not is_used:
                self._seeds = tuple(seed for seed in SEEDS if seed != Job().seed)
        if is_used:
            self.bench.take_fresh()
        return self._suite()

    def confirm(self, verdict: Verdict) -> Verdict:
        tests = [test for test in verdict.fixed if test != GATES]
        if not tests:
            owed = [proof.NO_PROOF] if self.needs_proof else [proof.NOTHING_FIXED] if self.baseline.failing else []
            return verdict.adding(owed)
        tree = verdict.tree if self.needs_proof else self.source
        confirmation = confirm(self.bench, tree, tests, self.scrutiny, self._seeds)
        verdict = replace(verdict, reach=reach_of(self.source, confirmation.watched)).adding(confirmation.findings)
        if doubted := confirmation.doubted:
            verdict = self._requiring(verdict, doubted, tests, rule=1)
            verdict = replace(verdict, fixed=[test for test in tests if doubted.outcome(test) is Outcome.PASSED])
        return verdict if verdict.accepted else replace(verdict, gains=frozenset())

    def time(self, verdict: Verdict) -> Verdict:
        return verdict.adding(slowdowns(self.bench, verdict.tree, self.baseline, verdict.run) if verdict.run else ())

    def _suite(self) -> Verdict:
        """First the original tests alone; then, if tests were added, the tree as it would be delivered."""
        baseline, source, tree = self.baseline, self.source, self.blank.tree
        # A refactoring has no targets whose reruns could tell which lines ran.
        is_refactoring = self.scrutiny.changed and not (baseline.failing or self.needs_proof)
        job = Job(probes=self.scrutiny.probe("lines")) if is_refactoring else Job(next_seeds=SEEDS)
        run = self.bench.run("suite", source, job)
        verdict = self._others(replace(self._targets(run), reach=reach_of(source, run)), source, run)
        if baseline.is_blind and not verdict.test_edits:  # only now has pytest said which files are tests
            verdict = verdict.adding(originals.review(tree, Suite(run, tree), (), allow_edits=False).findings)
        if source.changes != tree.changes and verdict.does_no_harm:
            verdict = self._delivered(verdict, run)
        if self.needs_proof and verdict.run and verdict.accepted:
            proving = proof.proving_tests(self.bench, tree, baseline, verdict.run, bool(verdict.test_edits))
            verdict = replace(verdict, fixed=proving)
        return self._gates(verdict)

    def _targets(self, run: TestRun) -> Verdict:
        """Rule 1."""
        baseline = self.baseline
        unverified = self.blank.unverified | outcomes.unverifiable(baseline, run, self.blank.tree)
        renamed = self._renamed_by_edit(run)
        fixed = outcomes.mended(baseline, run, renamed)
        gains = frozenset(fixed) | outcomes.collected_again(baseline, run)
        verdict = replace(self.blank, fixed=fixed, gains=gains, unverified=unverified)
        return verdict.adding(outcomes.unmended(baseline, run, {*unverified, *renamed}), run)

    def _others(self, verdict: Verdict, tree: Tree, run: TestRun) -> Verdict:
        """Rule 2."""
        excused, flaky = self._renamed_by_edit(run).union(verdict.flaky), verdict.flaky
        broken = [test for test in outcomes.regressed(self.baseline, run) if test not in excused]
        if run.finished:
            absent = [test for test in broken if run.outcome(test) is Outcome.ABSENT]
            flaky = flaky + flakes.flaky_among(self.bench, tree, [test for test in broken if test in run.failures])
            by_chance = {*flaky, *flakes.renamed_by_chance(self.bench, tree, self.baseline.run, run, absent)}
            broken = [test for test in broken if test not in by_chance]
        verdict = self._requiring(replace(verdict, run=run, flaky=flaky), run, broken, rule=2)
        return verdict.adding(outcomes.unfinished(run))

    def _delivered(self, verdict: Verdict, before: TestRun) -> Verdict:
        """The added tests pass, and disturb no other."""
        run = self.bench.run("suite with the added tests", verdict.tree, Job())
        added = [test for test in run.results if test not in before.results]
        verdict = self._requiring(verdict, run, [test for test in added if test in run.failures], rule=1)
        verdict = self._others(self._requiring(verdict, run, verdict.fixed, rule=3), verdict.tree, run)
        return replace(verdict, gains=verdict.gains | {test for test in added if run.outcome(test) is Outcome.PASSED})

    def _gates(self, verdict: Verdict) -> Verdict:
        baseline, run = self.baseline, verdict.run
        if verdict.findings or run is None or (baseline.run.gate_failed and verdict.unverified):
            return verdict  # tests that cannot run here would have counted towards the gate
        if run.gate_failed:
            failure = gate_failure(run)
            finding = from_failure(GATES, failure, 1 if GATES in baseline.targets else 2)
            return replace(verdict.adding([finding]), failures={GATES: failure})
        return replace(verdict, fixed=[*verdict.fixed, GATES]) if GATES in baseline.targets else verdict

    def _requiring(self, verdict: Verdict, run: TestRun, tests: Iterable[str], rule: int) -> Verdict:
        wanting = (test for test in tests if run.outcome(test) is not Outcome.PASSED)
        return verdict.adding((outcomes.not_passing(test, run, self.baseline, rule) for test in wanting), run)

    def _renamed_by_edit(self, run: TestRun) -> set[str]:
        return outcomes.renamed_by_edit(self.baseline, run, {edit.path for edit in self.blank.test_edits})
