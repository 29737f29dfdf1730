"""What a test run came to. All of it was written inside the sandbox, so each field is checked and bounded."""

from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from typing import Annotated, Any

from msgspec import Meta, Struct

Text = Annotated[str, Meta(max_length=20_000)]


class Frame(Struct, frozen=True):
    path: Text
    """From the project's root."""
    line: int
    function: Text


class Comparison(Struct, frozen=True):
    left: Text
    operator: Text
    right: Text


class Failure(Struct, frozen=True, kw_only=True):
    phase: Text = "call"
    error: Text
    """The exception's class; or Timeout, Crash, OutOfMemory or LimitExceeded."""
    message: Text
    text: Text = ""
    """The traceback."""
    output: Text = ""
    frames: Annotated[tuple[Frame, ...], Meta(max_length=100)] = ()
    """The project's own, outermost first."""
    comparison: Comparison | None = None
    missing_module: Text | None = None
    needs_network: bool = False


class Outcome(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    SKIPPED = "skipped"
    XFAILED = "xfailed"
    ABSENT = "absent"


class Result(Struct, frozen=True):
    """One test, or a file that could not be collected."""

    test: str
    phases: Annotated[frozenset[Text], Meta(max_length=20)]
    seconds: float = 0
    failure: Failure | None = None
    skipped_at: Frame | None = None
    hung: bool = False

    @property
    def outcome(self) -> Outcome:
        if self.failure:
            return Outcome.FAILED
        if self.phases & {"setup xfailed", "call xfailed"}:
            return Outcome.XFAILED
        if self.phases >= {"setup passed", "call passed", "teardown passed"}:
            return Outcome.PASSED
        return Outcome.SKIPPED if self.phases & {"setup skipped", "call skipped"} else Outcome.ABSENT

    @property
    def uncollected(self) -> bool:
        return "collect failed" in self.phases


class Session(Struct, frozen=True):
    """How the interpreter and pytest were set up."""

    search_paths: tuple[Text, ...] = ()
    python_version: Annotated[str, Meta(pattern=r"^3\.[0-9]{1,2}\Z")] = "3.11"
    folder: Text = ""
    """pytest's rootdir, from which test ids are counted."""
    settings_file: Text | None = None
    test_file_patterns: tuple[Text, ...] = ("test_*.py", "*_test.py")


@dataclass
class TestRun:
    __test__ = False

    results: dict[str, Result] = field(default_factory=dict[str, Result])
    collected: dict[str, None] = field(default_factory=dict[str, None])
    """Test ids, in order."""
    files: set[str] = field(default_factory=set[str])
    """From the project's root, the files that tests were collected from."""
    doctest_files: set[str] = field(default_factory=set[str])
    notes: dict[str, dict[str, Any]] = field(default_factory=dict[str, dict[str, Any]])
    """By probe and test, unchecked."""
    session: Session = field(default_factory=Session)
    finished: bool = False
    """pytest reached its end, and each collected test has a result."""
    gate_failed: bool = False
    """pytest failed for a reason other than a test, such as --cov-fail-under."""
    exit_code: int | None = None
    stopped: str | None = None
    """Why the supervisor cut the run short."""
    output: str = ""
    seconds: float = 0

    def outcome(self, test: str) -> Outcome:
        return self.results[test].outcome if test in self.results else Outcome.ABSENT

    def with_outcome(self, outcome: Outcome) -> list[str]:
        return [test for test, result in self.results.items() if result.outcome is outcome]

    @cached_property
    def failures(self) -> dict[str, Failure]:
        return {test: result.failure for test, result in self.results.items() if result.failure}
