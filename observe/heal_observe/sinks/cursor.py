"""How far one sink has come in the log. One process at a time holds it."""

import json
import os
import time
from collections.abc import Generator, Iterable
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from heal_observe.locks import try_lock
from heal_observe.sinks.sink import SinkError

FORMAT_VERSION = 1


class Cursor:
    """The log's files are merged and rewritten, so no offset would hold: a ledger lists the events that are done."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.ledger = folder / "ledger"
        self._path = folder / "cursor.json"
        try:
            state: dict[str, Any] = json.loads(self._path.read_bytes()) if self._path.exists() else {}
            if state.get("format_version", FORMAT_VERSION) > FORMAT_VERSION:
                raise SinkError(f"{self._path} was written by a newer heal: upgrade to use it")
        except (ValueError, AttributeError, TypeError):
            raise SinkError(f"{self._path} is damaged: remove its folder to send the whole log again") from None
        self.events: int = state.get("events", 0)
        self.segments = set[str](state.get("segments", ()))
        """The log's files that hold nothing new, and need not be opened."""
        self.memory: dict[str, Any] = state.get("memory", {})
        """The sink's own."""
        self.ledger.touch(0o600)
        # What a crash left beyond the saved length does not count.
        os.truncate(self.ledger, min(state.get("ledger_bytes", 0), self.ledger.stat().st_size))

    def move_past(self, keys: list[int]) -> None:
        append_durably(self.ledger, (b"%d\n" % key for key in keys))
        self.events += len(keys)
        self.save()

    def save(self) -> None:
        state = {"format_version": FORMAT_VERSION, "events": self.events, "ledger_bytes": self.ledger.stat().st_size}
        spare = self._path.with_suffix(".new")
        spare.unlink(missing_ok=True)
        append_durably(spare, [json.dumps(state | {"segments": sorted(self.segments), "memory": self.memory}).encode()])
        spare.replace(self._path)


@contextmanager
def claim(folder: Path, deadline: float) -> Generator[None]:
    """Waits for another process, which may have begun before the newest events were logged."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        while not try_lock(descriptor):
            if time.monotonic() > deadline:
                raise TimeoutError
            time.sleep(0.05)
        yield
    finally:
        os.close(descriptor)


def append_lines(path: Path, lines: Iterable[bytes]) -> None:
    """Also after half a line, which a crash can leave."""
    torn = False
    if path.exists() and (size := path.stat().st_size):
        with path.open("rb") as file:
            torn = os.pread(file.fileno(), 1, size - 1) != b"\n"
    append_durably(path, [b"\n" * torn, *(line + b"\n" for line in lines)])


def append_durably(path: Path, parts: Iterable[bytes]) -> None:
    with os.fdopen(os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600), "ab") as file:
        file.write(b"".join(parts))
        file.flush()
        os.fsync(file.fileno())
