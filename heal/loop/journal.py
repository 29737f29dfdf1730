"""What a run learnt from outside itself. The loop is deterministic given this, so resuming is replaying it."""

import json
from collections import deque
from dataclasses import asdict
from pathlib import Path
from typing import Any

from msgspec import convert

from heal.agent.models.chat import Reply
from heal.errors import HealError
from heal.loop.caller import Inbox

FORMAT_VERSION = 1


class Journal:
    """The model's replies and the user's messages are played in order. Facts are looked up by name."""

    def __init__(self, path: Path) -> None:
        self._path = path
        path.touch(0o600)
        whole_lines = path.read_bytes().rpartition(b"\n")[0].splitlines()
        with path.open("r+b") as file:  # a kill may have left half a line
            file.truncate(sum(len(line) + 1 for line in whole_lines))
        try:
            entries: list[dict[str, Any]] = [json.loads(line) for line in whole_lines]
            if any(entry["format_version"] > FORMAT_VERSION for entry in entries):
                raise HealError(f"{path} was written by a newer heal: upgrade to resume it")
        except (ValueError, KeyError, TypeError):
            raise HealError(f"{path} is damaged: delete it to resume without the earlier replies") from None
        self._unplayed = deque(entry for entry in entries if "fact" not in entry)
        self._names: set[str] = {entry["id"] for entry in entries if entry.get("id")}
        self.heard: list[str] = []
        """The names of the messages that have been played."""
        self.inbox: Inbox = dict[str, str]
        self.facts: dict[str, Any] = {entry["fact"]: entry["value"] for entry in entries if "fact" in entry}

    @property
    def user_speaks_next(self) -> bool:
        return bool(self._unplayed) and "message" in self._unplayed[0]

    def listen(self) -> None:
        """Once all has been played, new messages join the journal. A replay then meets each at the same step."""
        if not self._unplayed:
            for name, message in self.inbox().items():
                self.record_message(message, name)

    def unheard(self) -> list[str]:
        """The messages that the loop has ended without."""
        return [entry["message"] for entry in self._unplayed if "message" in entry]

    def replay(self) -> Reply | None:
        if not self._unplayed or self.user_speaks_next:
            return None
        return convert(self._unplayed.popleft()["reply"], Reply)

    def next_message(self) -> str | None:
        """Replies before it that the loop had no use for, under a lower cap say, are passed over."""
        while self._unplayed:
            if "message" in (entry := self._unplayed.popleft()):
                self.heard += filter(None, [entry.get("id")])
                return entry["message"]
        return None

    def record(self, reply: Reply) -> None:
        self._append({"reply": asdict(reply)})

    def record_message(self, message: str, name: str | None = None) -> None:
        """One that has a name is recorded once."""
        if name not in self._names:
            self._append({"message": message, "id": name})
            self._unplayed.append({"message": message, "id": name})
            self._names.update([name] if name else [])

    def record_fact(self, name: str, value: object) -> None:
        self._append({"fact": name, "value": value})
        self.facts[name] = value

    def _append(self, entry: dict[str, object]) -> None:
        with self._path.open("a") as file:
            file.write(json.dumps({"format_version": FORMAT_VERSION} | entry) + "\n")
