"""Writes the events of a session as a converter tells it: prompts, replies, tool calls and their results.

An event's id comes from the log's own keys, so reading a record twice gives the same event.
"""

import os
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from math import floor
from time import time_ns
from typing import Any

from mmh3 import hash_bytes
from msgspec import MsgspecError

from heal_observe.collect.entries import OWN_LOG, Entries, as_json
from heal_observe.collect.sources import Source
from heal_observe.collect.thread import Reply, Thread, Time
from heal_observe.recorder import trace_of
from heal_observe.store.columns import Row

MALFORMED = (KeyError, TypeError, ValueError, AttributeError, IndexError, OverflowError, RecursionError, MsgspecError)
"""What a converter raises on a record of another shape than it expects."""
_OPEN_CALLS = 256
_NO_USAGE = (None,) * 6
_OBSERVED = "observed_time_unix_nano"
_HOST = os.uname().nodename
_from_iso = datetime.fromisoformat


def nanoseconds(moment: Any) -> Time:
    """From ISO 8601, which is UTC unless it says otherwise, or from Unix seconds or milliseconds. Else None."""
    try:
        parsed = _from_iso(moment)
        seconds = (parsed.replace(tzinfo=UTC) if parsed.tzinfo is None else parsed).timestamp()
    except (TypeError, ValueError):
        if not isinstance(moment, int | float) or not 0 < moment < 9e12:
            return None
        seconds = moment / 1000 if moment > 1e11 else moment
        return round(seconds * 1e6) * 1000 if seconds < 9e9 else None
    return floor(seconds * 1e6 + 0.5) * 1000 if 0.0 < seconds < 9e9 else None


def _amount(value: Any) -> float:
    """What is no count or cost is taken for 0, so that the others of its record still count."""
    try:
        return number if 0 <= (number := float(value)) < 2**40 else 0
    except MALFORMED:
        return 0


def _message(role: str, parts: list[Row]) -> bytes | None:
    return as_json([{"role": role, "parts": parts}])


@dataclass(frozen=True, eq=False)
class Surroundings:
    """What the scribes of one agent's logs share."""

    common: Row
    """What goes on each event."""
    entries: Entries
    captures: bool
    relatives: Sequence[Source]
    """All of this agent's logs."""
    relay: Callable[[object], None]
    """Takes an event that already follows the schema."""
    told: Callable[[], Mapping[str, Collection[str]]]
    """By session, the ids of the prompts and responses that earlier passes stored."""


