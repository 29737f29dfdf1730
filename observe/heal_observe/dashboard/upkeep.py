"""Keeps a cache in step with the log. The work is another process's, so it holds up no page."""

import contextlib
import os
import subprocess
import sys
import threading
import time
from dataclasses import dataclass
from typing import Literal

from heal_observe.store import Store, StoreError

_UNWATCHED, _WATCHED, _REST = 300, 60, 2  # Seconds between passes: with no visitor, with one, and at the least.


@dataclass(frozen=True)
class Progress:
    pending: int
    """Sessions that the cache is known to lack."""
    behind: bool
    """It may lack something."""
    error: str | None
    """Why the last pass failed."""

    @property
    def reload(self) -> int:
        """In how many seconds a page is worth asking for again."""
        return 5 if self.behind and not self.error else _WATCHED


class Upkeep:
    def __init__(self, store: Store, job: Literal["audit", "waste"]) -> None:
        self._store = store
        self._job = job
        self._wanted, self._stopped = threading.Event(), threading.Event()
        self._covered: frozenset[str] | None = None
        self._error: str | None = None
        self._ended = time.monotonic()

    def __enter__(self) -> None:
        self._lifeline, self._own_end = os.pipe()
        self._thread = threading.Thread(target=self._keep_up, daemon=True)
        self._thread.start()

    def __exit__(self, *_: object) -> None:
        self._stopped.set()
        self._wanted.set()
        os.close(self._own_end)
        self._thread.join()
        os.close(self._lifeline)

    @property
    def covered(self) -> frozenset[str] | None:
        """The `state_of` the log when the last good pass began."""
        return self._covered

    def progress(self, pending: int, changed: bool = False) -> Progress:
        """For a visitor, who also gets a pass if one is due."""
        behind = changed or pending > 0
        if behind or self._error or time.monotonic() - self._ended > _WATCHED:
            self._wanted.set()
        return Progress(pending, behind, self._error)

    def _keep_up(self) -> None:
        while not self._stopped.is_set():
            try:
                state = state_of(self._store)
                self._error = self._refresh()
                self._covered = self._covered if self._error else state
            except (StoreError, OSError) as error:
                self._error = str(error)
            self._ended = time.monotonic()
            self._wanted.clear()
            if not self._stopped.wait(_REST):
                self._wanted.wait(_UNWATCHED)

    def _refresh(self) -> str | None:
        command = [sys.executable, "-P", "-m", "heal_observe.dashboard.refreshing", self._job, self._store.home]
        done = subprocess.run(command, stdin=self._lifeline, capture_output=True, start_new_session=True, check=False)
        if done.returncode:
            said = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            return said or f"its process ended with code {done.returncode}"
        return None


def state_of(store: Store) -> frozenset[str]:
    """The store's files never change, so their names tell whether the log has."""
    with contextlib.suppress(StoreError, OSError):  # A writer is busy, and will change it anyway.
        store.keep_runs(wait=0.05)
    with store.catalog() as catalog:
        return frozenset(catalog.segments())
