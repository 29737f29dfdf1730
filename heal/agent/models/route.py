"""How litellm reaches one model, and what that model can do."""

from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

from heal.agent.models.chat import Profile


class Prefill(Enum):
    """What a server does with a last message from the assistant."""

    CONTINUED = auto()
    CONTINUED_IF_FLAGGED = auto()
    """As hosted providers do, which also refuse one that ends in white space."""
    UNKNOWN = auto()
    UNSUPPORTED = auto()


@dataclass(frozen=True)
class Route:
    profile: Profile
    arguments: dict[str, Any]
    """What every call to litellm is given."""
    prefill: Prefill
    prefill_arguments: dict[str, Any]
    marks_cache: bool
    priced_as: str | None
    """The model's key in litellm's price table."""
    missing_keys: tuple[str, ...]
