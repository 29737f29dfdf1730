"""Appends a turn's events to a log as they happen, masked. It needs no pydantic, so a run starts without it."""

import getpass
import hashlib
import json
import os
import threading
import time
import uuid
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Any, Self

from heal_observe.masking import Masker

FORMAT_KEY = "heal.format_version"
FORMAT_VERSION = 1

Fields = Mapping[str, object]
Listener = Callable[[Mapping[str, Any]], None]


class EventName(StrEnum):
    LLM_REQUEST = "llm.request"
    LLM_RESPONSE = "llm.response"
    TOOL_CALL = "tool.call"
    TOOL_RESULT = "tool.result"
    OTHER = "other"
    AGENT_INPUT = "agent.input"
    AGENT_INVOKE = "gen_ai.agent.invoke"
    AGENT_RESULT = "gen_ai.agent.result"
    SKILL_USE = "skill.use"
    TOOL_APPROVE = "tool.approve"
    GUARDRAIL_EVALUATION = "guardrail.evaluation"


@dataclass
class Call:
    """What the caller learns while a tool or a model runs. It goes on the closing event."""

    result: object = None
    fields: dict[str, object] = field(default_factory=dict[str, object])


class Recorder:
    """Safe to share between threads. `common` goes on every event, and a field that is None is left out."""

    def __init__(
        self,
        path: Path,
        session_id: str,
        masker: Masker,
        common: Fields,
        turn: int = 1,
        listeners: Sequence[Listener] = (),
    ) -> None:
        self._path = path
        self._masker = masker
        self._listeners = listeners
        self._turn_id = f"{session_id}:t{turn}"
        self._step = 1
        self._lock = threading.RLock()  # Re-entrant, for a listener that emits.
        self._common: dict[str, object] = {
            FORMAT_KEY: FORMAT_VERSION,
            "user.id": _user(),
            "host.name": os.uname().nodename,
            "gen_ai.agent.type": "heal",
            "gen_ai.provider.name": "none",
            "gen_ai.session.id": session_id,
            "gen_ai.turn.id": self._turn_id,
            "trace_id": trace_of(self._turn_id),
            **self._masked(common),
        }

    def __enter__(self) -> Self:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(self._path, os.O_RDWR | os.O_APPEND | os.O_CREAT, 0o600)
        self._log = os.fdopen(descriptor, "ab", buffering=0)
        size = os.fstat(descriptor).st_size
        self._mid_line = size > 0 and os.pread(descriptor, 1, size - 1) != b"\n"
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._log.close()

    def next_step(self) -> None:
        with self._lock:
            self._step += 1

    def emit(self, name: str, fields: Fields) -> None:
        """Records one event. `name` is one of `EventName`."""
        masked = self._masked(fields)
        with self._lock:
            now = str(time.time_ns())
            event = {
                "event.name": EventName(name).value,
                "event.id": str(uuid.uuid4()),
                "time_unix_nano": now,
                "observed_time_unix_nano": now,
                **self._common,
                **self._new_span(),
                **masked,
            }
            self._append(event)
            for listener in self._listeners:
                listener(event)

    @contextmanager
    def tool(self, name: str, arguments: object, fields: Fields | None = None) -> Generator[Call]:
        """Records `tool.call` now and `tool.result` afterwards, with `fields` on both."""
        pair = {
            **self._new_span(),
            "gen_ai.tool.name": name,
            "gen_ai.tool.call.id": str(uuid.uuid4()),
            **(fields or {}),
        }
        self.emit(EventName.TOOL_CALL, {**pair, "gen_ai.tool.call.arguments": arguments})
        started = time.monotonic()
        with self._closed_by(EventName.TOOL_RESULT, pair) as call:
            try:
                yield call
            finally:
                milliseconds = max(1, round((time.monotonic() - started) * 1000))
                pair |= {"gen_ai.tool.call.result": call.result, "gen_ai.tool.call.duration": milliseconds}

    @contextmanager
    def llm(self, fields: Fields) -> Generator[Call]:
        """Records `llm.request` now and `llm.response` afterwards, which repeats `fields` but for the prompt."""
        pair = {**self._new_span(), **fields}
        self.emit(EventName.LLM_REQUEST, pair)
        prompt = ("gen_ai.input.", "gen_ai.system_instructions", "gen_ai.tool.definitions")
        repeated = {key: value for key, value in pair.items() if not key.startswith(prompt)}
        with self._closed_by(EventName.LLM_RESPONSE, repeated) as call:
            yield call

    @contextmanager
    def _closed_by(self, name: EventName, fields: Fields) -> Generator[Call]:
        call = Call()
        try:
            yield call
        except BaseException as error:
            call.fields = {"error.type": type(error).__name__, "error.message": str(error) or None, **call.fields}
            raise
        finally:
            self.emit(name, {**fields, **call.fields})

    def _new_span(self) -> dict[str, object]:
        step_id = f"{self._turn_id}:s{self._step}"
        return {"gen_ai.step.id": step_id, "span_id": os.urandom(8).hex(), "parent_span_id": span_of(step_id)}

    def _masked(self, fields: Fields) -> dict[str, object]:
        return {key: self._masker.mask_json(value) for key, value in fields.items() if value is not None}

    def _append(self, event: Fields) -> None:
        # ASCII escapes carry lone surrogates, which UTF-8 cannot.
        line = b"\n" * self._mid_line + json.dumps(event, separators=(",", ":")).encode() + b"\n"
        self._mid_line = True
        while line:  # One write, unless the disk fills up: then the next one raises.
            line = line[self._log.write(line) :]
        self._mid_line = False


def trace_of(turn_id: str) -> str:
    return hashlib.sha256(turn_id.encode()).hexdigest()[:32]


def span_of(step_id: str) -> str:
    return hashlib.sha256(step_id.encode()).hexdigest()[:16]


def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container's user may have no name.
        return str(os.getuid())
