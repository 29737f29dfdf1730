"""What an agent is told for one iteration, and what it gives back."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Protocol

from heal.evidence.diagnostic import Diagnostic
from heal.evidence.pack import Evidence
from heal.workspace.tree import Tree


class Strategy(StrEnum):
    """How a candidate is come by."""

    MEMORY = "memory"
    DIRECT = "direct"
    ROOT_CAUSE = "root-cause"
    REWRITE = "rewrite"
    EDGE_TESTS = "edge-tests"

    @property
    def is_forced(self) -> bool:
        """By a failure or a patch that came back."""
        return self in (Strategy.ROOT_CAUSE, Strategy.REWRITE)


@dataclass(frozen=True)
class Tried:
    """An earlier candidate, and how it failed."""

    diff: str
    diagnostics: Sequence[Diagnostic]
    kept: bool
    """It made progress, so it is part of the current text."""


@dataclass(frozen=True)
class Brief:
    task: str | None
    needs_proof: bool
    evidence: Evidence
    strategy: Strategy = Strategy.DIRECT
    tried: Sequence[Tried] = ()
    plan: str = ""
    messages: Sequence[str] = ()
    """What the user added on resuming."""
    fixed: Sequence[str] = ()
    """The tests that the current text has mended."""


@dataclass(frozen=True)
class Proposal:
    tree: Tree
    reasoning: str


class GaveUp(Exception):
    """No further candidate can be had. The message says why, as the end of a sentence."""


class Agent(Protocol):
    def propose(self, brief: Brief) -> Proposal: ...
