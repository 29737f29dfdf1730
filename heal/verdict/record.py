"""What the judge hands back."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Self

from heal.evidence.diagnostic import Diagnostic, Source, from_failure
from heal.verdict.allowed_edits import Edit
from heal.verdict.baseline import Baseline
from heal.verdict.reach import Reach
from heal.workspace.tree import Tree
from heal_sandbox.results import Failure, TestRun


@dataclass(frozen=True)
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
    proving: list[str] = field(default_factory=list[str])
    """Of the fixed tests, those that prove a follow-up."""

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

    def adding(self, diagnostics: Iterable[Diagnostic], run: TestRun | None = None) -> Self:
        """`run` holds the failures that they speak of."""
        added, failures = list(diagnostics), run.failures if run else {}
        named = {d.test: failures[d.test] for d in added if d.test and d.test in failures}
        return replace(self, diagnostics=[*self.diagnostics, *added], failures=self.failures | named)
