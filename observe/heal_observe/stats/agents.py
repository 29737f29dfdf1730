"""All agents side by side, by measures that the common schema gives for each."""

from dataclasses import dataclass
from datetime import date
from typing import Any

from heal_observe.stats.ledger import Ledger, share

MOST_TOOLS = 8


@dataclass(frozen=True)
class Tool:
    agent: str
    name: str | None
    """None stands for all but the agent's most used."""
    calls: int
    failures: int
    timed_calls: int
    seconds: float | None

    @property
    def seconds_per_call(self) -> float | None:
        return share(self.seconds, self.timed_calls)


@dataclass(frozen=True)
class Agent:
    name: str
    events: int
    sessions: int
    turns: int
    """Each begins with a person's request."""
    completed: int
    steps: int
    input_tokens: int | None
    output_tokens: int | None
    tokens: int | None
    cached_tokens: int | None
    cost: float | None
    setbacks: int
    corrections: int
    tools: list[Tool]

    @property
    def cache_use(self) -> float | None:
        return share(self.cached_tokens, self.input_tokens)

    @property
    def completion(self) -> float | None:
        return share(self.completed, self.turns)

    @property
    def self_correction(self) -> float | None:
        return share(self.corrections, self.setbacks)

    @property
    def steps_per_turn(self) -> float | None:
        return share(self.steps, self.turns)

    @property
    def tool_calls(self) -> int:
        return sum(tool.calls for tool in self.tools)

    @property
    def tool_seconds(self) -> float | None:
        return sum(tool.seconds or 0 for tool in self.tools) or None


@dataclass(frozen=True)
class Usage:
    day: date
    agent: str
    tokens: int


def agents(ledger: Ledger) -> list[Agent]:
    """The one that used the most tokens first."""
    tools = ledger.ask("tools", Tool, most=MOST_TOOLS)
    rows = ledger.ask("agents", dict[str, Any])
    return [Agent(**row, tools=[tool for tool in tools if tool.agent == row["name"]]) for row in rows]


def daily_usage(ledger: Ledger) -> list[Usage]:
    return ledger.ask("usage", Usage)
