"""What an agent is told for one iteration, and what it gives back."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Protocol

from heal.evidence.diagnostic import Diagnostic
from heal.evidence.pack import Evidence
from heal.workspace.tree import Tree


class Strategy(StrEnum):
    """In the order in which repeated failures force them."""

    DIRECT = "direct"
    ROOT_CAUSE = "root-cause"
    REWRITE = "rewrite"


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
    strategy: Strategy
    tried: Sequence[Tried]


@dataclass(frozen=True)
class Proposal:
    tree: Tree
    reasoning: str


class GaveUp(Exception):
    """No further candidate can be had. The message says why, as the end of a sentence."""


class Agent(Protocol):
    def propose(self, brief: Brief) -> Proposal: ...
