"""Tells which rows of a Codex fork only replay its parent."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache

import msgspec
from mmh3 import hash_bytes

from heal_observe.collect import records
from heal_observe.collect.converters.codex_rows import Damaged, Payload, Record, parsed
from heal_observe.collect.declarations import CollectError
from heal_observe.collect.scribe import MALFORMED, Scribe, nanoseconds

_PROMPTS = ("user_message", "task_started")
_QUICKEST_CALL = 500_000_000
"""Nanoseconds. No session starts, asks a model and has its answer sooner."""


def is_replayed(payload: Payload, scribe: Scribe) -> bool:
    return _mark(payload) in _inherited(scribe)


def _mark(payload: Payload) -> bytes:
    """What a row has in common with its replay, whose time may differ."""
    told = (getattr(payload, name, None) for name in ("info", "call_id", "turn_id", "message"))
    return hash_bytes(msgspec.json.encode([payload.kind, next(filter(None, told), payload)]))


@lru_cache(maxsize=1)
def _inherited(scribe: Scribe) -> frozenset[bytes]:
    if parent := _find(scribe.thread.notes["parent"], scribe):
        return frozenset(_mark(row.payload) for row in _rows(parent))
    return _copied(scribe.source.path)


def _copied(path: str) -> frozenset[bytes]:
    """Without the parent's file, times tell: a replayed row keeps its old one, or gets that of the fork's start."""
    marks, copied, start, prompted = list[bytes](), 0, None, True
    with suppress(*MALFORMED):
        for row in _rows(path):
            time = nanoseconds(row.timestamp)
            if not time or time >= (start := start or time) + _QUICKEST_CALL:
                break
            marks.append(_mark(row.payload))
            # The fork's own first prompt can follow at once, so the copy ends with the turn of its last model call.
            prompted = not getattr(row.payload, "info", None) and (prompted or row.payload.kind in _PROMPTS)
            if time < start or not prompted:
                copied = len(marks)
    return frozenset(marks[:copied])


def _find(session: str, scribe: Scribe) -> str | None:
    """A rollout's name ends in its session's id, unless someone has renamed it."""
    paths = [source.path for source in scribe.relatives]
    for path in [path for path in paths if session in path] + [p for p in paths if not re.search(r"-\w{12}\.jsonl", p)]:
        if (first := next(_rows(path), None)) and getattr(first.payload, "id", None) == session:
            return path
    return None


def _rows(path: str) -> Iterator[Record[Payload]]:
    with suppress(OSError, CollectError):
        for lines in records.chunks(path):
            for row in parsed(lines):
                if not isinstance(row.payload, Damaged):
                    with suppress(*MALFORMED):
                        yield row.plain()
