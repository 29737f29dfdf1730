"""The replies that a run has paid for. The loop is deterministic given these, so resuming is replaying them."""

import json
from collections import deque
from dataclasses import asdict
from pathlib import Path

from pydantic import TypeAdapter

from heal.agent.models.chat import Reply
from heal.errors import HealError

FORMAT_VERSION = 1


class Journal:
    def __init__(self, path: Path) -> None:
        self._path = path
        path.touch(0o600)
        whole_lines = path.read_bytes().rpartition(b"\n")[0].splitlines()
        with path.open("r+b") as file:  # a kill may have left half a line
            file.truncate(sum(len(line) + 1 for line in whole_lines))
        entries = [json.loads(line) for line in whole_lines]
        if any(entry["format_version"] > FORMAT_VERSION for entry in entries):
            raise HealError(f"{path} was written by a newer heal: upgrade to resume it")
        self._unplayed = deque(entry["reply"] for entry in entries)

    def replay(self) -> Reply | None:
        return TypeAdapter(Reply).validate_python(self._unplayed.popleft()) if self._unplayed else None

    def record(self, reply: Reply) -> None:
        with self._path.open("a") as file:
            file.write(json.dumps({"format_version": FORMAT_VERSION, "reply": asdict(reply)}) + "\n")
