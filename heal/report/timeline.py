"""Reads a turn's events back: what was done for each iteration, and the span trees of the failing tests."""

import contextlib
import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from heal.loop.result import Result

Event = Mapping[str, Any]
MOST_TRACES = 6
MOST_SPANS = 200
DEEPEST = 24
_ARGUMENT = "heal.argument."
_NOT_ARGUMENTS = ("code.", "heal.result", "heal.cpu_seconds", "heal.peak_bytes", "test.case.")


@dataclass
class Activity:
    """A call of the model or of a tool, or several alike in a row."""

    kind: str
    label: str
    start: float
    """In seconds since the turn began."""
    end: float
    times: int = 1
    error: str | None = None


@dataclass(frozen=True)
class Span:
    name: str
    place: str
    arguments: dict[str, object]
    result: str | None
    raised: str | None
    swallowed: bool
    milliseconds: float
    children: list["Span"] = field(default_factory=list["Span"])

    @property
    def tells(self) -> bool:
        """It, or a span beneath it, met an exception."""
        return bool(self.raised) or any(child.tells for child in self.children)


@dataclass(frozen=True)
class Trace:
    root: Span
    left_out: int


def events_of(result: Result, path: Path) -> list[Event]:
    """Of the result's own turn. A line that a kill cut short is passed over."""
    events: list[Event] = []
    for line in path.read_bytes().splitlines() if path.exists() else ():
        with contextlib.suppress(ValueError):
            events.append(json.loads(line))
    return [event for event in events if event.get("gen_ai.turn.id") == f"{result.run_id}:t{result.turn}"]


def author_of_patch(events: Iterable[Event]) -> str | None:
    """Where two models took turns: the one whose repair was kept last."""
    asked = author = None
    for event in events:
        if event["event.name"] == "llm.response":
            asked = event["gen_ai.request.model"]
        elif event.get("heal.outcome") in ("progress", "accepted") and event.get("heal.strategy") != "edge-tests":
            author = asked
    return author


def last_words(events: Iterable[Event]) -> str:
    """The model's last reply, if no candidate came of it. It may say why there is none."""
    said: list[Event] = []
    for event in events:
        if event.get("heal.event") == "iteration":
            said = []
        elif messages := event.get("gen_ai.output.messages"):
            said = messages[0]["parts"]
    return "".join(part["content"] for part in said if part["type"] == "text").strip()


def activities(events: list[Event]) -> list[list[Activity]]:
    """In stages: up to the first model call or edit, one for each iteration, and what came after the last."""
    stages: list[list[Activity]] = [[]]
    began: dict[str, float] = {}
    for event in events:
        now = (int(event["time_unix_nano"]) - int(events[0]["time_unix_nano"])) / 1e9
        name, tool = event["event.name"], event.get("gen_ai.tool.name")
        ends_iteration = event.get("heal.event") == "iteration"
        if len(stages) == 1 and (ends_iteration or name == "llm.request" or tool in ("recall", "edit")):
            stages.append([])
        if ends_iteration:
            stages.append([])
        elif name in ("llm.request", "tool.call"):
            began[event["span_id"]] = now
        elif name in ("llm.response", "tool.result"):
            label = event.get("heal.purpose") or tool or event["gen_ai.request.model"]
            start, stage = began.get(event["span_id"], now), stages[-1]
            if stage and stage[-1].label == label and not stage[-1].error:
                stage[-1].end, stage[-1].times = now, stage[-1].times + 1
            else:
                stage.append(Activity(tool or "model", label, start, now))
            stage[-1].error = event.get("error.type")
    return stages


def traces(events: Iterable[Event]) -> list[Trace]:
    """Each failing test as it was first traced, which is before any patch unless a patch broke it."""
    first: dict[str, list[Event]] = {}
    for event in events:
        if event.get("heal.event") == "trace":
            first.setdefault(event["heal.test"], event["heal.spans"])
    return [_tree(spans) for spans in list(first.values())[:MOST_TRACES]]


def _tree(records: list[Event]) -> Trace:
    """A parent comes before its children. Of many spans, those on the way to an exception are the ones kept."""
    by_id = {record["span_id"]: record for record in records}
    telling = [on_the_way for r in reversed(records) if r["events"] for on_the_way in _lineage(r, by_id)]
    wanted = set(list(dict.fromkeys([*telling, *by_id]))[:MOST_SPANS])
    root = _span(records[0])
    placed = {records[0]["span_id"]: (root, 0)}
    for record in records[1:]:
        parent, depth = placed.get(record["parent_span_id"], (root, DEEPEST))
        if record["span_id"] in wanted and depth < DEEPEST:
            parent.children.append(_span(record))
            placed[record["span_id"]] = parent.children[-1], depth + 1
    return Trace(root, len(records) - len(placed))


def _lineage(record: Event, by_id: Mapping[str, Event]) -> Iterator[str]:
    """Outermost first."""
    ids = [record["span_id"]]
    while (parent := by_id[ids[-1]]["parent_span_id"]) in by_id:
        ids.append(parent)
    return reversed(ids)


def _span(record: Event) -> Span:
    facts: Event = record["attributes"]
    exception: Event = record["events"][0]["attributes"] if record["events"] else {}
    return Span(
        name=record["name"],
        place=f"{facts['code.file.path']}:{facts.get('code.line.number')}" if "code.file.path" in facts else "",
        arguments={k.removeprefix(_ARGUMENT): v for k, v in facts.items() if not k.startswith(_NOT_ARGUMENTS)},
        result=facts.get("heal.result"),
        raised=f"{exception['exception.type']}: {exception['exception.message']}" if exception else None,
        swallowed=exception.get("heal.swallowed", False),
        milliseconds=(int(record["end_time_unix_nano"]) - int(record["start_time_unix_nano"])) / 1e6,
    )
