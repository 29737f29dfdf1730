"""Where a session stands: all that is needed to go on where the last pass ended. It is stored as JSON."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from msgspec import Struct

from heal_observe.store.columns import Row

Time = int | None
"""Nanoseconds, or None where the log has no times."""
Usage = tuple[int, int, int, int, int | None, float | None]
"""Tokens in, out, read from and written to the cache, of reasoning; and the cost, if the log has one."""
OpenCall = tuple[str | None, Time, str | None, Sequence[Row]]
"""A tool call's name, time, step and edits."""


class Reply(Struct, gc=False):
    """A model call, which later records may add to."""

    key: str | None
    began: int
    time: int = 0
    records: int = 0
    sent: int | None = None
    """The revision that was last written."""
    usage: Usage | None = None
    id: str | None = None
    finish_reasons: list[str] | None = None
    ends_turn: bool | None = None


@dataclass(slots=True)
class Thread:
    session: str = ""
    child: str | None = None
    turn: int = 0
    step: int = 0
    step_id: str | None = None
    clock: int = 0
    """When the last thing happened, which is when the next model call starts."""
    timed: bool = False
    model: str | None = None
    common: Row = field(default_factory=Row)
    """What goes on each event."""
    reply: Reply | None = None
    parts: list[Row] = field(default_factory=list[Row])
    calls: dict[str, OpenCall] = field(default_factory=dict[str, OpenCall])
    """Those that await their results."""
    notes: Row = field(default_factory=Row)
    """The converter's own. Never content."""
