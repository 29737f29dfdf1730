"""What an analysis gives: steps in Long-Insight's shape, with heal's additions, and the waste among them."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict

ROOT = (-1,)
TITLE_WORDS = range(5, 16)


class StepType(StrEnum):
    TASK_UNDERSTANDING = "task_understanding"
    PROJECT_EXPLORATION = "project_exploration"
    ENVIRONMENT_SETUP = "environment_setup"
    CODE_IMPLEMENTATION = "code_implementation"
    TEST_VERIFICATION = "test_verification"
    DEBUGGING = "debugging"
    DOCUMENTATION = "documentation"
    PLANNING = "planning"


class Phase(StrEnum):
    ORIENTATION = "orientation"
    IMPLEMENTATION = "implementation"
    REPAIR = "repair"
    VERIFICATION = "verification"
    DELIVERY = "delivery"


class WasteKind(StrEnum):
    """A token that several findings could claim goes to the first kind."""

    TRIAL_AND_ERROR = "trial_and_error"
    IGNORED_FAILURE = "ignored_failure"
    UNTESTED_EDIT = "untested_edit"
    WORK_AFTER_GOAL = "work_after_goal"
    OVERTHINKING = "overthinking"
    CONTEXT_GROWTH = "context_growth"


@dataclass(frozen=True, slots=True)
class Waste:
    kind: WasteKind
    reason: str
    steps: dict[int, int]
    """The id of each step that shows it, and the tokens lost there. No other finding has the same tokens."""

    @property
    def tokens(self) -> int:
        return sum(self.steps.values())


class Step(Struct, frozen=True, gc=False):
    id: int
    type: StepType
    title: str
    start_turn: int
    end_turn: int
    summary: str
    detail: str
    parent_ids: tuple[int, ...]
    phase: Phase
    abandons: tuple[int, ...]
    """The steps whose work it takes back."""
    backtrack: bool
    failed: bool
    tokens: int
    """Read and written by its model calls."""
    sub_agent: str | None
    events: tuple[str, ...]

    @property
    def fan_in(self) -> bool:
        return len(self.parent_ids) > 1


@dataclass(frozen=True)
class Scores:
    """A model's opinion, from 0 to 10."""

    difficulty_score: int
    difficulty_reasoning: str
    quality_score: int
    quality_reasoning: str


@dataclass(frozen=True)
class Analysis:
    session: str
    agent: str
    steps: list[Step]
    """Step N is at index N - 1."""
    waste: list[Waste]
    """The dearest first."""
    estimated: bool
    """The log does not give each model call's tokens."""
    notes: list[str]
    scores: Scores | None = None

    @property
    def tokens(self) -> int:
        return sum(step.tokens for step in self.steps)

    @property
    def wasted(self) -> int:
        return sum(waste.tokens for waste in self.waste)

    def as_json(self) -> Iterator[dict[str, Any]]:
        """The items of Long-Insight's array. What is said of the whole session is on the root."""
        wasted = defaultdict[int, list[dict[str, Any]]](list)
        for number, waste in enumerate(self.waste, 1):
            for step, tokens in waste.steps.items():
                wasted[step].append({"finding": number, "kind": waste.kind, "tokens": tokens, "reason": waste.reason})
        whole = {"tokens_estimated": self.estimated, **(vars(self.scores) if self.scores else {})}
        for step in self.steps:
            row = asdict(step) | {"fan_in": step.fan_in, "waste": wasted.get(step.id, [])}
            yield row | whole if step.id == 1 else row
