"""How each collector and sink is doing: one small JSON file each, under `health` in heal's home."""

import contextlib
import json
import os
import tempfile
import time
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Literal
from urllib.parse import quote

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Health:
    kind: Literal["collector", "sink"]
    name: str
    events: int = 0
    """How many it has collected or delivered in all."""
    error: str | None = None
    updated: float = field(default_factory=time.time)
    unknown_records: int | None = None
    pending: int | None = None
    cpu_seconds: float | None = None
    peak_bytes: int | None = None


def write_health(home: Path, health: Health) -> None:
    """Whole or not at all, also when two processes write at once."""
    folder = home / "health"
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    record = {key: value for key, value in asdict(health).items() if value is not None or key == "error"}
    descriptor, spare = tempfile.mkstemp(dir=folder, suffix=".new")
    with os.fdopen(descriptor, "w") as file:
        json.dump({"format_version": FORMAT_VERSION, **record}, file)
    Path(spare).replace(folder / f"{health.kind}-{quote(health.name, safe='')}.json")


def read_health(home: Path) -> list[Health]:
    """Collectors, then sinks. A damaged file, or one from a newer heal, does not hide the others."""
    found = list[Health]()
    for path in sorted(home.glob("health/*.json")):
        with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
            record = json.loads(path.read_bytes())
            if record["format_version"] <= FORMAT_VERSION:
                found.append(Health(**{key.name: record[key.name] for key in fields(Health) if key.name in record}))
    return found
