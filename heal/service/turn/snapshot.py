"""A thread's snapshot: its run's records, and where its work is on GitHub. The code itself is fetched again."""

import gzip
import json
import shutil
import zlib
from typing import Literal, Self, get_args

from pydantic import BaseModel, ConfigDict

from heal.errors import HealError
from heal.loop.runs import RunFolder, write_private
from heal.service.turn.branches import Branches
from heal.service.workflows.records import Ending

FORMAT_VERSION = 1
MOST_BYTES = 256 << 20
_Name = Literal["run.json", "journal.jsonl", "patch.diff", "provenance.json", "plan.md"]
"""No other file is ever packed or unpacked."""


class Snapshot(BaseModel):
    model_config = ConfigDict(frozen=True, ser_json_bytes="base64", val_json_bytes="base64")

    format_version: Literal[1] = FORMAT_VERSION
    turn: int = 0
    files: dict[_Name, bytes] = {}
    branches: Branches = Branches()
    ending: Ending | None = None
    """None in the middle of the turn."""
    report: str = ""

    @classmethod
    def unpacked(cls, packed: bytes) -> Self:
        try:
            text = zlib.decompressobj(wbits=31).decompress(packed, MOST_BYTES)
            if json.loads(text)["format_version"] > FORMAT_VERSION:
                raise HealError("this thread's snapshot was stored by a newer heal: upgrade this worker")
            return cls.model_validate_json(text)
        except (zlib.error, ValueError, KeyError, TypeError):
            raise HealError("this thread's snapshot is damaged: start a new thread") from None

    @classmethod
    def of(cls, run: RunFolder, turn: int, branches: Branches, ending: Ending | None = None, report: str = "") -> Self:
        files = {name: (run.path / name).read_bytes() for name in get_args(_Name) if (run.path / name).exists()}
        return cls(turn=turn, files=files, branches=branches, ending=ending, report=report)

    def packed(self) -> bytes:
        return gzip.compress(self.model_dump_json().encode(), compresslevel=3)

    def restore(self, run: RunFolder) -> None:
        shutil.rmtree(run.path, ignore_errors=True)
        run.path.mkdir(0o700, parents=True)
        for name, content in self.files.items():
            write_private(run.path / name, content)
