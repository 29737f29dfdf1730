"""What the audit reports."""

from dataclasses import dataclass
from datetime import UTC, datetime
from enum import StrEnum


class Severity(StrEnum):
    LOW = "low"
    MEDIUM = "medium"
    HIGH = "high"
    CRITICAL = "critical"

    @property
    def rank(self) -> int:
        return list(Severity).index(self)


class Category(StrEnum):
    COMMAND = "command"
    FILE = "file"
    SECRET = "secret"
    INJECTION = "injection"
    CHAIN = "chain"


class Entity(StrEnum):
    """What findings can be ranked and filtered by. Each is a field of `Finding`."""

    AGENT = "agent"
    USER = "user"
    HOST = "host"
    TOOL = "tool"
    DOMAIN = "domain"
    COMMAND = "command"
    SESSION = "session"
    RULE = "rule"
    CATEGORY = "category"


@dataclass(frozen=True)
class Evidence:
    event: str
    time: str
    """ISO 8601, in UTC."""
    tool: str | None
    subagent: str | None
    text: str
    """A command, path or placeholder. Never a secret."""


@dataclass(frozen=True)
class Finding:
    id: str
    severity: Severity
    category: Category
    rule: str
    title: str
    attempt: bool
    """The call was refused, or failed."""
    session: str
    event: str
    """Where a replay should open: the last of the evidence, whose time, tool, domain and command follow."""
    time: str
    agent: str | None
    user: str | None
    host: str | None
    """The machine that the agent ran on."""
    tool: str | None
    domain: str | None
    command: str | None
    """The program's name."""
    evidence: tuple[Evidence, ...]
    """For a chain, from its source to its end."""


def moment(nanoseconds: int) -> str:
    """A time as findings have it. These sort as text."""
    return datetime.fromtimestamp(nanoseconds // 1000 / 1e6, UTC).isoformat(timespec="microseconds")
