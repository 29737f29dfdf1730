"""Writes events to a file for each agent and day, named as LoongSuite Pilot names them."""

import re
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import orjson

from heal_observe.policy import Event
from heal_observe.sinks.cursor import append_lines
from heal_observe.sinks.sink import Sink


@dataclass(frozen=True)
class JsonlSink(Sink):
    folder: Path

    def send(self, events: Sequence[Event]) -> None:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        files = defaultdict[str, list[bytes]](list)
        for event in events:
            agent = re.sub(r"[^A-Za-z0-9_-]", "_", event.get("gen_ai.agent.type", "unknown"))[:64]
            day = time.strftime("%Y-%m-%d", time.gmtime(int(event["time_unix_nano"]) // 10**9))
            files[f"{agent}-{day}.jsonl"].append(orjson.dumps(event))
        for name, lines in files.items():
            append_lines(self.folder / name, lines)
