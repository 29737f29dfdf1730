"""Finds the lines that heal wrote in a file as it is today. Hashes find them, since line numbers go stale."""

import difflib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from pydantic import AwareDatetime, BaseModel, Field, ValidationError

from heal.loop.runs import RunFolder
from heal.report.provenance import FOLDER, FORMAT_VERSION, line_hash
from heal_observe.agent_trace import content_hash

LARGEST_RECORD = 20 << 20
DISTINCTIVE = 30
"""With so many characters, text is taken for heal's wherever it stands. Shorter text needs its neighbours."""
_BLANK = line_hash("")


class _Range(BaseModel):
    content_hash: str


class _Contributor(BaseModel):
    model: str | None = Field(None, alias="model_id")


class _Conversation(BaseModel):
    url: str | None = None
    contributor: _Contributor
    ranges: list[_Range]


class _File(BaseModel):
    path: str
    conversations: list[_Conversation]


class _Lines(BaseModel):
    above: str
    written: str
    below: str


class _Process(BaseModel):
    format_version: int = Field(le=FORMAT_VERSION)
    run_id: str
    iterations: int
    fixed: list[str]
    lines: dict[str, list[_Lines]]


class _Metadata(BaseModel):
    process: _Process = Field(alias="dev.heal")


class _Record(BaseModel):
    """The part of a record that blame reads."""

    id: str
    timestamp: AwareDatetime
    files: list[_File]
    metadata: _Metadata


@dataclass(frozen=True)
class Origin:
    run_id: str
    record_id: str
    record: Path
    date: str
    model: str | None
    iterations: int
    fixed: tuple[str, ...]
    url: str | None


def blame(root: Path, path: str, lines: Sequence[str], warn: Callable[[str], None]) -> dict[int, Origin]:
    """By line number, the latest run that wrote it. `path` is from the repository's root."""
    hashes, origins = list(map(line_hash, lines)), dict[int, Origin]()
    for source, record in sorted(_records(root, warn), key=lambda found: found[1].timestamp):
        process = record.metadata.process
        # A file that is gone may be this one, renamed.
        for file in (file for file in record.files if file.path == path or not (root / file.path).exists()):
            ranges = [(conversation, span) for conversation in file.conversations for span in conversation.ranges]
            for (conversation, span), known in zip(ranges, process.lines.get(file.path, ()), strict=False):
                found = _among_neighbours(known, hashes) if file.path == path else []
                found = found or _anywhere(span.content_hash, known.written.split(), lines, hashes)
                origins |= dict.fromkeys((index + 1 for index in found), _origin(source, record, conversation))
    return dict(sorted(origins.items()))


def _among_neighbours(known: _Lines, hashes: list[str]) -> list[int]:
    """What is left of a range, also after a person has edited part of it. One line alone may be chance."""
    above, written = known.above.split(), known.written.split()
    expected, own = [*above, *written, *known.below.split()], range(len(above), len(above) + len(written))
    enough = min(2, sum(line != _BLANK for line in expected)) or 1
    found: list[int] = []
    for was, now, size in difflib.SequenceMatcher(None, expected, hashes, autojunk=False).get_matching_blocks():
        if sum(line != _BLANK for line in hashes[now : now + size]) >= enough:
            found += [now + offset for offset in range(size) if was + offset in own]
    return found


def _anywhere(whole: str, written: list[str], lines: Sequence[str], hashes: list[str]) -> list[int]:
    """The whole range, away from its neighbours, if it stands in one place only."""
    size = len(written)
    starts = [start for start, line in enumerate(hashes) if [line] == written[:1]]
    starts = [start for start in starts if content_hash(lines[start : start + size]) == whole]
    found = range(starts[0], starts[0] + size) if len(starts) == 1 else ()
    return list(found) if sum(len(line.strip()) for n in found for line in lines[n : n + 1]) >= DISTINCTIVE else []


def _origin(source: Path, record: _Record, conversation: _Conversation) -> Origin:
    process, date = record.metadata.process, record.timestamp.date().isoformat()
    model, fixed = conversation.contributor.model, tuple(process.fixed)
    return Origin(process.run_id, record.id, source, date, model, process.iterations, fixed, conversation.url)


def _records(root: Path, warn: Callable[[str], None]) -> Iterator[tuple[Path, _Record]]:
    """Those of local runs first, so that of two copies the committed one wins."""
    runs = (run for run in RunFolder.all() if run.provenance.exists())
    local = [run.provenance for run in runs if (result := run.load_if_readable()) and result.root == str(root)]
    for source in (*local, *sorted(path for path in (root / FOLDER).glob("*.json") if path.is_file())):
        if source.stat().st_size > LARGEST_RECORD:
            warn(f"{source} is larger than {LARGEST_RECORD >> 20} MiB, so it was not read")
            continue
        text = source.read_text("utf-8-sig", errors="replace")
        try:
            yield source, _Record.model_validate_json(text)
        except ValidationError:
            if '"dev.heal"' in text:  # The folder is other tools' too.
                warn(f"{source} is damaged, or was written by a newer heal")
