"""The Agent Trace record of a verified patch: which lines heal wrote, with which model, and how."""

import itertools
import uuid
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from typing import Any

from heal import __version__
from heal.agent.models.chat import Usage
from heal.errors import HealError
from heal.loop.result import Result
from heal.report.diffs import Line, parse_diff
from heal_observe.agent_trace import content_hash

SPEC_VERSION = "0.1.0"
FORMAT_VERSION = 1
"""Of what heal puts in a record's metadata."""
FOLDER = ".agent-trace"
_NEIGHBOURS = 3


def record_for(result: Result, patch: bytes, model: str | None = None) -> dict[str, Any]:
    """`patch` is the exact one. The record names no revision: the commit that holds these lines does not exist yet."""
    contributor = {"type": "ai"} | ({"model_id": model[:250]} if model else {})
    files: list[object] = []
    lines: dict[str, object] = {}
    for file in parse_diff(patch.decode(errors="surrogateescape")):
        written = [found for hunk in file.hunks for found in _written_in(hunk)]
        conversation = {"contributor": contributor, "ranges": [span for span, _ in written]}
        files.append({"path": file.path, "conversations": [conversation]})
        lines[file.path] = [hashes for _, hashes in written]
    return {
        "version": SPEC_VERSION,
        "id": str(uuid.uuid5(uuid.NAMESPACE_URL, f"heal:{result.run_id}:{result.turn}")),
        "timestamp": datetime.now(UTC).isoformat(timespec="seconds"),
        "tool": {"name": "heal", "version": __version__},
        "files": files,
        "metadata": {"dev.heal": _process(result) | {"lines": lines}},
    }


def trailer(record: Mapping[str, Any]) -> str:
    """The line that names the record in a commit message."""
    return f"Agent-Trace: {_id(record)}"


def repository_path(record: Mapping[str, Any]) -> str:
    """A file for each record, so that two branches never conflict over one."""
    return f"{FOLDER}/{_id(record)}.json"


def line_hash(line: str) -> str:
    """Blind to indentation, so that a line is still known once it has moved into a block."""
    return content_hash([line.strip()]).removeprefix("murmur3:")


def _id(record: Mapping[str, Any]) -> uuid.UUID:
    """A record may come from a job that ran untrusted code, and its id goes into a path and a commit."""
    try:
        return uuid.UUID(str(record.get("id")))
    except ValueError:
        raise HealError("the Agent Trace record is damaged: its id is not a UUID") from None


def _written_in(hunk: list[Line]) -> Iterator[tuple[dict[str, object], dict[str, str]]]:
    """Each run of added lines: its range, and the hashes of its lines and of their neighbours."""
    after = [line for line in hunk if line.new]
    hashes, start = [line_hash(line.text) for line in after], 0
    for added, group in itertools.groupby(after, lambda line: line.old is None):
        run = list(group)
        end = start + len(run)
        if added:
            whole = content_hash(line.text for line in run)
            yield (
                {"start_line": run[0].new, "end_line": run[-1].new, "content_hash": whole},
                {
                    "above": " ".join(hashes[max(start - _NEIGHBOURS, 0) : start]),
                    "written": " ".join(hashes[start:end]),
                    "below": " ".join(hashes[end : end + _NEIGHBOURS]),
                },
            )
        start = end


def _process(result: Result) -> dict[str, object]:
    turns = [*result.earlier, result]
    usage = sum((turn.usage for turn in turns), Usage())
    process = {
        "format_version": FORMAT_VERSION,
        "run_id": result.run_id,
        "iterations": sum(turn.repairs for turn in turns),
        "strategies": [step.strategy for step in result.iterations],
        "fixed": result.fixed[:50],
        "model_calls": sum(turn.calls for turn in turns),
        "input_tokens": usage.input_tokens,
        "output_tokens": usage.output_tokens,
        "dollars": usage.dollars,
        "seconds": round(result.seconds, 1),
    }
    return {name: value for name, value in process.items() if value is not None}
