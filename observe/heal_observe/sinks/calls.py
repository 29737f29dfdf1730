"""Pairs a turn's events into calls of models and tools."""

from dataclasses import dataclass

from heal_observe.policy import Event
from heal_observe.sinks.turns import Turn, time_of


@dataclass
class Call:
    fields: Event
    """Of all its events."""
    start: int
    end: int
    opened: bool
    closed: bool

    @property
    def seconds(self) -> float | None:
        return (self.end - self.start) / 1e9 if self.opened and self.closed else None

    def join(self, event: Event, opens: bool) -> None:
        # Responses that share an id are one call, whose first count that is not zero holds.
        counted = {key: value for key, value in self.fields.items() if key.startswith("gen_ai.usage.") and value}
        self.fields = self.fields | event | counted
        self.end = time_of(event)
        self.opened, self.closed = self.opened or opens, self.closed or not opens


def model_calls(turn: Turn) -> list[Call]:
    return _paired(turn, "llm.request", "llm.response", "gen_ai.response.id", "gen_ai.step.id")


def tool_calls(turn: Turn) -> list[Call]:
    calls = _paired(turn, "tool.call", "tool.result", "gen_ai.tool.call.id", "gen_ai.tool.name")
    for call in calls:
        if not call.opened and (milliseconds := call.fields.get("gen_ai.tool.call.duration")):
            call.start, call.opened = max(call.end - milliseconds * 10**6, 0), True
    return calls


def _paired(turn: Turn, opening: str, closing: str, id_key: str, group_key: str) -> list[Call]:
    """By their id or their span's, else by their order within a group."""
    calls, by_id, waiting = list[Call](), dict[tuple[str, str], Call](), dict[object, Call]()
    events = (event for event in turn if event["event.name"] in (opening, closing))
    for event in sorted(events, key=lambda event: (time_of(event), event["event.name"] == closing)):
        opens, group = event["event.name"] == opening, event.get(group_key)
        ids = [(key, event[key]) for key in ("span_id", id_key) if key in event]
        call = next((by_id[key] for key in ids if key in by_id), None)
        if not call and not opens and (last := waiting.get(group)) and not last.closed:
            call = None if id_key in last.fields and id_key in event else last
        if call:
            call.join(event, opens)
        else:
            calls.append(call := Call(event, time_of(event), time_of(event), opens, not opens))
            waiting[group] = call
        by_id |= dict.fromkeys(ids, call)
    return calls
