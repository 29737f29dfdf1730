"""Tells which rows of a Codex fork only replay its parent."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any

import msgspec
from mmh3 import hash_bytes

from heal_observe.collect import records
from heal_observe.collect.converters.codex_rows import Payload, parsed
from heal_observe.collect.declarations import CollectError
from heal_observe.collect.scribe import MALFORMED, Scribe, nanoseconds

_QUICKEST_CALL = 500_000_000
"""Nanoseconds. No session starts, asks a model and has its answer sooner."""


def is_replayed(kind: str, payload: Payload, scribe: Scribe) -> bool:
    return _mark(kind, payload) in _inherited(scribe)


def _mark(kind: str, payload: Payload) -> bytes:
    """What a row has in common with its replay, whose time may differ."""
    essence = payload.info or payload.call_id or payload.turn_id or payload.message or payload
    return hash_bytes(msgspec.json.encode([kind, essence]))


@lru_cache(maxsize=1)
def _inherited(scribe: Scribe) -> frozenset[bytes]:
    if parent := _find(scribe.thread.notes["parent"], scribe):
        return frozenset(_mark(kind, payload) for kind, payload, _ in _rows(parent))
    return _copied(scribe.source.path)


def _copied(path: str) -> frozenset[bytes]:
    """Without the parent's file, times tell: a replayed row keeps its old one, or gets that of the fork's start."""
    marks, copied, start, prompted = list[bytes](), 0, None, True
    with suppress(*MALFORMED):
        for kind, payload, timestamp in _rows(path):
            time = nanoseconds(timestamp)
            if not time or time >= (start := start or time) + _QUICKEST_CALL:
                break
            marks.append(_mark(kind, payload))
            # The fork's own first prompt can follow at once, so the copy ends with the turn of its last model call.
            prompted = not payload.info and (prompted or kind in ("user_message", "task_started"))
            if time < start or not prompted:
                copied = len(marks)
    return frozenset(marks[:copied])


def _find(session: str, scribe: Scribe) -> str | None:
    """A rollout's name ends in its session's id, unless someone has renamed it."""
    paths = [source.path for source in scribe.relatives]
    for path in [path for path in paths if session in path] + [p for p in paths if not re.search(r"-\w{12}\.jsonl", p)]:
        if next(_rows(path), ("", Payload()))[1].id == session:
            return path
    return None


def _rows(path: str) -> Iterator[tuple[str, Payload, Any]]:
    with suppress(OSError, CollectError):
        for line in records.lines(path):
            with suppress(*MALFORMED):
                yield parsed(line)