class Scribe:
    def __init__(self, source: Source, thread: Thread, around: Surroundings, fallback_time: int) -> None:
        self.source = source
        self.thread = thread
        self.unknown = 0
        self.around = around
        self.relatives, self.relay, self.told = around.relatives, around.relay, around.told
        self._captures = around.captures
        seen = {_OBSERVED: time_ns(), **({"host.name": _HOST} if source.local else {})}
        self._fixed = {**around.common, "gen_ai.provider.name": source.agent.provider, **seen}
        self._agent = source.agent.name
        self._fallback_time = fallback_time
        self._entries = around.entries
        self._share(seen)

    def session(self, session: str, child: str | None = None) -> None:
        """Names the session of what follows; `child` names a sub-agent in it."""
        thread = self.thread
        if session != thread.session or child != thread.child:
            self.flush()
            self.thread = Thread(str(session), child and str(child), timed=thread.timed, notes=thread.notes)
            scope = {"gen_ai.agent.id": child, "gen_ai.agent.scope": "subagent"} if child else {}
            self._share({**self._fixed, "gen_ai.session.id": session, **scope})

    def describe(self, fields: Mapping[str, object]) -> None:
        """Adds text columns to all later events."""
        texts = {key: value for key, value in fields.items() if value and isinstance(value, str)}
        if not texts.items() <= self.thread.common.items():
            self._share(texts)

    def prompt(self, key: str, time: Time, text: str) -> None:
        self.close_reply()
        self.next_turn()
        asked = _message("user", [{"type": "text", "content": text}]) if self._captures else None
        self._entries.prompts.append((self._hash(key), self._place, self._tick(time), asked))

    def next_turn(self) -> None:
        thread = self.thread
        thread.turn, thread.step = thread.turn + 1, 0
        turn = f"{thread.session}{f':{thread.child}' if thread.child else ''}:t{thread.turn}"
        self._share({"gen_ai.turn.id": turn, "trace_id": trace_of(turn)})
        self._enter_step(1)

    def end_turn(self, key: str, time: Time, error: str | None = None, edits: Sequence[Row] = ()) -> None:
        self.close_reply()
        self.note(f"{key}:end", time, edits, ends=True, error=error)

    def note(
        self, key: str, time: Time, edits: Sequence[Row], ends: bool | None = None, error: str | None = None
    ) -> None:
        outcome = error, as_json(edits or None), self.thread.model
        self._entries.notes.append((self._hash(key), self._place, self._tick(time), ends, *outcome))

    def reply(self, key: str | None, time: Time, model: str | None = None) -> Reply:
        """Begins a model call, unless it is the current one. One without a key waits for `name_reply`."""
        thread = self.thread
        reply = thread.reply
        if reply is None or reply.key != key:
            if reply is not None or thread.parts:
                self.close_reply()
            if not thread.turn:
                self.next_turn()
            thread.step += 1
            self._enter_step(thread.step)
            reply = thread.reply = Reply(key, thread.clock)
        if model and type(model) is str:
            thread.model = model
        reply.time = self._tick(time)
        reply.records += 1
        return reply

    def name_reply(self, key: str, time: Time) -> None:
        if self.thread.reply is None:
            self.reply(key, time)
        else:
            self.thread.reply.key = key

    def say(self, text: object, kind: str = "text") -> None:
        if text and self._captures:
            self.thread.parts.append({"type": kind, "content": text})

    def usage(
        self, tokens_in: Any, out: Any, read: Any = 0, written: Any = 0, reasoning: Any = None, cost: Any = None
    ) -> None:
        """Of the current model call. `tokens_in` includes the cache's. Counts that would shrink are ignored."""
        try:
            bits = tokens_in | out | read | written | (0 if reasoning is None else reasoning)
        except TypeError:
            bits = -1
        if bits >> 40:
            tokens_in, out, read, written = (int(_amount(count)) for count in (tokens_in, out, read, written))
            reasoning = None if reasoning is None else int(_amount(reasoning))
        if (reply := self.thread.reply) is not None and not (reply.usage and out < reply.usage[1]):
            reply.usage = tokens_in, out, read, written, reasoning, (cost and _amount(cost)) or None

    def call(self, key: str, time: Time, name: str, arguments: object, edits: Sequence[Row] = ()) -> None:
        """`edits` count once the result shows no failure."""
        thread = self.thread
        given = as_json(arguments) if self._captures else None
        self._entries.calls.append((self._hash(key), self._place, self._tick(time), key, name, given))
        thread.calls[f"{key}"] = name, time, thread.step_id, edits
        if len(thread.calls) > _OPEN_CALLS:
            del thread.calls[next(iter(thread.calls))]
        if self._captures and thread.reply is not None:
            thread.parts.append({"type": "tool_call", "id": key, "name": name})

    def result(
        self,
        key: str,
        time: Time,
        output: object,
        failed: object = False,
        edits: Sequence[Row] = (),
        milliseconds: float | None = None,
    ) -> None:
        thread, digest, got = self.thread, self._hash(key), as_json(output) if self._captures else None
        name, began, step, planned = thread.calls.pop(f"{key}", None) or (None, None, thread.step_id, ())
        place = self._place if step == thread.step_id else self._place_of(step)
        milliseconds = milliseconds or (time and began and (time - began) / 1e6)
        took = (round(milliseconds) or 1) if milliseconds and 0.0 < milliseconds < 1e12 else None
        error = made = model = None
        if failed:
            error = "tool_error"
        elif edits or planned:
            made, model = as_json(edits or planned), thread.model
        self._entries.results.append((digest, place, self._tick(time), key, name, got, took, error, made, model))

    def close_reply(self) -> None:
        thread = self.thread
        if thread.reply is not None:
            self.flush()
            thread.reply = None
        thread.parts = []

    def flush(self) -> None:
        """Writes the current model call as it stands. If it grows, a greater revision replaces it."""
        thread = self.thread
        if (reply := thread.reply) is None or reply.key is None:
            return
        usage, time = reply.usage, reply.time
        revision = (usage[1] << 20 if usage else 0) | (0 if thread.child else OWN_LOG) | reply.records % OWN_LOG
        if revision == reply.sent:
            return
        began = None
        if reply.sent is None:
            began = reply.began if 0 < reply.began < time else time
        reply.sent = revision
        said = _message("assistant", thread.parts) if thread.parts else None
        told = said, reply.id, reply.finish_reasons, reply.ends_turn
        head = self._hash(reply.key), self._place, time, began, revision, thread.model
        self._entries.responses.append(head + told + (usage or _NO_USAGE))

    def digest(self, key: object) -> str:
        """What the ids of a key's events begin with."""
        return self._hash(key).hex()

    def restate(self) -> None:
        """Notes down where the thread stands, as is needed after each change and each commit."""
        self._context = len(self._entries.contexts)
        self._entries.contexts.append(self.thread.common)
        self._place = self._place_of(self.thread.step_id)

    def _hash(self, key: object) -> bytes:
        if key is None:
            raise ValueError("a record lacks its id")
        return hash_bytes(f"{self._agent}:{key}")

    def _share(self, fields: Row) -> None:
        self.thread.common = self.thread.common | fields
        self.restate()

    def _enter_step(self, number: int) -> None:
        thread = self.thread
        thread.step_id = step = f"{thread.common['gen_ai.turn.id']}:s{number}"
        self._place = self._place_of(step)

    def _place_of(self, step: str | None) -> int:
        places = self._entries.places
        places.append((self._context, step))
        return len(places) - 1

    def _tick(self, time: Time) -> int:
        """Events without a time keep their order, a microsecond apart."""
        thread = self.thread
        if time:
            thread.timed = True
        else:
            time = max(thread.clock + 1000, 0 if thread.timed else self._fallback_time)
        thread.clock = time
        return time
