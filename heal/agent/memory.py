"""What heal remembers of one repository: verified fixes, a file each, and lasting facts in MEMORY.md."""

import contextlib
import fcntl
import hashlib
import os
import re
import tempfile
import time
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

from msgspec import Struct, json, structs

from heal.evidence.diagnostic import Diagnostic
from heal.evidence.fingerprint import fingerprint
from heal.workspace import git

MOST_FIXES = 500
MOST_RECALLED = 3
LONGEST_DIFF = 100_000
LONGEST_FACT = 300
LONGEST_FACTS = 3000
_FACT = re.compile(r"^[ *]*Remember:[ *]*(\S.*)", re.MULTILINE)


class Problem(Struct, frozen=True):
    """What a fix is filed under."""

    fingerprints: frozenset[str]
    """One for each failure."""
    tests: frozenset[str]
    errors: frozenset[str]
    summary: str
    task: str | None

    @classmethod
    def of(cls, failures: Collection[Diagnostic], task: str | None) -> Self:
        return cls(
            fingerprints=frozenset(fingerprint([failure]) for failure in failures),
            tests=frozenset(failure.test.partition("[")[0] for failure in failures if failure.test),
            errors=frozenset(failure.code for failure in failures),
            summary=next((failure.summary for failure in failures), ""),
            task=task,
        )


class Fix(Struct, frozen=True, kw_only=True):
    format_version: Literal[1] = 1
    problem: Problem
    diff: str
    """Masked. The edit path puts back the secrets that the file itself holds."""
    files: frozenset[str]
    run_id: str
    saved: float = 0


@dataclass(frozen=True)
class Memory:
    """It stores what it is given, so give it only what is masked."""

    folder: Path

    @classmethod
    def of(cls, root: Path, home: Path) -> Self:
        """A repository's branches and worktrees share git's common folder, and so their memory."""
        if git.is_repository(root):
            common = (root / os.fsdecode(git.git(root, "rev-parse", "--git-common-dir").rstrip(b"\n"))).resolve()
            root = common.parent if common.name == ".git" else common
        return cls(home / "memory" / f"{root.name[:40]}-{hashlib.sha256(os.fsencode(root)).hexdigest()[:12]}")

    @property
    def facts_file(self) -> Path:
        return self.folder / "MEMORY.md"

    def fixes(self) -> list[Fix]:
        """The newest first. One that is damaged, or from a newer heal, is passed over."""
        fixes: list[Fix] = []
        for path in self.folder.glob("fixes/*.json"):
            with contextlib.suppress(OSError, ValueError):
                fixes.append(json.decode(path.read_bytes(), type=Fix))
        return sorted(fixes, key=lambda fix: -fix.saved)

    def remember(self, fix: Fix) -> None:
        """Whole or not at all, so runs side by side need no lock."""
        self._make_folders()
        fixes = self.folder / "fixes"
        name = hashlib.sha256(ascii((sorted(fix.problem.fingerprints), fix.problem.task, fix.diff)).encode())
        with tempfile.NamedTemporaryFile(dir=fixes, delete=False) as file:
            file.write(json.format(json.encode(structs.replace(fix, saved=time.time())), indent=1))
        Path(file.name).replace(fixes / f"{name.hexdigest()[:16]}.json")
        with contextlib.suppress(FileNotFoundError):  # another run is pruning too
            for path in sorted(fixes.iterdir(), key=os.path.getmtime)[:-MOST_FIXES]:
                path.unlink()

    def facts(self) -> str:
        try:
            return self.facts_file.read_text("utf-8-sig", errors="replace").strip()
        except OSError:
            return ""

    def add_fact(self, fact: str) -> bool:
        """False if MEMORY.md is full: every prompt carries it, and what to drop is for a person to choose."""
        line = f"- {' '.join(fact.split())[:LONGEST_FACT]}"
        self._make_folders()
        with self.facts_file.open("a+", encoding="utf-8", errors="replace") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            file.seek(0)
            known = file.read()
            if line in known.splitlines():
                return True
            if len(known) + len(line) > LONGEST_FACTS:
                return False
            file.write("\n" * (known[-1:] not in "\n") + f"{line}\n")
            return True

    def _make_folders(self) -> None:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        (self.folder / "fixes").mkdir(exist_ok=True)


def known_fixes(fixes: Iterable[Fix], problem: Problem) -> list[Fix]:
    """Those for failures that are all here again, under the same task. The one that mends the most comes first."""
    same = (fix for fix in fixes if fix.problem.task == problem.task)
    known = [fix for fix in same if fix.problem.fingerprints and fix.problem.fingerprints <= problem.fingerprints]
    return sorted(known, key=lambda fix: -len(fix.problem.fingerprints))[:MOST_RECALLED]


def similar_fix(fixes: Iterable[Fix], problem: Problem, suspects: Collection[str]) -> Fix | None:
    """One for the same test, or for the same kind of exception in the same file. A failed assertion is no kind."""

    def likeness(fix: Fix) -> int:
        same_error = bool(fix.problem.errors & problem.errors - {"AssertionError"})
        return 2 * bool(fix.problem.tests & problem.tests) + (same_error and not fix.files.isdisjoint(suspects))

    return max(filter(likeness, fixes), key=likeness, default=None)


def stated_fact(reasoning: str) -> str | None:
    return found[1] if (found := _FACT.search(reasoning)) else None
