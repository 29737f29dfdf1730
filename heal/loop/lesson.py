"""`heal learn`: the fix that a person made after a degraded run is the difference from where that run began."""

import contextlib
import os
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Literal

from msgspec import Struct, json

from heal.agent.memory import LONGEST_DIFF, Fix, Memory, Problem
from heal.errors import HealError
from heal.loop.home import heal_home
from heal.loop.runs import RunFolder, write_private
from heal.loop.session import open_session
from heal.loop.settings import Settings
from heal.workspace import git
from heal.workspace.patch import Change, File, Patch
from heal.workspace.tree import Tree, is_dotenv
from heal_sandbox.results import Outcome, TestRun

MOST_KEPT_BYTES = 4 << 20
_FILE = "starting-point.json"
_MODE = 0o100644


class StartingPoint(Struct, kw_only=True):
    format_version: Literal[1] = 1
    problem: Problem
    hashes: dict[str, str]
    """Of every file, as git would name it."""
    texts: dict[str, str]
    """Masked, and only of the Python files that git could not give back."""


def keep_starting_point(run: RunFolder, tree: Tree, problem: Problem, mask: Callable[[str], str]) -> None:
    hashes, committed, room = _hashes(tree), _committed(tree.root), MOST_KEPT_BYTES
    texts: dict[str, str] = {}
    for path in (path for path in hashes if path.endswith(".py") and hashes[path] not in committed):
        if (room := room - len(tree.text(path))) >= 0:
            texts[path] = mask(tree.text(path))
    write_private(run.path / _FILE, json.encode(StartingPoint(problem=problem, hashes=hashes, texts=texts)))


def learn(run: RunFolder, settings: Settings, fact: str | None) -> Fix:
    """The suite is run first, since only a fix that works is worth remembering."""
    try:
        start = json.decode((run.path / _FILE).read_bytes(), type=StartingPoint)
    except (OSError, ValueError):
        raise HealError(f"run {run.id} did not degrade on failing tests with memory on, so it has no lesson") from None
    with (
        tempfile.TemporaryDirectory() as scratch,
        open_session("learn", replace(settings, task=None), RunFolder(Path(scratch))) as session,
        session.resources,
    ):
        tree, mask = session.open_project(), session.masker.mask
        patch = Patch(tuple(_changes(start, tree, mask)))
        if not patch.changes:
            raise HealError(f"no source file has changed since run {run.id}: mend the failure first")
        if len(patch.text) > LONGEST_DIFF:
            raise HealError(f"too much has changed since run {run.id} to be remembered as one fix")
        if unmended := _unmended(start.problem, session.take_baseline(session.open_bench(tree), tree).run, mask):
            raise HealError(f"{min(unmended)} still fails or does not run, so there is no fix to learn yet")
        memory = Memory.of(tree.root, heal_home())
        if fact and not memory.add_fact(mask(fact)):
            raise HealError(f"{memory.facts_file} is full: shorten it first")
        files = frozenset(change.path for change in patch.changes)
        memory.remember(fix := Fix(problem=start.problem, diff=patch.text, files=files, run_id=run.id))
        return fix


def _unmended(problem: Problem, run: TestRun, mask: Callable[[str], str]) -> set[str]:
    """An id without `::` stands for a file that could not be collected, or for a gate."""
    failed, passed = (
        {mask(test).partition("[")[0] for test in run.with_outcome(outcome)}
        for outcome in (Outcome.FAILED, Outcome.PASSED)
    )
    return {test for test in problem.tests if test in failed or ("::" in test and test not in passed)}


def _changes(start: StartingPoint, tree: Tree, mask: Callable[[str], str]) -> Iterator[Change]:
    """Between masked texts. A file that is binary, or whose old text is lost, is left out."""
    now = _hashes(tree)
    for path in sorted(path for path in {*now, *start.hashes} if now.get(path) != start.hashes.get(path)):
        old, new = start.texts.get(path), tree.text(path) if path in now else None
        if old is None and path in start.hashes:
            try:
                old = tree.with_files({path: git.git(tree.root, "cat-file", "blob", start.hashes[path])}).text(path)
            except HealError:
                continue
        # Of new files only source: people keep notes and logs beside their work.
        if old != new and "\0" not in f"{old}{new}" and (old is not None or path.endswith(".py")):
            before, after = (None if text is None else File(mask(text).encode(), _MODE) for text in (old, new))
            if before != after:
                yield Change(path, before, after)


def _hashes(tree: Tree) -> dict[str, str]:
    paths = (path for path in tree.paths if not is_dotenv(path) and not tree.snapshot.is_ignored(path))
    return {path: file.git_hash for path in paths if path.isprintable() and (file := tree.file(path))}


def _committed(root: Path) -> set[str]:
    with contextlib.suppress(HealError):  # no repository, or no commit yet
        return {os.fsdecode(entry.split()[2]) for entry in git.git(root, "ls-tree", "-r", "HEAD").splitlines()}
    return set()
