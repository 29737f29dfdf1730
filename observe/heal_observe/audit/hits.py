"""The events that the audit reads, and a rule's match in one of them."""

from dataclasses import dataclass
from typing import NamedTuple

from heal_observe.audit.deeds import Deed


class Event(NamedTuple):
    session: str
    id: str
    time: int
    agent: str | None
    user: str | None
    host: str | None
    subagent: str | None
    tool: str | None
    call: str | None
    """What a tool call has in common with its result."""
    workspace: str | None


@dataclass(frozen=True, slots=True, eq=False)
class Hit:
    rule: str
    event: Event
    step: int
    """How many tool calls the session had made."""
    deed: Deed | None = None
    script: str = ""
    place: int = 0
    """Of the deed in its call."""
    text: str = ""
    values: frozenset[str] = frozenset()
    attempt: bool = False
    source: "Hit | None" = None
    """For a chain, where it came from."""
