"""How far a source has been read, as its checkpoint holds it."""

from contextlib import suppress

import msgspec
from msgspec import Struct, field

from heal_observe.collect.thread import Thread
from heal_observe.store.columns import encoded
from heal_observe.store.tail import Tail

STATE_VERSION = 3
"""Version 2 is migrated. Any other keeps its place, and its thread is rebuilt from the lines before that."""


class _Basis(Struct):
    """What checkpoints of every version have."""

    version: int = STATE_VERSION
    first_seen: int = 0
    counted: int = field(default=0, name="unknown")
    """How many of the source's unknown records have been reported."""
    tail: Tail = field(default_factory=Tail)


class Progress(_Basis):
    thread: Thread | None = None


def saved(progress: Progress) -> bytes:
    try:
        return msgspec.json.encode(progress)
    except UnicodeError:  # A session may be named after a file, whose name need not be UTF-8.
        return encoded(msgspec.to_builtins(progress))


def restored(state: bytes | None) -> Progress:
    if not state:
        return Progress()
    basis = msgspec.json.decode(state, type=_Basis)
    with suppress(msgspec.ValidationError):  # A log gave a number for a name, say.
        if basis.version in (2, STATE_VERSION):
            return msgspec.json.decode(_from_second(state) if basis.version == 2 else state, type=Progress)
    return Progress(first_seen=basis.first_seen, counted=basis.counted, tail=basis.tail)


def _from_second(state: bytes) -> bytes:
    """There, each open call also held its step's span."""
    progress = msgspec.json.decode(state)
    for call in progress["thread"]["calls"].values():
        del call[3]
    return msgspec.json.encode(progress | {"version": STATE_VERSION})
