"""A session as numbered messages. As in Long-Insight, a turn is one message, not the schema's request and result."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, cast

import orjson


class TrajectoryError(Exception):
    """Something that the user has to mend."""


class Role(StrEnum):
    USER = "user"
    SYSTEM = "system"
    """What the harness tells the model, such as heal's evidence."""
    ASSISTANT = "assistant"
    TOOL = "tool"
    CHECK = "check"
    """A tool that heal ran of its own accord: the call and its result in one turn."""


@dataclass(slots=True, eq=False)
class Call:
    name: str
    arguments: Any
    output: str | None = None
    """None until there is a result."""
    failed: bool = False
    purpose: str = ""
    edited: tuple[str, ...] = ()
    """The files that the log says it changed."""

    @property
    def named(self) -> dict[str, Any]:
        """The arguments by name. Bare ones are the `input`."""
        arguments: Any = self.arguments
        return cast("dict[str, Any]", arguments) if isinstance(arguments, dict) else {"input": arguments}


@dataclass(slots=True, eq=False)
class Turn:
    role: Role
    text: str = ""
    thread: str = ""
    """The sub-agent's id, or nothing."""
    reasoning: str = ""
    calls: tuple[Call, ...] = ()
    answers: tuple[Call, ...] = ()
    """The calls whose results it carries."""
    events: tuple[str, ...] = ()
    tokens_in: int = 0
    tokens_out: int = 0
    tokens_thought: int = 0
    """These three are what the log says of a model call."""
    outcome: str = ""
    """What heal made of the candidate, or of the run, that ends here."""


@dataclass(frozen=True)
class Trajectory:
    session: str
    agent: str
    turns: list[Turn]
    """Turn N is at index N - 1. Their secrets are masked."""
    notes: list[str] = field(default_factory=list[str])
    """What the reader should know about the input."""


def as_text(value: Any) -> str:
    """Of a result or a message's content. A picture or the like is only named."""
    if isinstance(value, str) or value is None:
        return value or ""
    blocks = cast("list[Any]", value) if isinstance(value, list) else []
    if blocks and all(isinstance(block, dict) and "type" in block for block in blocks):
        return "\n".join(as_text(block.get("text", f"[{block['type']}]")) for block in blocks)
    return orjson.dumps(value).decode()
