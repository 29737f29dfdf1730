"""The metrics, and what one turn adds to them. Those under `gen_ai` follow OpenTelemetry's conventions."""

from collections.abc import Iterator
from dataclasses import dataclass

from heal_observe.policy import Event
from heal_observe.sinks.calls import model_calls, tool_calls
from heal_observe.sinks.turns import Turn, time_of


@dataclass(frozen=True)
class Instrument:
    name: str
    unit: str
    description: str
    bounds: tuple[float, ...] = ()
    """A histogram's. A counter has none."""


def _doubling(first: float) -> tuple[float, ...]:
    return tuple(first * 2**power for power in range(14))


INSTRUMENTS = (
    TOKENS := Instrument("gen_ai.client.token.usage", "{token}", "Tokens a call", tuple(4**n for n in range(14))),
    MODEL_TIME := Instrument("gen_ai.client.operation.duration", "s", "Time of a model call", _doubling(0.01)),
    TOOL_TIME := Instrument("gen_ai.execute_tool.duration", "s", "Time of a tool or check", _doubling(0.01)),
    TURN_TIME := Instrument("gen_ai.invoke_agent.duration", "s", "Time of a turn", _doubling(0.5)),
    CACHED := Instrument("heal.cache.tokens", "{token}", "Input tokens read from or written to a cache"),
    COST := Instrument("heal.cost", "{USD}", "Cost of model calls, where it is known"),
    RUNS := Instrument("heal.runs", "{run}", "heal's runs, by outcome"),
    ITERATIONS := Instrument("heal.run.iterations", "{iteration}", "Candidate patches a run", (0, 1, 2, 3, 4, 5, 10)),
)


def measures(turn: Turn) -> Iterator[tuple[Instrument, Event, float]]:
    return ((instrument, labels, value) for instrument, labels, value in _measures(turn) if value is not None)


def _measures(turn: Turn) -> Iterator[tuple[Instrument, Event, float | None]]:
    yield TURN_TIME, _labels(turn[0]), (time_of(turn[-1]) - time_of(turn[0])) / 1e9
    for call in model_calls(turn):
        fields = call.fields
        labels = _labels(fields, "gen_ai.provider.name", "gen_ai.request.model") | {"gen_ai.operation.name": "chat"}
        yield MODEL_TIME, labels | _labels(fields, "error.type"), call.seconds
        yield COST, labels, fields.get("gen_ai.usage.total_cost")
        for kind in ("input", "output"):
            yield TOKENS, labels | {"gen_ai.token.type": kind}, fields.get(f"gen_ai.usage.{kind}_tokens")
        for use in ("read", "creation"):
            yield CACHED, labels | {"heal.cache.use": use}, fields.get(f"gen_ai.usage.cache_{use}.input_tokens")
    for call in tool_calls(turn):
        yield TOOL_TIME, _labels(call.fields, "gen_ai.tool.name", "error.type"), call.seconds
    for event in turn:
        if event.get("heal.event") == "end":
            yield RUNS, (labels := _labels(event, "heal.command", "heal.outcome")), 1
            yield ITERATIONS, labels, event.get("heal.iterations")


def _labels(event: Event, *keys: str) -> Event:
    return {key: event[key] for key in ("gen_ai.agent.type", *keys) if key in event}
