"""ci.json: what a job found. It crosses from the job that ran the change's code, so every string is only text."""

from enum import StrEnum
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from heal.loop.result import Status

FORMAT_VERSION = 1
CommitName = Annotated[str, Field(pattern=r"^[0-9a-f]{40,64}$")]
Count = Annotated[int, Field(ge=0, le=10**9)]


class Kind(StrEnum):
    BROKEN = "broken"
    ALREADY_BROKEN = "already_broken"
    FLAKY = "flaky"
    ENVIRONMENT = "environment"


class FailingTest(BaseModel):
    test: str
    kind: Kind
    message: str
    path: str | None = None
    line: Count = 1


class Excerpt(BaseModel):
    """A hunk of the change."""

    path: str
    line: Count
    diff: str


class Diagnosis(BaseModel):
    """Filled in as the run goes, so that one that ends in an error still says what it learnt."""

    head: CommitName | None = None
    base: CommitName | None = None
    on_trial_merge: bool = False
    tests: list[FailingTest] = []
    breaking: list[Excerpt] = []
    undone: list[Excerpt] = []
    """What the verified patch takes back."""
    only_undoes: bool = False

    def of_kind(self, kind: str) -> list[FailingTest]:
        return [test for test in self.tests if test.kind == kind]


class Outcome(Diagnosis):
    format_version: Literal[1] = FORMAT_VERSION
    run_id: Annotated[str, Field(pattern=r"^\d{8}-\d{6}-[0-9a-f]{6}$")]
    status: Status
    reason: str = ""
    figures: str = ""
    suspects: list[str] = []
    reasoning: str = ""
    diff: str = ""
    """Masked, and for reading only."""
    fixed: list[str] = []
    passed: Count = 0
    edited_tests: list[str] = []
