"""What is said to a model and what comes back, whoever runs it. Light types only: importing this costs nothing."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from heal.errors import HealError

Role = Literal["system", "user", "assistant", "tool"]
FinishReason = Literal["stop", "length", "tool_calls", "content_filter"]


class ModelRefused(HealError):
    """Asking again cannot help: a bad or missing key, an unknown model, no credit. The message says how to mend it."""


class ModelUnavailable(Exception):
    """The retries were used up, or the deadline passed."""


class ContextOverflow(Exception):
    """The request does not fit the model's window."""


@dataclass(frozen=True)
class ToolCall:
    id: str
    name: str
    arguments: dict[str, Any]
    """Empty if the model wrote something other than a JSON object."""


@dataclass(frozen=True)
class ToolSpec:
    name: str
    description: str
    parameters: dict[str, Any]
    """A JSON Schema."""


@dataclass(frozen=True)
class Message:
    role: Role
    text: str
    tool_calls: Sequence[ToolCall] = ()
    tool_call_id: str | None = None
    """The call that a `tool` message answers."""
    cache: bool = False
    """The stable prefix ends with this message. It is marked for prompt caching where the provider needs a mark."""


@dataclass(frozen=True)
class Request:
    messages: Sequence[Message]
    max_tokens: int
    tools: Sequence[ToolSpec] = ()
    temperature: float | None = None
    prefill: str = ""
    """Text that the reply starts with. The model continues it where the server can do that."""
    stop: Sequence[str] = ()
    seed: int | None = None
    timeout: float = 600.0
    """Seconds for the whole call, retries included."""


@dataclass(frozen=True)
class Usage:
    input_tokens: int = 0
    """Includes the tokens read from and written to the cache."""
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    dollars: float | None = None
    """None if the price is unknown. A sum holds the prices that are known."""

    def __add__(self, other: "Usage") -> "Usage":
        prices = [usage.dollars for usage in (self, other) if usage.dollars is not None]
        return Usage(
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            self.cache_read_tokens + other.cache_read_tokens,
            self.cache_write_tokens + other.cache_write_tokens,
            sum(prices) if prices else None,
        )


@dataclass(frozen=True)
class Reply:
    text: str
    """The whole text. It holds the request's prefill once, whether the server continued, echoed or ignored it."""
    tool_calls: Sequence[ToolCall] = ()
    finish_reason: FinishReason = "stop"
    usage: Usage = Usage()
    id: str = ""
    model: str = ""
    first_token_seconds: float | None = None


@dataclass(frozen=True)
class Profile:
    name: str
    provider: str
    window: int
    """Tokens that the model can read."""
    max_output: int
    native_tools: bool
    input_price: float | None = None
    """Dollars for one token, or None if unknown."""
    output_price: float | None = None
    takes_prefill: bool = True


class Model(Protocol):
    @property
    def profile(self) -> Profile:
        """What the model can take and what it costs. The first use may wait for `warm_up` to end."""
        ...

    def warm_up(self) -> None:
        """Start, in the background, whatever the first call would wait for. Calling it again does nothing."""

    def complete(self, request: Request) -> Reply:
        """Raises `ModelRefused`, `ModelUnavailable` or `ContextOverflow`."""
        ...
