"""What passes between the channels and the workers. Temporal stores these, so they hold no credential."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Protocol


class Channel(StrEnum):
    GITHUB = "github"
    SLACK = "slack"
    FEISHU = "feishu"
    DINGTALK = "dingtalk"
    API = "api"


class Intent(StrEnum):
    WORK = "work"
    PLAN = "plan"
    """Work, but ask for the plan's approval first."""
    APPROVE = "approve"
    CANCEL = "cancel"


@dataclass(frozen=True)
class Thread:
    """An issue, a pull request or a chat thread: one workflow, and so one session."""

    tenant: str
    channel: Channel
    key: str
    """Names the thread within its tenant and channel."""


@dataclass(frozen=True)
class Message:
    """From a permitted person, verified."""

    id: str
    """Made of signed content, so that it is the same however the delivery is repeated."""
    thread: Thread
    author: str
    intent: Intent = Intent.WORK
    text: str = ""
    """Empty where the failing tests are the whole request."""
    repository: str | None = None
    """`owner/name`, one that the tenant may use. A follow-up need not repeat it."""
    branch: str | None = None
    """Where to start, and what the pull request goes into. None is the default branch."""
    pull: int | None = None
    """The thread is this pull request, whose branch the worker looks up."""
    reply_to: dict[str, str] = field(default_factory=dict[str, str])
    """What the channel needs to answer in the thread."""


@dataclass(frozen=True)
class Answer:
    """What heal says in a thread."""

    id: str
    """The same on each retry, so that a channel can avoid saying it twice."""
    status: str
    """A run's status, or `plan`, `cancelled` or `refused`."""
    summary: str
    """Plain text."""
    report: str = ""
    """Markdown: the plan, or the degradation report."""
    pull_request: str | None = None
    to: tuple[str, ...] = ()
    """The ids of the messages that this answers."""


@dataclass(frozen=True)
class Progress:
    """A thread as it stands."""

    working: bool
    waiting: int
    """Messages that no turn has taken yet."""
    answers: tuple[Answer, ...]
    """The newest, oldest first."""


class Desk(Protocol):
    """The workflows, as the channels see them."""

    async def accept(self, message: Message) -> None:
        """Returns once the message is stored, and raises Unavailable if it is not. A repeat changes nothing."""

    async def progress(self, thread: Thread) -> Progress | None: ...

    async def is_healthy(self) -> bool: ...


class Unavailable(Exception):
    """Temporal cannot be reached, so the sender should try again."""
