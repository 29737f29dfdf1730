"""Qoder's transcripts, and the tokens in the database of its IDE, whose messages are encrypted.

The two share no ids of calls. So in a session that both have, they are paired in order, and each pair is one event.
"""

import sqlite3
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain

from heal_observe.collect import records
from heal_observe.collect.converters import claude_code
from heal_observe.collect.declarations import Kind
from heal_observe.collect.scribe import MALFORMED, Scribe, Surroundings, nanoseconds
from heal_observe.collect.sources import Source
from heal_observe.store.columns import Row, parse_json
from heal_observe.store.tail import Tail


@dataclass(frozen=True)
class _Counted:
    """A model call, as the database has it."""

    key: str
    tokens: tuple[object, object, object]


def convert_line(line: bytes, scribe: Scribe) -> None:
    _tell(claude_code.parsed(line), scribe)


def convert_message(row: Row, scribe: Scribe) -> None:
    if not (counted := _counted(row)):
        return
    notes, session = scribe.thread.notes, row["session_id"]
    if session != notes.get("session"):
        scribe.close_reply()
        notes.clear()
        notes |= {"session": session, "place": 0}
        _tell_transcript_again(session, scribe)
        scribe.session(session)
    notes["place"] += 1
    if notes["place"] <= notes.get("calls", 0):
        return
    if notes.get("request") != row["request_id"]:
        notes["request"] = row["request_id"]
        scribe.close_reply()
        scribe.next_turn()
    scribe.reply(counted.key, nanoseconds(row["gmt_create"]))
    scribe.usage(*counted.tokens)


def _tell_transcript_again(session: str, scribe: Scribe) -> None:
    """The database may have tokens that it lacked when the transcript was read."""
    if transcript := _transcripts(scribe).get(session):
        unknown = scribe.unknown
        with suppress(OSError):
            for line in chain.from_iterable(records.chunks(transcript.path)):
                with suppress(*MALFORMED):
                    convert_line(line, scribe)
        scribe.close_reply()
        scribe.unknown = unknown


def _tell(row: claude_code.Record, scribe: Scribe) -> None:
    counted = _partner(row, scribe)
    # A call that the database told first keeps its id.
    told = counted and f"{scribe.digest(counted.key)}-response" in scribe.told().get(row.session_id or "", ())
    claude_code.tell(row, scribe, counted.key if counted and told else None)
    if counted and (reply := scribe.thread.reply):
        reply.records += bool(told)  # So that it replaces the database's.
        if told or not (reply.usage and any(reply.usage[:2])):
            scribe.usage(*counted.tokens)


def _partner(row: claude_code.Record, scribe: Scribe) -> _Counted | None:
    message, notes = row.message, scribe.thread.notes
    if row.type != "assistant" or row.agent_id or row.is_sidechain or not isinstance(message, claude_code.Message):
        return None
    if message.model == claude_code.SYNTHETIC:
        return None
    if (call := message.id or row.uuid) != notes.get("call"):
        notes["call"], notes["calls"] = call, notes.get("calls", 0) + 1
    partners = _in_databases(scribe.around).get(row.session_id or "", [])
    place: int = notes["calls"]
    return partners[place - 1] if place <= len(partners) else None


def _counted(row: Row) -> _Counted | None:
    if not row["token_info"] or not (tokens := parse_json(row["token_info"])):
        return None
    counts = tokens["prompt_tokens"], tokens.get("completion_tokens"), tokens.get("cached_tokens")
    return _Counted(f"{row['session_id']}:{row['id']}", counts)


@lru_cache(maxsize=1)
def _in_databases(around: Surroundings) -> dict[str, list[_Counted]]:
    sessions = dict[str, list[_Counted]]()
    for source in {source.path: source for source in around.relatives if source.input.kind is Kind.SQLITE}.values():
        with suppress(OSError, sqlite3.Error):
            for row in records.rows(source, Tail()):
                with suppress(*MALFORMED):
                    if counted := _counted(row):
                        sessions.setdefault(row["session_id"], []).append(counted)
    return sessions


@lru_cache(maxsize=1)
def _transcripts(scribe: Scribe) -> dict[str, Source]:
    return {source.name: source for source in scribe.relatives if source.input.kind is Kind.LINES}
