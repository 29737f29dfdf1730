"""Writes the events of a session as a converter tells it: prompts, replies, tool calls and their results.

An event's id comes from the log's own keys, so reading a record twice gives the same event.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from hashlib import sha256
from typing import Any

from mmh3 import hash_bytes

from heal_observe.collect.prices import list_price
from heal_observe.collect.sources import Source
from heal_observe.store.columns import REVISION, Row

Time = int | None
"""Nanoseconds, or None where the log has no times."""
MALFORMED = (KeyError, TypeError, ValueError, AttributeError, IndexError, OverflowError, RecursionError)
"""What a converter raises on a record of another shape than it expects."""
_OPEN_CALLS = 256


def nanoseconds(moment: str | float | None) -> Time:
    """From ISO 8601, which is UTC unless it says otherwise, or from Unix seconds or milliseconds."""
    if not moment:
        return None
    if isinstance(moment, str):
        parsed = datetime.fromisoformat(moment)
        seconds = (parsed if parsed.tzinfo else parsed.replace(tzinfo=UTC)).timestamp()
    else:
        seconds = moment / 1000 if moment > 1e11 else moment
    return round(seconds * 1e6) * 1000 if 0 < seconds < 9e9 else None


@dataclass
class Thread:
    """All that is needed to go on where the last pass ended. It is stored as JSON."""

    session: str = ""
    turn: int = 0
    step: int = 0
    clock: int = 0
    """When the last thing happened, which is when the next model call starts."""
    model: str | None = None
    common: Row = field(default_factory=Row)
    """What goes on each event."""
    reply: Row | None = None
    """The latest model call, which later records may add to."""
    parts: list[Row] = field(default_factory=list[Row])
    calls: dict[str, list[Any]] = field(default_factory=dict[str, list[Any]])
    """The name, time, step and edits of each tool call that awaits its result."""
    notes: Row = field(default_factory=Row)
    """The converter's own. Never content."""


