"""Loads one of heal's own runs straight from its events file, which needs neither converters nor a store."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import orjson

from heal_observe.store.columns import NewerEvent, fitted, parse_json
from heal_observe.trajectory.assembly import Record, assemble
from heal_observe.trajectory.secrecy import Veil
from heal_observe.trajectory.turns import Trajectory, TrajectoryError

_CONTENT = {
    "other": "gen_ai.input.messages_delta",
    "llm.request": "gen_ai.input.messages",
    "llm.response": "gen_ai.output.messages",
    "tool.call": "gen_ai.tool.call.arguments",
    "tool.result": "gen_ai.tool.call.result",
}


def load_run(events: Path) -> Trajectory:
    """The run may still be under way."""
    try:
        trajectory = assemble(_records(events), Veil())
    except NewerEvent as error:
        raise TrajectoryError(f"{events}: {error}") from None
    if not trajectory:
        raise TrajectoryError(f"{events} has no messages")
    return trajectory


def _records(events: Path) -> Iterator[Record]:
    with events.open("rb") as lines:
        for line in lines:
            with suppress(ValueError):  # A crash can leave half a line.
                get = (event := fitted(parse_json(line))).get
                name = event["event.name"]
                content = get(_CONTENT.get(name, ""), get("error.message") if name == "tool.result" else None)
                yield Record(
                    session=get("gen_ai.session.id", ""),
                    id=event["event.id"],
                    name=name,
                    agent=get("gen_ai.agent.type"),
                    thread="",
                    step=get("gen_ai.step.id"),
                    tool=get("gen_ai.tool.name"),
                    call=get("gen_ai.tool.call.id"),
                    failed="error.type" in event,
                    purpose=get("heal.purpose"),
                    outcome=get("heal.outcome"),
                    opens=get("gen_ai.turn.start"),
                    tokens_in=get("gen_ai.usage.input_tokens"),
                    tokens_out=get("gen_ai.usage.output_tokens"),
                    tokens_thought=get("gen_ai.usage.reasoning.output_tokens"),
                    edits=None,
                    content=None if content is None else orjson.dumps(content),
                )
