"""What a thread's process and its worker say to each other. After a job, the process asks and the worker answers."""

from dataclasses import dataclass, field
from typing import Any, Protocol

from heal.service.workflows.records import Ending, Order


@dataclass(frozen=True)
class Job:
    order: Order
    snapshot: bytes | None
    settings: dict[str, Any]
    server: str
    api: str
    token: str = field(repr=False)
    build_variables: dict[str, str] = field(repr=False)


@dataclass(frozen=True)
class Listen:
    """Answered with the thread's newer messages, by their ids."""


@dataclass(frozen=True)
class Reserve:
    """Answered with None, or with why the call may not be made."""

    model: str
    dollars: float | None
    """The most that it can cost, if the price is known."""


@dataclass(frozen=True)
class Settle:
    dollars: float


@dataclass(frozen=True)
class Keep:
    snapshot: bytes


@dataclass(frozen=True)
class Deliver:
    """Answered with a fresh token, if the turn is still this process's."""


@dataclass(frozen=True)
class Finished:
    ending: Ending
    report: str
    snapshot: bytes
    start: str
    """warm, snapshot or cold."""
    is_warm: bool
    """The process has a sandbox for the next turn."""


@dataclass(frozen=True)
class Failed:
    why: str
    may_pass: bool


class Ask(Protocol):
    def __call__(self, question: Listen | Reserve | Settle | Keep | Deliver, /) -> Any: ...
