"""Keeps events on disk until their turn has ended: a trace, and a call's duration, need all of it."""

import contextlib
import hashlib
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import orjson

from heal_observe.policy import Event
from heal_observe.sinks.cursor import append_lines

IDLE_SECONDS = 30 * 60
"""A turn that has been silent for so long has ended, though it did not say so."""
_GROUP_BYTES = 1 << 20

Turn = list[Event]


class Turns:
    def __init__(self, sink_folder: Path) -> None:
        self._folder = sink_folder / "turns"
        self._folder.mkdir(mode=0o700, exist_ok=True)

    def add(self, events: Sequence[Event]) -> None:
        files = defaultdict[str, list[bytes]](list)
        for event in events:
            files[hashlib.sha256(turn_key(event).encode()).hexdigest()[:32]].append(orjson.dumps(event))
        for name, lines in files.items():
            append_lines(self._folder / name, lines)

    def ended(self, final: bool) -> Iterator[dict[str, Turn]]:
        """By name, about a megabyte at a time. They stay until they are removed."""
        group, size = dict[str, Turn](), 0
        for path in list(self._folder.iterdir()):
            turn = _read(path)
            if not turn:
                path.unlink()
            elif final or _has_ended(turn):
                group[path.name] = turn
                size += path.stat().st_size
            if size > _GROUP_BYTES:
                yield group
                group, size = {}, 0
        if group:
            yield group

    def remove(self, names: Sequence[str]) -> None:
        for name in names:
            (self._folder / name).unlink(missing_ok=True)


def events_held(sink_folder: Path) -> int:
    held = 0
    for path in sink_folder.glob("turns/*"):
        with contextlib.suppress(FileNotFoundError):
            held += path.read_bytes().count(b"\n")
    return held


def turn_key(event: Event) -> str:
    return event.get("gen_ai.turn.id") or event.get("gen_ai.session.id") or event["event.id"]


def time_of(event: Event) -> int:
    return int(event["time_unix_nano"])


def _read(path: Path) -> Turn:
    """In order of time. Of an event that was added twice or revised, the later one counts."""
    events = dict[str, Event]()
    for line in path.read_bytes().splitlines():
        with contextlib.suppress(ValueError):  # Half a line, which was written again after the crash.
            event = orjson.loads(line)
            events[event["event.id"]] = event
    return sorted(events.values(), key=time_of)


def _has_ended(turn: Turn) -> bool:
    scope = turn[0].get("gen_ai.agent.scope")  # A sub-agent's end is not that of its parent's turn.
    says_so = any(event.get("gen_ai.turn.end") and event.get("gen_ai.agent.scope") == scope for event in turn)
    return says_so or time.time() - time_of(turn[-1]) / 1e9 > IDLE_SECONDS