class Scribe:
    def __init__(
        self,
        source: Source,
        thread: Thread,
        common: Row,
        emit: Callable[[Row, bool], None],
        *,
        captures: bool,
        fallback_time: int,
        relatives: Sequence[Source],
        relay: Callable[[object], None],
    ) -> None:
        self.source = source
        self.thread = thread
        self.unknown = 0
        self.relatives = relatives
        """All of this agent's logs."""
        self.relay = relay
        """Takes an event that already follows the schema."""
        self._fixed = common
        self._emit = emit
        self._captures = captures
        self._fallback_time = fallback_time

    def session(self, session: str, child: str | None = None) -> None:
        """Names the session of what follows; `child` names a sub-agent in it."""
        thread = self.thread
        if session != thread.session or child != thread.common.get("gen_ai.agent.id"):
            self.flush()
            self.thread = Thread(session, common={**self._fixed, "gen_ai.session.id": session}, notes=thread.notes)
            if child:
                self.thread.common |= {"gen_ai.agent.id": child, "gen_ai.agent.scope": "subagent"}

    def describe(self, fields: Mapping[str, object]) -> None:
        """Adds text columns to all later events."""
        self.thread.common.update({key: value for key, value in fields.items() if value and isinstance(value, str)})

    def prompt(self, key: str, time: Time, text: str) -> None:
        self.close_reply()
        self.next_turn()
        event = self._event("other", f"{self._digest(key)}-prompt", self._tick(time))
        event["gen_ai.turn.start"] = True
        if self._captures:
            event["gen_ai.input.messages_delta"] = [{"role": "user", "parts": [{"type": "text", "content": text}]}]
        self._emit(event, True)

    def next_turn(self) -> None:
        thread = self.thread
        thread.turn, thread.step = thread.turn + 1, 0
        child = thread.common.get("gen_ai.agent.id")
        turn = f"{thread.session}{f':{child}' if child else ''}:t{thread.turn}"
        thread.common |= {"gen_ai.turn.id": turn, "trace_id": sha256(turn.encode()).hexdigest()[:32]}
        self._enter_step(1)

    def end_turn(self, key: str, time: Time, error: str | None = None, edits: Sequence[Row] = ()) -> None:
        self.close_reply()
        fields = {"gen_ai.turn.end": True, "error.type": error, "heal.edits": edits or None}
        self.note(f"{key}:end", time, fields)

    def note(self, key: str, time: Time, fields: Row) -> None:
        event = self._event("other", f"{self._digest(key)}-note", self._tick(time))
        self._emit(event | {"gen_ai.request.model": self.thread.model} | fields, False)

    def reply(self, key: str | None, time: Time, model: str | None = None) -> Row:
        """Begins a model call, unless it is the current one. One without a key waits for `name_reply`."""
        thread = self.thread
        reply = thread.reply
        if reply is None or reply["key"] != key:
            self.close_reply()
            if not thread.turn:
                self.next_turn()
            thread.step += 1
            self._enter_step(thread.step)
            reply = thread.reply = {"key": key, "began": thread.clock, "records": 0, "fields": {}, "sent": None}
        thread.model = model or thread.model
        reply["time"] = self._tick(time)
        reply["records"] += 1
        return reply["fields"]

    def name_reply(self, key: str, time: Time) -> None:
        if self.thread.reply is None:
            self.reply(key, time)
        else:
            self.thread.reply["key"] = key

    def say(self, text: object, kind: str = "text") -> None:
        if text and self._captures:
            self.thread.parts.append({"type": kind, "content": text})

    def usage(
        self, tokens_in: Any, out: Any, read: Any = 0, written: Any = 0, reasoning: Any = None, cost: Any = None
    ) -> None:
        """Of the current model call. `tokens_in` includes the cache's. Counts that would shrink are ignored."""
        tokens_in, out, read, written = int(tokens_in or 0), int(out or 0), int(read or 0), int(written or 0)
        reasoning = None if reasoning is None else int(reasoning)
        if (tokens_in | out | read | written | (reasoning or 0)) >> 40:
            raise ValueError("no count of tokens")
        if (reply := self.thread.reply) and out >= reply["fields"].get("gen_ai.usage.output_tokens", 0):
            price = float(cost or 0) or list_price(
                self.thread.model or "", tokens_in - read - written, read, written, out
            )
            reply["fields"] |= {
                "gen_ai.usage.input_tokens": tokens_in,
                "gen_ai.usage.output_tokens": out,
                "gen_ai.usage.total_tokens": tokens_in + out,
                "gen_ai.usage.cache_read.input_tokens": read,
                "gen_ai.usage.cache_creation.input_tokens": written,
                "gen_ai.usage.reasoning.output_tokens": reasoning,
                "gen_ai.usage.total_cost": price,
            }

    def call(self, key: str, time: Time, name: str, arguments: object, edits: Sequence[Row] = ()) -> None:
        """`edits` count once the result shows no failure."""
        thread, digest = self.thread, self._digest(key)
        event = self._event("tool.call", f"{digest}-call", self._tick(time))
        event["span_id"], event["gen_ai.tool.name"], event["gen_ai.tool.call.id"] = digest[:16], name, key
        if self._captures:
            event["gen_ai.tool.call.arguments"] = arguments
            if thread.reply:
                thread.parts.append({"type": "tool_call", "id": key, "name": name})
        self._emit(event, True)
        thread.calls[key] = [name, time, event.get("gen_ai.step.id"), event.get("parent_span_id"), edits]
        if len(thread.calls) > _OPEN_CALLS:
            del thread.calls[next(iter(thread.calls))]

    def result(
        self,
        key: str,
        time: Time,
        output: object,
        failed: object = False,
        edits: Sequence[Row] = (),
        milliseconds: float | None = None,
    ) -> None:
        digest = self._digest(key)
        event = self._event("tool.result", f"{digest}-result", self._tick(time))
        event["span_id"], event["gen_ai.tool.call.id"] = digest[:16], key
        if call := self.thread.calls.pop(key, None):
            event["gen_ai.tool.name"], began, event["gen_ai.step.id"], event["parent_span_id"], planned = call
            milliseconds = milliseconds or (time and began and (time - began) / 1e6)
            edits = edits or planned
        if milliseconds and 0 < milliseconds < 1e12:
            event["gen_ai.tool.call.duration"] = round(milliseconds) or 1
        if failed:
            event["error.type"] = "tool_error"
        elif edits:
            event["heal.edits"], event["gen_ai.request.model"] = edits, self.thread.model
        if self._captures:
            event["gen_ai.tool.call.result"] = output
        self._emit(event, True)

    def close_reply(self) -> None:
        if self.thread.reply:
            self.flush()
            self.thread.reply = None
        self.thread.parts = []

    def flush(self) -> None:
        """Writes the current model call as it stands. If it grows, a greater revision replaces it."""
        thread = self.thread
        if not (reply := thread.reply) or reply["key"] is None:
            return
        own = "gen_ai.agent.scope" not in thread.common  # A sub-agent's log may repeat its parent's calls.
        revision = reply["fields"].get("gen_ai.usage.output_tokens", 0) << 20 | own << 19 | reply["records"] % 2**19
        if revision == reply["sent"]:
            return
        digest = self._digest(reply["key"])
        event = self._event("llm.request", f"{digest}-request", min(reply["began"] or reply["time"], reply["time"]))
        event["span_id"], event["gen_ai.request.model"], event[REVISION] = digest[:16], thread.model, int(own)
        if reply["sent"] is None:
            self._emit(event, False)
        reply["sent"] = revision
        event = event | reply["fields"]
        event["event.name"], event["event.id"] = "llm.response", f"{digest}-response"
        event["time_unix_nano"], event["gen_ai.response.model"], event[REVISION] = reply["time"], thread.model, revision
        if thread.parts:
            event["gen_ai.output.messages"] = [{"role": "assistant", "parts": thread.parts}]
        self._emit(event, True)

    def _enter_step(self, number: int) -> None:
        common = self.thread.common
        common["gen_ai.step.id"] = step = f"{common['gen_ai.turn.id']}:s{number}"
        common["parent_span_id"] = sha256(step.encode()).hexdigest()[:16]

    def _event(self, name: str, event_id: str, time: int) -> Row:
        event = self.thread.common.copy()
        event["event.name"], event["event.id"], event["time_unix_nano"] = name, event_id, time
        return event

    def _tick(self, time: Time) -> int:
        """Events without a time keep their order, a microsecond apart."""
        thread = self.thread
        thread.clock = time or max(thread.clock + 1000, self._fallback_time if not thread.notes.get("timed") else 0)
        if time:
            thread.notes["timed"] = True
        return thread.clock

    def _digest(self, key: str) -> str:
        return hash_bytes(f"{self.source.agent.name}:{key}").hex()
