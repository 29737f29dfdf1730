"""Writes a patch into the user's folder: whole or not at all, and never over a file that has changed."""

import os
import pickle
import stat
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

from heal.errors import HealError
from heal.workspace import git
from heal.workspace.patch import Change, File, Patch


class Conflict(HealError):
    """The files are not as the patch expects. None was changed."""


def file_on_disk(path: Path) -> File | None:
    if path.is_symlink():
        return File(os.fsencode(path.readlink()), path.lstat().st_mode)
    return File(path.read_bytes(), path.stat().st_mode) if path.is_file() else None


def apply_patch(root: Path, patch: Patch, *records: tuple[Path, bytes]) -> None:
    """`records` are private files of heal's that say so. They are written with the patch, or not at all."""
    for change in patch.changes:
        path = root / change.path
        if path.parent.resolve() != path.parent or path.is_dir() or file_on_disk(path) != change.before:
            raise Conflict(f"{change.path} has changed since heal read it")
    files = {str(root / c.path): c.after and (c.after.content, c.after.mode) for c in patch.changes}
    files |= {str(path): (content, stat.S_IFREG | 0o600) for path, content in records}
    # A process in a session of its own finishes the job even if heal is killed in the middle of it.
    writer = [sys.executable, "-I", "-S", Path(__file__).with_name("writer.py")]
    pipe = subprocess.PIPE
    with subprocess.Popen(writer, stdin=pipe, stderr=pipe, start_new_session=True) as process:
        complaint = process.communicate(pickle.dumps(files))[1]
    if process.returncode:
        raise Conflict(f"the files could not be written ({complaint.decode(errors='replace').strip()})")


def patch_from_diff(diff: bytes, files: Iterable[tuple[str, File | None]], reverse: bool = False) -> Patch:
    """What a git diff makes of these files, which must be all that it touches. Worked out in a scratch folder."""
    before = dict(files)
    with tempfile.TemporaryDirectory(prefix="heal-") as name:
        scratch = Path(name).resolve()
        # Links come last, so that nothing is written through one.
        for path, file in sorted(before.items(), key=lambda item: bool(item[1] and item[1].is_link)):
            if file:
                _place(scratch / path, file)
        git.git(scratch, "apply", "--whitespace=nowarn", *["--reverse"] * reverse, stdin=diff)
        after = {path: _with_mode_of(file, file_on_disk(scratch / path)) for path, file in before.items()}
    return Patch(
        tuple(Change(path, before[path], after[path]) for path in sorted(before) if before[path] != after[path])
    )


def _place(path: Path, file: File) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    if file.is_link:
        path.symlink_to(os.fsdecode(file.content))
    else:
        path.write_bytes(file.content)
        path.chmod(stat.S_IMODE(file.mode))


def _with_mode_of(old: File | None, new: File | None) -> File | None:
    """git knows only the executable bit; the others stay as they were."""
    return File(new.content, old.mode) if old and new and old.git_mode == new.git_mode else new
