"""The event format: one flat JSON object a line, with LoongSuite Pilot's and OpenTelemetry GenAI's dotted keys."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, PlainSerializer, ValidationError, WithJsonSchema

from heal_observe.recorder import FORMAT_KEY, FORMAT_VERSION, EventName

# Written as a decimal string, because a reader that holds numbers as doubles would round it.
Nanoseconds = Annotated[
    int,
    Field(ge=0),
    PlainSerializer(str, when_used="json"),
    WithJsonSchema({"type": ["string", "integer"], "pattern": "^[0-9]+$", "minimum": 0}),
]
SpanId = Annotated[str, Field(pattern="^[0-9a-f]{16}$")]
TraceId = Annotated[str, Field(pattern="^[0-9a-f]{32}$")]


class EventLogError(ValueError):
    """A log that this version of heal cannot read."""


def _optional(key: str) -> Any:
    return Field(default=None, alias=key)


class Message(BaseModel):
    """One message to or from a model. Each part has a `type`, such as `text` with a `content`."""

    model_config = ConfigDict(extra="allow", frozen=True, defer_build=True)

    role: str
    parts: list[dict[str, Any]]
    finish_reason: str | None = None


class Event(BaseModel):
    """One thing that happened in an agent's session. Other keys, such as `heal.*`, are extensions."""

    model_config = ConfigDict(extra="allow", frozen=True, defer_build=True, serialize_by_alias=True)

    format_version: int = Field(default=FORMAT_VERSION, alias=FORMAT_KEY, ge=1, le=FORMAT_VERSION)
    time_unix_nano: Nanoseconds
    observed_time_unix_nano: Nanoseconds | None = None
    id: str = Field(alias="event.id")
    name: EventName = Field(alias="event.name")
    user_id: str = Field(alias="user.id")
    agent_type: str = Field(alias="gen_ai.agent.type")
    provider: str = Field(alias="gen_ai.provider.name")

    session_id: str | None = _optional("gen_ai.session.id")
    turn_id: str | None = _optional("gen_ai.turn.id")
    step_id: str | None = _optional("gen_ai.step.id")
    turn_start: bool | None = _optional("gen_ai.turn.start")
    turn_end: bool | None = _optional("gen_ai.turn.end")
    trace_id: TraceId | None = None
    span_id: SpanId | None = None
    parent_span_id: str | None = None

    request_model: str | None = _optional("gen_ai.request.model")
    request_id: str | None = _optional("gen_ai.request.id")
    response_id: str | None = _optional("gen_ai.response.id")
    response_model: str | None = _optional("gen_ai.response.model")
    finish_reasons: list[str] | None = _optional("gen_ai.response.finish_reasons")
    time_to_first_token_ns: int | None = _optional("gen_ai.response.time_to_first_token")
    input_messages: list[Message] | None = _optional("gen_ai.input.messages")
    input_messages_delta: list[Message] | None = _optional("gen_ai.input.messages_delta")
    input_messages_hash: str | None = _optional("gen_ai.input.messages_hash")
    output_messages: list[Message] | None = _optional("gen_ai.output.messages")
    system_instructions: list[dict[str, Any]] | None = _optional("gen_ai.system_instructions")

    input_tokens: int | None = _optional("gen_ai.usage.input_tokens")
    output_tokens: int | None = _optional("gen_ai.usage.output_tokens")
    total_tokens: int | None = _optional("gen_ai.usage.total_tokens")
    cache_read_tokens: int | None = _optional("gen_ai.usage.cache_read.input_tokens")
    cache_creation_tokens: int | None = _optional("gen_ai.usage.cache_creation.input_tokens")
    input_cost: float | None = _optional("gen_ai.usage.input_cost")
    output_cost: float | None = _optional("gen_ai.usage.output_cost")
    total_cost: float | None = _optional("gen_ai.usage.total_cost")
    cache_read_cost: float | None = _optional("gen_ai.usage.cache_read.input_cost")
    cache_creation_cost: float | None = _optional("gen_ai.usage.cache_creation.input_cost")

    tool_name: str | None = _optional("gen_ai.tool.name")
    tool_call_id: str | None = _optional("gen_ai.tool.call.id")
    tool_arguments: Any = _optional("gen_ai.tool.call.arguments")
    tool_result: Any = _optional("gen_ai.tool.call.result")
    tool_duration_ms: int | None = _optional("gen_ai.tool.call.duration")

    error_type: str | None = _optional("error.type")
    error_message: str | None = _optional("error.message")
    http_status: int | None = _optional("http.response.status_code")

    host_name: str | None = _optional("host.name")
    service_name: str | None = _optional("service.name")
    git_domain: str | None = _optional("git.domain")
    git_repo: str | None = _optional("git.repo")
    git_branch: str | None = _optional("git.branch")
    workspace_path: str | None = _optional("workspace.path")
    workspace_root: str | None = _optional("workspace.current_root")

    @property
    def extensions(self) -> dict[str, Any]:
        return self.model_extra or {}


def read_events(path: Path) -> Iterator[Event]:
    """The events of a log, in order. Lines that a crash left half-written are skipped."""
    with path.open("rb") as lines:
        for number, line in enumerate(lines, 1):
            try:
                record = json.loads(line)
            except ValueError:
                continue
            match record:
                case {"heal.format_version": int(version)} if version > FORMAT_VERSION:
                    raise EventLogError(
                        f"{path} is in event format {version}, but this heal reads only {FORMAT_VERSION}. Upgrade heal."
                    )
                case _:
                    yield _validated(record, f"{path}, line {number}")


def _validated(record: Any, place: str) -> Event:
    try:
        return Event.model_validate(record)
    except ValidationError as error:
        first = error.errors()[0]
        raise EventLogError(f"{place}, is not an event: {' '.join(map(str, first['loc']))}: {first['msg']}") from error


def json_schema() -> str:
    """The text of docs/event.schema.json."""
    schema = {"$schema": "https://json-schema.org/draft/2020-12/schema", **Event.model_json_schema()}
    return json.dumps(schema, indent=2) + "\n"
