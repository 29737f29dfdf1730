"""A tree of spans, and the fitting of their times to the rules of a valid trace."""

from dataclasses import dataclass, field
from enum import StrEnum
from itertools import pairwise

from heal_observe.policy import Event

_TICK = 1000
"""A microsecond, the finest that Jaeger keeps."""


class Kind(StrEnum):
    ENTRY = "ENTRY"
    AGENT = "AGENT"
    STEP = "STEP"
    LLM = "LLM"
    TOOL = "TOOL"
    TASK = "TASK"
    """Work that no model call led to, and what happened inside the sandbox."""


@dataclass
class Note:
    name: str
    time: int
    attributes: Event


@dataclass
class Node:
    kind: Kind
    name: str
    id: str
    """Sixteen hex digits, or else any text to derive them from."""
    start: int
    end: int
    attributes: Event
    failed: bool = False
    children: list["Node"] = field(default_factory=list["Node"])
    notes: list[Note] = field(default_factory=list[Note])

    def adopt(self, child: "Node") -> None:
        self.children.append(child)
        self.start, self.end = min(self.start, child.start), max(self.end, child.end)

    def cut_at(self, end: int) -> None:
        self.start, self.end = min(self.start, end), min(self.end, end)
        for child in self.children:
            child.cut_at(end)

    def fit(self, earliest: int = 0) -> None:
        """Gives each span a length and a place in its parent, steps one after another, and tools after their model.

        Logs are less tidy: times may be equal, and a tool may run on into the next step.
        """
        self.start = max(self.start, earliest)
        self.children.sort(key=lambda child: (child.kind is not Kind.LLM, child.start))
        for step, following in pairwise(child for child in self.children if child.kind is Kind.STEP):
            if step.end > following.start:
                step.cut_at(following.start)
        next_step = next_tool = self.start
        for child in self.children:
            child.fit({Kind.STEP: next_step, Kind.TOOL: next_tool}.get(child.kind, self.start))
            next_step = child.end if child.kind is Kind.STEP else next_step
            next_tool = child.start + _TICK if child.kind is Kind.LLM else next_tool
        self.end = max(self.end, self.start + _TICK, *(child.end for child in self.children))
