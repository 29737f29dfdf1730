"""The folder that one job leaves and another delivers from. Whoever reads it trusts nothing in it."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from heal.ci.annotations import code_quality
from heal.ci.outcome import FORMAT_VERSION, Diagnosis, Outcome
from heal.ci.pipeline import Pipeline
from heal.ci.wording import describe
from heal.errors import HealError
from heal.evidence.diagnostic import shorten
from heal.loop.result import Result, Status
from heal.loop.runs import RunFolder, write_private
from heal.report.files import write_html
from heal.report.summary import figures

OUTCOME, PATCH, RECORD = "ci.json", "patch.diff", "provenance.json"
LARGEST_FILE = 16 << 20
_OBJECT = TypeAdapter(dict[str, Any])


@dataclass(frozen=True)
class Fix:
    patch: bytes
    record: dict[str, Any]
    """Its Agent Trace record."""


@dataclass(frozen=True)
class Artifacts:
    outcome: Outcome
    fix: Fix | None


def outcome_of(result: Result, diagnosis: Diagnosis) -> Outcome:
    return Outcome(
        **dict(diagnosis),
        **{name: getattr(result, name) for name in ("run_id", "status", "reason", "suspects", "fixed", "passed")},
        figures=figures(result),
        reasoning=shorten("\n\n".join(step.reasoning for step in result.iterations if step.kept).strip(), 3000),
        diff=shorten(result.diff, 40_000),
        edited_tests=[f"{edit.path}:{edit.line}" for edit in result.test_edits],
    )


def write_artifacts(folder: Path, outcome: Outcome, result: Result, run: RunFolder, pipeline: Pipeline) -> None:
    if folder.is_symlink():  # The change itself may have put it there.
        raise HealError(f"{folder} is a link, so the artifacts stay in {run.path}: name another with --artifacts")
    write_html(result, run)
    healed = outcome.status is Status.HEALED
    files = {
        PATCH: run.patch.read_bytes() if healed else None,
        RECORD: _leading_to(pipeline.url, run.provenance) if healed else None,
        "report.md": run.report.read_bytes(),
        "report.html": run.html.read_bytes(),
        "summary.md": describe("summary", outcome, pipeline).encode(),
        "code-quality.json": json.dumps(code_quality(outcome)).encode(),
        OUTCOME: json.dumps(outcome.model_dump(), indent=1).encode(),  # Last, since it says that all is there.
    }
    folder.mkdir(parents=True, exist_ok=True)
    for name in files:
        (folder / name).unlink(missing_ok=True)
    for name, content in files.items():
        if content is not None:
            with (folder / name).open("xb") as file:
                file.write(content)


def read_artifacts(folder: Path) -> Artifacts:
    try:
        stored = _OBJECT.validate_json(_read(folder / OUTCOME))
        if isinstance(version := stored.get("format_version"), int) and version > FORMAT_VERSION:
            raise HealError(f"{folder} was written by a newer heal: use the same version in both jobs")
        outcome = Outcome.model_validate(stored)
        if outcome.status is not Status.HEALED:
            return Artifacts(outcome, None)
        return Artifacts(outcome, Fix(_read(folder / PATCH), _OBJECT.validate_json(_read(folder / RECORD))))
    except ValueError:
        raise HealError(f"the artifacts in {folder} are damaged: run `heal ci` again") from None


def _read(path: Path) -> bytes:
    if path.is_symlink() or not path.is_file():
        raise HealError(f"{path} is missing, or is not a plain file: name the folder that `heal ci` wrote")
    if path.stat().st_size > LARGEST_FILE:
        raise HealError(f"{path} is larger than {LARGEST_FILE >> 20} MiB")
    return path.read_bytes()


def _leading_to(url: str | None, stored: Path) -> bytes:
    """The run's folder ends with the job, so the record points at the job's page."""
    record = json.loads(stored.read_bytes())
    for conversation in (each for file in record["files"] for each in file["conversations"] if url):
        conversation["url"] = url
    write_private(stored, f"{json.dumps(record, indent=1)}\n".encode())
    return stored.read_bytes()
