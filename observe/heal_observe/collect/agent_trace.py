"""Exports the collected edits as Agent Trace records, one for each edit."""

import uuid
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

import orjson

from heal_observe.store import Store
from heal_observe.store.columns import Row
from heal_observe.store.statements import literals, sql

SPEC_VERSION = "0.1.0"
FORMAT_VERSION = 1
"""Of what heal puts in a record's metadata."""
_MAKERS = {"claude-": "anthropic", "gpt-": "openai", "o1": "openai", "o3": "openai", "gemini-": "google"}


def trace_records(store: Store, agents: Sequence[str]) -> Iterator[Row]:
    """A record names no revision, since a log does not tell which commit holds its lines."""
    with store.connect() as db:
        db.execute(sql("log.edits", agents=literals(agents)))
        while row := db.fetchone():
            event, time, agent, session, model, workspace, edits = row
            contributor = {"type": "ai"} | ({"model_id": _model_id(model)[:250]} if model else {})
            files = [
                {
                    "path": _relative(edit["path"], workspace),
                    "conversations": [{"contributor": contributor, "ranges": edit["ranges"]}],
                }
                for edit in orjson.loads(edits)
            ]
            facts = {"format_version": FORMAT_VERSION, "session_id": session, "event_id": event, "workspace": workspace}
            yield {
                "version": SPEC_VERSION,
                "id": str(uuid.uuid5(uuid.NAMESPACE_URL, f"heal:{event}")),
                "timestamp": f"{time.isoformat(timespec='seconds')}Z",
                "tool": {"name": agent},
                "files": files,
                "metadata": {"dev.heal": {name: value for name, value in facts.items() if value is not None}},
            }


def _model_id(model: str) -> str:
    maker = next((maker for prefix, maker in _MAKERS.items() if model.startswith(prefix)), None)
    return f"{maker}/{model}" if maker and "/" not in model else model


def _relative(path: str, workspace: str | None) -> str:
    file = PurePosixPath(path)
    return str(file.relative_to(workspace)) if workspace and file.is_relative_to(workspace) else path
