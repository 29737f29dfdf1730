"""What whoever starts a turn may add to it. The commands add nothing; the team service adds all of it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from heal.agent.models.chat import Model

Inbox = Callable[[], Mapping[str, str]]
"""The messages that have come since the turn began, by their ids and in order."""


@dataclass(frozen=True)
class Caller:
    turn: int | None = None
    """None is the one after the run's last."""
    labels: Mapping[str, str] = field(default_factory=dict[str, str])
    """They go on every event."""
    inbox: Inbox = dict[str, str]
    guard: Callable[[Model], Model] = lambda model: model
    """Wraps each model, as a shared budget must."""
    approves: bool = True
    """Whether this turn says yes to a plan that an earlier one showed."""
    remembers_as: Path | None = None
    """The project whose memory is used, if that is not the folder's own."""
