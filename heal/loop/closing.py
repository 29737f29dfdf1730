"""The event that ends a turn. It has all that statistics and a reviewer on another machine need."""

import contextlib
import re
from collections import Counter
from pathlib import Path

from heal.errors import HealError
from heal.evidence.diagnostic import shorten
from heal.evidence.fingerprint import fingerprint
from heal.loop.result import Result, Status
from heal.workspace.git import git, is_repository

LONGEST_REPORT = 50_000


def closing_event(result: Result, report: Path) -> dict[str, object]:
    to_review = result.status is Status.DEGRADED and report.exists()
    kinds = Counter(failure.code for failure in result.failing)
    return {
        "heal.event": "end",
        "gen_ai.turn.end": True,
        "workspace.current_root": result.root,
        "git.repo": _repository(Path(result.root)) if result.root else None,
        "gen_ai.request.model": result.model,
        "heal.command": result.command,
        "heal.outcome": result.status.value,
        "heal.reason": result.reason,
        "heal.sandbox": result.sandbox,
        "heal.iterations": result.repairs,
        "heal.fixed": len(result.fixed),
        "heal.seconds": result.seconds,
        "heal.fingerprint": fingerprint(result.failing) if result.failing else None,
        "heal.findings": [failure.summary for failure in result.failing[:5]],
        "heal.error_kind": max(kinds, key=kinds.__getitem__, default=None),
        "heal.files": list(dict.fromkeys(suspect.rpartition(":")[0] for suspect in result.suspects)),
        "heal.message": shorten(report.read_text("utf-8"), LONGEST_REPORT) if to_review else None,
    }


def _repository(root: Path) -> str | None:
    """Only the last two names of the remote's address, whose start may hold a password."""
    with contextlib.suppress(HealError, OSError):
        if is_repository(root):
            address = git(root, "config", "--get", "remote.origin.url").decode(errors="replace").strip()
            if found := re.search(r"[:/]([\w.~-]+/[\w.-]+?)(?:\.git)?/?$", address):
                return found[1]
    return None
