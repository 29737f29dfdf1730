"""Tells, from what the runner saw, when a problem is not one for a repair loop."""

from dataclasses import dataclass

from heal.loop.result import Iteration, Result

_ENVIRONMENT_ERRORS = {"ConnectionRefusedError", "PermissionError", "ModuleNotFoundError", "OperationalError"}
MANY_PLACES = 8


@dataclass(frozen=True)
class Advice:
    environment: list[str]
    """Failing tests whose errors point outside the code."""
    contradiction: tuple[str, str] | None
    """A target, and a test that broke each time the target passed."""
    wants_test_edit: bool
    places: int
    """How many different places fail, if so many that it looks like a change of design."""


def advice_for(result: Result) -> Advice:
    places = {(failure.path, failure.line, failure.code) for failure in result.failing}
    return Advice(
        environment=[d.test for d in result.findings if d.test and d.code in _ENVIRONMENT_ERRORS],
        contradiction=_contradiction(result.iterations),
        wants_test_edit=any(d.code in ("test-edit", "doctest") for step in result.iterations for d in step.diagnostics),
        places=len(places) if len(places) >= MANY_PLACES else 0,
    )


def closest_iteration(result: Result) -> Iteration | None:
    """Where none made progress: the one that mended the most and broke the least."""
    return max(result.iterations, key=lambda step: (len(step.fixed), -len(step.diagnostics)), default=None)


def _contradiction(iterations: list[Iteration]) -> tuple[str, str] | None:
    for target in dict.fromkeys(test for step in iterations for test in step.fixed):
        broken = [
            {d.test for d in step.diagnostics if d.rule == 2 and d.test} for step in iterations if target in step.fixed
        ]
        if always := broken[0].intersection(*broken):
            return target, min(always)
    return None
