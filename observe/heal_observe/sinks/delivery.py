"""Brings every sink up to date with the log. Each has a thread of its own, so a slow one holds up no other."""

import functools
import threading
import time
from dataclasses import dataclass, field
from pathlib import Path

from heal_observe.configuration import Configuration
from heal_observe.health import Health, write_health
from heal_observe.masking import Masker, secret_values
from heal_observe.policy import CONTENT_KEYS, Event, Policy, masked, masked_json, without_content
from heal_observe.sinks.backlog import BATCH_EVENTS, Backlog, as_event, open_backlog
from heal_observe.sinks.cursor import Cursor, claim
from heal_observe.sinks.destinations import configured_destinations
from heal_observe.sinks.sink import Destination, SinkError
from heal_observe.sinks.turns import events_held
from heal_observe.store import COLUMNS, Store, StoreError

_OUT_OF_TIME = "the time ran out before it had taken everything"


def export(home: Path, configuration: Configuration, seconds: float, final: bool = False) -> list[Health]:
    """How each sink stands when all are done, or after `seconds`. Raises ConfigurationError and StoreError."""
    deadline = time.monotonic() + seconds
    if not (destinations := configured_destinations(configuration)):
        return []
    gate = _Gate(Policy.load(configuration), any(not destination.remote for destination in destinations))
    store, masker = Store(home), Masker(secret_values(configuration.variables))
    store.keep_runs(wait=seconds)
    deliveries = [_Delivery(store, destination, gate, masker, deadline, final) for destination in destinations]
    threads = [threading.Thread(target=delivery.run, daemon=True) for delivery in deliveries]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join(max(deadline - time.monotonic(), 0))
    return [delivery.report() for delivery in deliveries]


class _Gate:
    """The one way from the log to a sink. Sinks that keep pace share the masking of each event."""

    def __init__(self, policy: Policy, has_local_sink: bool) -> None:
        self._policy, self._has_local_sink = policy, has_local_sink
        self._masked = functools.lru_cache(2 * BATCH_EVENTS)(self._mask)
        self._lock = threading.Lock()

    def admit(self, rows: list[str], remote: bool) -> list[Event]:
        with self._lock:
            return [self._switched(self._masked(row), remote) for row in rows]

    def _mask(self, row: str) -> Event:
        # Content that no sink may have is not worth masking.
        event = masked(self._switched(as_event(row), remote=not self._has_local_sink), self._policy.mask)
        # A key that heal does not know may hold anything.
        unknown = {key: event.pop(key) for key in event.keys() - COLUMNS.keys() - CONTENT_KEYS}
        return event | masked_json(unknown, self._policy.mask_secrets)

    def _switched(self, event: Event, remote: bool) -> Event:
        return event if self._policy.captures(event.get("gen_ai.agent.type", ""), remote) else without_content(event)


@dataclass
class _Delivery:
    store: Store
    destination: Destination
    gate: _Gate
    masker: Masker
    deadline: float
    final: bool
    _error: str | None = field(default=_OUT_OF_TIME, init=False)
    _cursor: Cursor | None = field(default=None, init=False)
    _backlog: Backlog | None = field(default=None, init=False)
    _reported: Health | None = field(default=None, init=False)
    _lock: threading.Lock = field(default_factory=threading.Lock, init=False)

    def run(self) -> None:
        folder = self.store.home / "sinks" / self.destination.name
        try:
            with claim(folder, self.deadline):
                self._error = self._failure_of_catching_up(folder)
                self.report()
        except TimeoutError:
            pass
        except OSError as error:
            self._error = str(error)

    def report(self) -> Health:
        """Made once: when the work ends or the time does, whichever is first."""
        with self._lock:
            if not self._reported:
                held = events_held(self._cursor.folder) if self._cursor else 0
                events = max(self._cursor.events - held, 0) if self._cursor else 0
                pending = self._backlog and self._backlog.size + held
                self._reported = Health("sink", self.destination.name, events, self._error, pending=pending)
                if self._cursor or self._error != _OUT_OF_TIME:  # Else the process that has the cursor knows better.
                    write_health(self.store.home, self._reported)
            return self._reported

    def _failure_of_catching_up(self, folder: Path) -> str | None:
        try:
            self._cursor = cursor = Cursor(folder)
            with open_backlog(self.store, cursor) as self._backlog:
                sink = self.destination.open(cursor)
                for rows in self._backlog.batches():
                    if time.monotonic() > self.deadline:
                        return _OUT_OF_TIME
                    sink.send(self.gate.admit(rows, self.destination.remote))
            sink.flush(self.final)
        except Exception as error:  # Whatever a sink does, the others go on, and its health tells.
            expected = isinstance(error, SinkError | StoreError | OSError)
            return self.masker.mask(str(error) if expected else f"{type(error).__name__}: {error}")[:500]
        return None
