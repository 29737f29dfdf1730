"""What someone who takes over should know first, worked out from what the runner saw."""

from dataclasses import dataclass

from heal.evidence.diagnostic import Diagnostic
from heal.loop.result import Iteration, Result

_ENVIRONMENT_ERRORS = {"ConnectionRefusedError", "PermissionError", "ModuleNotFoundError", "OperationalError"}
MANY_PLACES = 8


@dataclass(frozen=True)
class Advice:
    failure: Diagnostic | None
    """The one to start from."""
    diagnosis: str
    """The model's last word on the cause, from when it was made to look for that."""
    closest: Iteration | None
    """Where none made progress: the one that mended the most and broke the least."""
    environment: Diagnostic | None
    """A failure that points outside the code."""
    contradiction: tuple[str, str] | None
    """A target, and a test that broke each time the target passed."""
    wants_test_edit: bool
    places: int
    """How many different places fail, if so many that it looks like a change of design."""


def advice_for(result: Result) -> Advice:
    places = {(failure.path, failure.line, failure.code) for failure in result.failing}
    failures = [d for d in result.findings or result.failing if d.test]
    steps = result.iterations
    return Advice(
        failure=next(iter(failures), None),
        diagnosis=next((s.reasoning for s in reversed(steps) if s.strategy == "root-cause" and s.reasoning), ""),
        closest=max((s for s in steps if s.fixed), key=lambda s: (len(s.fixed), -len(s.diagnostics)), default=None),
        environment=next((d for d in failures if d.code in _ENVIRONMENT_ERRORS), None),
        contradiction=_contradiction(steps),
        wants_test_edit=any(d.code in ("test-edit", "doctest") for step in steps for d in step.diagnostics),
        places=len(places) if len(places) >= MANY_PLACES else 0,
    )


def _contradiction(iterations: list[Iteration]) -> tuple[str, str] | None:
    """One patch that trades a test for another is only a wrong patch."""
    for target in dict.fromkeys(test for step in iterations for test in step.fixed):
        broken = [
            {d.test for d in step.diagnostics if d.rule == 2 and d.test} for step in iterations if target in step.fixed
        ]
        if len(broken) > 1 and (always := broken[0].intersection(*broken)):
            return target, min(always)
    return None
