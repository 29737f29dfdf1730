"""The folder of each run, under $HEAL_HOME/runs. Only its owner can read it."""

import contextlib
import json
import os
import secrets
import shutil
import time
from collections.abc import Callable, Generator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self, TypeVar

from heal.errors import HealError
from heal.loop.home import heal_home
from heal_observe.locks import try_lock

if TYPE_CHECKING:
    from heal.loop.result import Result

FORMAT_VERSION = 1
_View = TypeVar("_View")


class Glance(NamedTuple):
    """Enough to list a run or to find it, in a third of the time that importing `Result` takes."""

    status: str
    reason: str
    root: str
    """A run that was killed early knows only the folder that it was started in."""

    @classmethod
    def of(cls, stored: dict[str, Any]) -> Self:
        return cls(str(stored["status"]), str(stored["reason"]), str(stored["root"] or stored["settings"]["repo"]))


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @classmethod
    def create(cls) -> Self:
        path = heal_home() / "runs" / f"{_stamp(time.time())}-{secrets.token_hex(3)}"
        try:
            path.mkdir(mode=0o700, parents=True)
        except OSError as error:
            raise HealError(
                f"{path.parent} cannot be written ({error.strerror}): set HEAL_HOME to another folder"
            ) from None
        return cls(path)

    @classmethod
    def all(cls) -> list[Self]:
        """The newest first."""
        return [cls(path.parent) for path in sorted(heal_home().glob("runs/*/run.json"), reverse=True)]

    @classmethod
    def find(cls, name: str) -> Self:
        """By its id, or by the start or end of it."""
        found = [run for run in cls.all() if run.id.startswith(name) or run.id.endswith(name)]
        if len(found) != 1:
            raise HealError(f"{len(found) or 'no'} runs match {name!r}: see `heal runs`")
        return found[0]

    @property
    def id(self) -> str:
        return self.path.name

    @property
    def patch(self) -> Path:
        return self.path / "patch.diff"

    @property
    def report(self) -> Path:
        return self.path / "report.md"

    @property
    def html(self) -> Path:
        return self.path / "report.html"

    @property
    def provenance(self) -> Path:
        return self.path / "provenance.json"

    @property
    def plan(self) -> Path:
        return self.path / "plan.md"

    @property
    def events(self) -> Path:
        return self.path / "events.jsonl"

    @property
    def journal(self) -> Path:
        return self.path / "journal.jsonl"

    def clear_results(self, but_the_patch: bool = False) -> None:
        """What an earlier turn handed over says nothing about the next, unless that builds on it."""
        for path in (self.report, self.html, *(() if but_the_patch else (self.patch, self.provenance))):
            path.unlink(missing_ok=True)

    def load(self) -> "Result":
        from heal.loop.result import Result

        return self._read(Result.of_json)

    def load_if_readable(self) -> "Result | None":
        """One damaged run must not hide the others."""
        with contextlib.suppress(HealError, OSError):
            return self.load()
        return None

    def glance(self) -> Glance | None:
        with contextlib.suppress(HealError, OSError):
            return self._read(Glance.of)
        return None

    def _read(self, view: Callable[[dict[str, Any]], _View]) -> _View:
        try:
            stored = json.loads((self.path / "run.json").read_bytes())
            if stored["format_version"] > FORMAT_VERSION:
                raise HealError(f"run {self.id} was stored by a newer heal: upgrade to read it")
            return view(stored)
        except (ValueError, KeyError, TypeError):
            raise HealError(f"{self.path / 'run.json'} is damaged") from None

    def save(self, result: "Result") -> None:
        write_private(*self.record(result))

    def record(self, result: "Result") -> tuple[Path, bytes]:
        return self.path / "run.json", json.dumps(result.as_json(), indent=1).encode()

    @contextlib.contextmanager
    def claimed(self) -> Generator[None]:
        """One process at a time works on a run. The kernel lets go of a dead one's claim."""
        folder = os.open(self.path, os.O_RDONLY)
        try:
            if not try_lock(folder):
                raise HealError(f"run {self.id} is still under way")
            yield
        finally:
            os.close(folder)


def prune_runs(days: int, before_removing: Callable[[str], object]) -> list[str]:
    """Remove the runs that began more than so many days ago. Returns their ids."""
    oldest_kept, removed = _stamp(max(time.time() + 1 - days * 86400, 0)), list[str]()
    for run in (RunFolder(path) for path in heal_home().glob("runs/*") if path.name < oldest_kept):
        with contextlib.suppress(HealError), run.claimed():
            before_removing(run.id)
            shutil.rmtree(run.path)
            removed.append(run.id)
    return removed


def _stamp(moment: float) -> str:
    return time.strftime("%Y%m%d-%H%M%S", time.gmtime(moment))


def write_private(path: Path, content: bytes) -> None:
    """Whole, or not at all."""
    spare = path.with_name(f"{path.name}.new")
    spare.touch(0o600)
    spare.write_bytes(content)
    spare.replace(path)
