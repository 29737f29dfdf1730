"""What the workflows and their activities tell each other. Temporal stores it all: nothing here is large or secret."""

import hashlib
from dataclasses import dataclass, field

from temporalio import workflow

from heal.service.messages import Answer, Message, Thread

QUEUE = "heal"
"""For the workflows and their quick activities, so that none waits behind a turn."""
TURNS_QUEUE = "heal-turns"
LONGEST_HISTORY = 1000


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:20]


def name_of(thread: Thread) -> str:
    """Fit for a path, a key and a branch, whatever the platform calls the thread."""
    return digest(f"{thread.tenant}/{thread.channel}/{thread.key}")


def workflow_id(thread: Thread) -> str:
    return f"heal/{thread.tenant}/{thread.channel}/{name_of(thread)}"


def history_is_long() -> bool:
    info = workflow.info()
    return info.is_continue_as_new_suggested() or info.get_current_history_length() > LONGEST_HISTORY


@dataclass(frozen=True)
class Arrival:
    message: Message
    most_waiting: int
    home_repository: str | None


@dataclass(frozen=True)
class Order:
    """One attempt at a turn."""

    message: Message
    """With the thread's repository, branch and pull request filled in."""
    run_id: str
    turn: int
    attempt: int
    """Counted over the whole thread. Only the newest may spend, store or push."""
    previous: int
    """The turn whose snapshot this one starts from, or 0."""


@dataclass(frozen=True)
class Ending:
    status: str
    summary: str
    pull_request: str | None = None
    report: str | None = None
    """Its key in the archive."""
    answers: list[str] = field(default_factory=list[str])
    """The ids of the messages that the turn has dealt with."""
    has_snapshot: bool = False
    warm_queue: str | None = None
    """Of the worker that keeps the sandbox."""


@dataclass(frozen=True)
class Saying:
    thread: Thread
    reply_to: dict[str, str]
    answer: Answer
    report: str | None = None
    """Its key in the archive."""


@dataclass(frozen=True)
class Standing:
    working: bool
    waiting: int
    said: list[Saying]


@dataclass(frozen=True)
class Ticket:
    """A thread's place in the line for a slot."""

    thread: Thread
    id: str
    since: float
    """When the turn was first wanted, so that a second attempt does not go to the back."""


@dataclass(frozen=True)
class Terms:
    """From the configuration, which a workflow may not read itself."""

    turn_seconds: float
    heartbeat_seconds: float
