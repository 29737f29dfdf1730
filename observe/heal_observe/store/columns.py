"""The columns of `log`, and how an event from elsewhere is fitted to them."""

import contextlib
import json
import math
from collections.abc import Callable, Mapping
from typing import Any, cast

import orjson

from heal_observe.recorder import FORMAT_KEY, FORMAT_VERSION, EventName

Row = dict[str, Any]
ID, TIME = "event.id", "time_unix_nano"
REVISION = "heal.revision"
"""Of two events with one id the first is kept, unless the second has a greater revision."""

_NAMES_BY_TYPE = {
    "VARCHAR": """
        event.id event.name user.id gen_ai.agent.type gen_ai.provider.name gen_ai.session.id gen_ai.turn.id
        gen_ai.step.id trace_id span_id parent_span_id gen_ai.agent.id gen_ai.agent.name gen_ai.agent.scope
        gen_ai.subagent.parent_tool_call.id gen_ai.request.model gen_ai.request.id gen_ai.response.id
        gen_ai.response.model gen_ai.input.messages_hash gen_ai.tool.name gen_ai.tool.call.id gen_ai.skill.name
        error.type error.message host.name service.name git.domain git.repo git.branch workspace.path
        workspace.current_root heal.event heal.version heal.purpose heal.test heal.title heal.strategy
        heal.fingerprint heal.outcome heal.message heal.command heal.reason heal.sandbox""",
    "BIGINT": """
        time_unix_nano observed_time_unix_nano gen_ai.response.time_to_first_token gen_ai.usage.input_tokens
        gen_ai.usage.output_tokens gen_ai.usage.total_tokens gen_ai.usage.cache_read.input_tokens
        gen_ai.usage.cache_creation.input_tokens gen_ai.usage.reasoning.output_tokens gen_ai.tool.call.duration
        http.response.status_code heal.format_version heal.revision heal.iteration heal.iterations heal.fixed""",
    "DOUBLE": """
        gen_ai.usage.input_cost gen_ai.usage.output_cost gen_ai.usage.total_cost gen_ai.usage.cache_read.input_cost
        gen_ai.usage.cache_creation.input_cost heal.seconds""",
    "BOOLEAN": "gen_ai.turn.start gen_ai.turn.end",
    "VARCHAR[]": "gen_ai.response.finish_reasons heal.findings heal.files",
    "JSON": """
        gen_ai.input.messages gen_ai.input.messages_delta gen_ai.output.messages gen_ai.system_instructions
        gen_ai.tool.call.arguments gen_ai.tool.call.result heal.spans heal.edits extra""",
}
COLUMNS = {name: kind for kind, names in _NAMES_BY_TYPE.items() for name in names.split()}
"""Each column's DuckDB type. `extra` is an object of the keys that have no column, or a value of another type."""

_EVENT_NAMES = {name.value: name.value for name in EventName} | {
    "gen_ai.model.request": "llm.request",
    "gen_ai.model.response": "llm.response",
    "gen_ai.tool.call": "tool.call",
    "gen_ai.tool.result": "tool.result",
}


class BadEvent(ValueError):
    """A record that cannot be stored as an event."""


class NewerEvent(Exception):
    """An event of a later format. It must not be skipped as damaged, since an upgrade can read it."""


def parse_json(text: bytes | str) -> Any:
    """Also reads what Python and JavaScript write but orjson refuses: a BOM, NaN, half of a character."""
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError:
        try:
            text = text if isinstance(text, str) else text.decode(json.detect_encoding(text), "replace")
            lenient = json.loads(text, parse_constant=lambda _: None, strict=False)
        except RecursionError:
            raise ValueError("JSON is nested too deeply") from None
        return orjson.loads(json.dumps(lenient, ensure_ascii=False).encode(errors="replace"))


def encoded(value: object) -> bytes:
    """A line of JSON."""
    try:
        return orjson.dumps(value, option=orjson.OPT_APPEND_NEWLINE)
    except TypeError:  # Half of a surrogate pair, a huge integer, or very deep nesting.
        try:
            plain = parse_json(json.dumps(value))
            return json.dumps(plain, ensure_ascii=False, separators=(",", ":")).encode() + b"\n"
        except (TypeError, ValueError, RecursionError) as error:
            raise BadEvent(f"an event is not plain JSON: {error}") from None


def fitted(event: object) -> Row:
    """The event as a row. Its values may all be strings, as LoongSuite Pilot's HTTP sink sends them."""
    if not isinstance(event, Mapping):
        raise BadEvent("an event must be a JSON object")
    row, extra = Row(), Row()
    for key, value in cast("Mapping[str, Any]", event).items():
        if value is not None:
            try:
                row[key] = _FITTERS[key](value)
            except (KeyError, ValueError, TypeError, OverflowError):
                extra[key] = value
    for key in ("event.id", "event.name", "time_unix_nano"):
        if row.get(key, "") == "":
            raise BadEvent(f"an event needs a valid {key}")
    if row.get(FORMAT_KEY, 1) > FORMAT_VERSION:
        raise NewerEvent(f"an event is in format {row[FORMAT_KEY]}, but this heal reads {FORMAT_VERSION}: upgrade heal")
    row["event.name"] = _EVENT_NAMES.get(row["event.name"], "other")
    return row | {"extra": extra} if extra else row


def fitted_value(name: str, value: Any) -> Any:
    return _FITTERS[name](value)


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def _integer(value: Any) -> int:
    if not 0 <= (number := int(value)) < 2**63:
        raise ValueError(value)
    return number


def _real(value: Any) -> float:
    if not math.isfinite(number := float(value)):
        raise ValueError(value)
    return number


def _boolean(value: Any) -> bool:
    return {"true": True, "false": False}[_text(value).lower()]


def _texts(value: Any) -> list[str]:
    items = _structure(value)
    return [_text(item) for item in cast("list[Any]", items if isinstance(items, list) else [items])]


def _structure(value: Any) -> Any:
    if isinstance(value, str) and value.startswith(("[", "{")):
        with contextlib.suppress(ValueError):
            return orjson.loads(value)
    return value


_BY_TYPE: dict[str, Callable[[Any], Any]] = {
    "VARCHAR": _text,
    "BIGINT": _integer,
    "DOUBLE": _real,
    "BOOLEAN": _boolean,
    "VARCHAR[]": _texts,
    "JSON": _structure,
}
_FITTERS = {name: _BY_TYPE[kind] for name, kind in COLUMNS.items() if name != "extra"}
