"""Carries each turn's events from its tenant's home to this machine's log, and so to the dashboard and the sinks."""

import asyncio
import contextlib
import json
import logging
import uuid
from collections.abc import AsyncGenerator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from heal.loop.home import heal_home
from heal.service.worker.premises import Premises
from heal_observe.sinks.background import export_in_background
from heal_observe.store import Store, StoreError

GATHERING_SECONDS = 2


@dataclass
class Outbox:
    folder: Path
    filled: asyncio.Event = field(default_factory=asyncio.Event)

    def take(self, workspace: Path) -> None:
        """No turn may be running there."""
        for log in workspace.glob("runs/*/events.jsonl"):
            log.rename(self.folder / f"{uuid.uuid4().hex}.jsonl")
            self.filled.set()

    def empty(self) -> None:
        """Telemetry never holds up the work. What cannot be stored now waits for the next time."""
        try:
            if logs := list(self.folder.iterdir()):
                Store(heal_home()).append(event for log in logs for event in _events(log))
                for log in logs:
                    log.unlink(missing_ok=True)
                export_in_background(heal_home())
        except (StoreError, OSError, ValueError) as error:
            logging.getLogger("heal.service").warning("Events are waiting in %s: %s", self.folder, error)


def _events(log: Path) -> list[dict[str, Any]]:
    """A kill may have cut the last line short."""
    return [json.loads(line) for line in log.read_bytes().split(b"\n")[:-1]]


@contextlib.asynccontextmanager
async def open_outbox(premises: Premises) -> AsyncGenerator[Outbox]:
    outbox = Outbox(premises.folder / "outbox")
    outbox.folder.mkdir(parents=True, exist_ok=True)

    async def carry() -> None:
        while True:
            await asyncio.sleep(GATHERING_SECONDS)
            outbox.filled.clear()
            await asyncio.to_thread(outbox.empty)
            await outbox.filled.wait()

    carrier = asyncio.create_task(carry())
    try:
        yield outbox
    finally:
        carrier.cancel()
        await asyncio.to_thread(outbox.empty)
