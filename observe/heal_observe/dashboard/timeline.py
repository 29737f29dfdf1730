"""Turns a session's events, whichever agent's, into the lines of a timeline."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, cast

from heal_observe.stats.figures import amount, dollars
from heal_observe.store.columns import parse_json

Event = Mapping[str, Any]
LONGEST_TEXT = 4000
MOST_SPANS = 200
_GIST = 200
_CONTENT = {
    "gen_ai.input.messages_delta": "Input",
    "gen_ai.input.messages": "Context",
    "gen_ai.output.messages": "Reply",
    "gen_ai.tool.call.arguments": "Arguments",
    "gen_ai.tool.call.result": "Result",
    "error.message": "Error",
    "heal.findings": "Findings",
    "heal.message": "Message",
}
_JSON = (*list(_CONTENT)[:5], "heal.spans", "extra")
_SAID_ELSEWHERE = {*_CONTENT, "heal.spans", "extra", "time"}


@dataclass(frozen=True)
class Span:
    depth: int
    name: str
    facts: str
    raised: str


@dataclass(frozen=True)
class Moment:
    id: str
    turn: str | None
    delegated: bool
    """A sub-agent's, and so shown within the turn that is under way."""
    kind: str
    """One of prompt, model, tool and note."""
    name: str
    title: str
    gist: str
    error: str | None
    at: float
    """Unix time."""
    seconds: float | None
    """How long the call took that this event ends."""
    texts: dict[str, str]
    fields: dict[str, str]
    spans: list[Span]


def turns(events: Sequence[Event]) -> list[list[Moment]]:
    found: list[list[Moment]] = []
    for moment in _moments(events):
        if not found or (not moment.delegated and moment.turn != found[-1][0].turn):
            found.append([])
        found[-1].append(moment)
    return found


def _moments(events: Sequence[Event]) -> Iterator[Moment]:
    asked: dict[str | None, float] = {}
    for stored in events:
        event = {key: parse_json(value) if key in _JSON else value for key, value in stored.items()}
        event = event.get("extra", {}) | event
        name, at, step = event["event.name"], event["time_unix_nano"] / 1e9, event.get("gen_ai.step.id")
        seconds = (stored.get("gen_ai.tool.call.duration") or 0) / 1000 or None
        if name == "llm.request":
            asked[step] = at
        elif name == "llm.response":
            seconds = round(at - asked.pop(step, at), 3) or None
        texts = {title: _cut(text) for key, title in _CONTENT.items() if (text := _words(event.get(key)))}
        kind, title, gist = _headline(stored, texts)
        yield Moment(
            id=stored["event.id"],
            turn=stored.get("gen_ai.turn.id"),
            delegated=stored.get("gen_ai.agent.scope") == "subagent",
            kind=kind,
            name=name,
            title=title,
            gist=" ".join(gist[:_GIST].split()),
            error=event.get("error.type"),
            at=at,
            seconds=seconds,
            texts=texts,
            fields={key: _cut(str(value), 500) for key, value in sorted(event.items()) if key not in _SAID_ELSEWHERE},
            spans=_spans(event.get("heal.spans")),
        )


def _headline(event: Event, texts: Mapping[str, str]) -> tuple[str, str, str]:
    """The kind, title and gist."""
    name, fact = event["event.name"], event.get("heal.event")
    if name.startswith("llm."):
        model = event.get("gen_ai.request.model") or event.get("gen_ai.response.model") or "model"
        tokens, cost = event.get("gen_ai.usage.total_tokens"), event.get("gen_ai.usage.total_cost")
        return (
            "model",
            model,
            _joined(tokens and f"{amount(tokens)} tokens", cost and dollars(cost), texts.get("Reply")),
        )
    if name in ("tool.call", "tool.result"):
        said = texts.get("Error") or texts.get("Arguments") or texts.get("Result")
        return "tool", event.get("gen_ai.tool.name", "tool"), _joined(event.get("heal.purpose"), said)
    if "Input" in texts or event.get("gen_ai.turn.start"):
        return "prompt", "Prompt", texts.get("Input", "")
    told = (
        "heal.outcome",
        "heal.strategy",
        "heal.reason" if fact == "end" else "heal.message",
        "heal.test",
        "gen_ai.skill.name",
    )
    title = event.get("heal.title") or (fact or ("end" if event.get("gen_ai.turn.end") else name)).capitalize()
    return "note", title, _joined(*map(event.get, told))


def _joined(*parts: object) -> str:
    return " · ".join(str(part) for part in parts if part)


def _words(value: Any, depth: int = 0) -> str:
    """Messages, arguments and results as plain text, whatever their shape."""
    if depth > 8 or not isinstance(value, list | dict):
        return "" if value is None else str(cast("object", value))
    if isinstance(value, list):
        return "\n".join(filter(None, (_words(item, depth + 1) for item in cast("list[Any]", value))))
    record = cast("dict[str, Any]", value)
    match record:
        case {"role": _, "parts": inner} | {"type": "text" | "reasoning", "content": inner}:
            return _words(inner, depth + 1)
        case {"type": "tool_call_response", "response": inner}:
            return _words(inner, depth + 1)
        case {"type": "tool_call", "name": name}:
            return f"→ {name}"
        case _:
            return "\n".join(f"{key}: {_words(inner, depth + 1)}" for key, inner in record.items())


def _cut(text: str, limit: int = LONGEST_TEXT) -> str:
    if len(text) <= limit:
        return text
    return f"{text[: limit // 2]}\n[{len(text) - limit:,} characters left out]\n{text[-limit // 2 :]}"


def _spans(records: Any) -> list[Span]:
    """The calls inside a test, each after its caller. Events from elsewhere may hold anything here."""
    depths: dict[str, int] = {}
    spans: list[Span] = []
    with contextlib.suppress(LookupError, TypeError, AttributeError):
        for record in records[:MOST_SPANS]:
            depths[record["span_id"]] = depth = depths.get(record["parent_span_id"], -1) + 1
            facts: Event = record["attributes"]
            given = {key: value for key, value in facts.items() if key.startswith("heal.argument.")}
            call = ", ".join(f"{key.removeprefix('heal.argument.')}={value}" for key, value in given.items())
            result = f" → {facts['heal.result']}" if "heal.result" in facts else ""
            errors = (event["attributes"] for event in record["events"])
            raised = "; ".join(f"{error['exception.type']}: {error['exception.message']}" for error in errors)
            spans.append(
                Span(
                    depth,
                    record["name"],
                    _cut(f"({call}){result}", 500) if depth else "",
                    raised.partition("\n")[0][:500],
                )
            )
    return spans
