"""`heal ci`'s work: sort the failures against the base, find the breaking hunks, and mend what the change broke."""

import functools
import os
from collections.abc import Sequence
from dataclasses import dataclass, field

from heal.agent.models.choice import LOCAL, default_model, open_model
from heal.agent.opening import AuthorsChange
from heal.ci.checkout import Checkout
from heal.ci.git import Git
from heal.ci.hunks import Hunk, base_of, hunks_between
from heal.ci.outcome import Diagnosis, Excerpt, FailingTest, Kind
from heal.ci.pipeline import Pipeline
from heal.ci.triage import Triage, breaking_hunks, sort_failures
from heal.ci.undoing import only_undoes, undone_hunks
from heal.errors import HealError
from heal.evidence.diagnostic import Diagnostic, Source, count, shorten
from heal.loop.endings import end_without_repair
from heal.loop.mending import Assignment, mend
from heal.loop.result import MOST_STORED_DIAGNOSTICS, Status
from heal.loop.session import Session
from heal.verdict.baseline import GATES
from heal.verdict.judge import Verdict
from heal.workspace.bench import Bench
from heal.workspace.project import find_root
from heal.workspace.tree import Tree

LONGEST_EXCERPT = 3000
MOST_EXCERPTS = 50


@dataclass
class Mending:
    pipeline: Pipeline
    named_base: str | None
    diagnosis: Diagnosis = field(default_factory=Diagnosis)

    def __call__(self, session: Session) -> None:
        if self.pipeline.fork and self.pipeline.has_secrets_for_forks:
            raise HealError("this event gives a fork's code the repository's secrets: run `heal ci` on pull_request")
        folder, diagnosis = session.settings.repo.resolve(), self.diagnosis
        checkout = Checkout.open(Git.in_checkout(find_root(folder), self.pipeline), self.pipeline)
        diagnosis.head, diagnosis.on_trial_merge = checkout.head, checkout.is_trial_merge
        diagnosis.base = checkout.base(self.named_base)
        at_base = functools.cache(functools.partial(base_of, commit=diagnosis.base, tracked=checkout.tracked()))
        head = session.open_project(settings_from=at_base)
        base = at_base(head)

        bench = session.open_bench(head)
        triage = sort_failures(bench, base, session.take_baseline(bench, head))
        self._note_tests(session, head, triage)
        try:
            if triage.baseline.targets:
                self._mend(session, checkout, bench, base, triage)
            elif old := triage.already_broken:
                reason = f"This change broke no test: {count(old, 'test')} already failed at the base"
                session.end(Status.DEGRADED, f"{reason} ({next(iter(old))}). `heal run` can try to mend that.")
            else:
                end_without_repair(session, triage.baseline)
        finally:  # The verdict excuses these as it does the unverified, but the environment is not at fault.
            excused = session.result.unverified.items()
            session.result.unverified = {test: why for test, why in excused if test not in triage.already_broken}

    def _mend(self, session: Session, checkout: Checkout, bench: Bench, base: Tree, triage: Triage) -> None:
        settings, head, baseline = session.settings, base.original, triage.baseline
        name = settings.model or default_model(os.environ)[0]
        why_not, model = None, None
        if checkout.is_heals_own():
            why_not = "the newest commit is heal's own, and it does not build on those"
        elif name == LOCAL and not settings.model:  # as in a fork's job, which gets no secrets
            why_not = "no provider's key is set (--model local needs none)"
        else:
            session.result.model, model = name, open_model(name, settings.api_base, session.say)
            model.warm_up()

        hunks = hunks_between(base, head)
        breaking = breaking_hunks(bench, head, hunks, triage)
        self.diagnosis.breaking = _excerpts(session, breaking)
        if not model:
            broke = f"This change broke {count(baseline.targets, 'test')}"
            session.end(Status.DEGRADED, f"{broke}. No model was asked, since {why_not}.")
            return
        bench.prepare_fresh()
        in_source = [hunk for hunk in hunks if hunk.path.endswith(".py") and not baseline.suite.is_test_file(hunk.path)]
        change = AuthorsChange(
            base, self.diagnosis.base, [hunk.diff for hunk in breaking or in_source], isolated=bool(breaking)
        )
        objection = functools.partial(self._objection, session, base, hunks, triage)
        mend(session, Assignment(bench, head, baseline, change, objection), model)

    def _objection(
        self, session: Session, base: Tree, hunks: Sequence[Hunk], triage: Triage, patched: Tree
    ) -> Diagnostic | None:
        self.diagnosis.only_undoes = only_undoes(base, patched, triage.baseline.suite.is_test_file)
        if not self.diagnosis.only_undoes:
            self.diagnosis.undone = _excerpts(session, undone_hunks(hunks, patched))
            return None
        tests, first = triage.baseline.targets, patched.patch.changes[0]
        reason = f"The change and {count(tests, 'test')} disagree ({next(iter(tests))}): the patch only undoes it."
        if not session.settings.allow_test_edits:
            reason += " If the change is meant, update the tests, or pass --allow-test-edits to let heal do so."
        message = "the patch only undoes the change"
        return Diagnostic(Source.VERDICT, "undo", message, first.path, first.first_line, detail=reason, rule=1)

    def _note_tests(self, session: Session, head: Tree, triage: Triage) -> None:
        baseline, mask = triage.baseline, session.masker.mask
        failures = baseline.run.failures | triage.already_broken | baseline.targets
        kinds = {
            Kind.BROKEN: list(baseline.targets),
            Kind.ALREADY_BROKEN: list(triage.already_broken),
            Kind.FLAKY: baseline.flaky,
            Kind.ENVIRONMENT: [test for test in baseline.unverified if test not in triage.already_broken],
        }
        for kind, tests in kinds.items():
            for test in tests:
                said = failures[test].message if test in failures else ""
                said = baseline.unverified[test] if kind is Kind.ENVIRONMENT else said
                noted = FailingTest(test=mask(test), kind=kind, message=mask(said).strip().partition("\n")[0][:300])
                if test != GATES and head.file(path := baseline.suite.path_of(test)):
                    noted.path, noted.line = mask(path), baseline.suite.line_of(test)
                self.diagnosis.tests.append(noted)
        if sorted_as := [f"{len(tests)} {kind.replace('_', ' ')}" for kind, tests in kinds.items() if tests]:
            session.say(f"Against the base {(self.diagnosis.base or '')[:8]}: {', '.join(sorted_as)}")
        session.note(before := Verdict.of_baseline(head, baseline))
        session.result.failing = before.findings[:MOST_STORED_DIAGNOSTICS] or session.result.failing


def _excerpts(session: Session, hunks: Sequence[Hunk]) -> list[Excerpt]:
    mask = session.masker.mask
    return [
        Excerpt(path=mask(hunk.path), line=hunk.line, diff=shorten(mask(hunk.diff), LONGEST_EXCERPT))
        for hunk in hunks[:MOST_EXCERPTS]
    ]
