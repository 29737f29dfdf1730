"""Reads from git, without letting a repository's configuration run anything on the host or change the index."""

import contextlib
import os
import shutil
import subprocess
from pathlib import Path

from heal.errors import HealError

_INERT = ("core.fsmonitor=false", "core.hooksPath=/dev/null", "protocol.allow=never")


def git(folder: Path, *arguments: str, stdin: bytes = b"") -> bytes:
    """Use plumbing that does not read working files: that would run the repository's filters."""
    if not shutil.which("git"):
        raise HealError("this needs git, which is not installed")
    variables = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    variables |= {"GIT_OPTIONAL_LOCKS": "0", "GIT_NO_LAZY_FETCH": "1", "GIT_CEILING_DIRECTORIES": str(folder.parent)}
    settings = [word for setting in (*_INERT, f"safe.directory={folder}") for word in ("-c", setting)]
    command = ["git", *settings, *arguments]
    done = subprocess.run(command, cwd=folder, env=variables, input=stdin, capture_output=True, timeout=300)
    if done.returncode:
        raise HealError(f"git {arguments[0]} failed: {' '.join(done.stderr.decode(errors='replace').split())[:500]}")
    return done.stdout


def is_repository(root: Path) -> bool:
    """Not where .git is empty or points at nothing, as in a copy of a worktree or a submodule."""
    place = root / ".git"
    if place.is_file():
        place = root / os.fsdecode(place.read_bytes()[:4096].removeprefix(b"gitdir:").strip())
    return os.path.lexists(place / "HEAD") and shutil.which("git") is not None


def ignores(root: Path, folder: Path) -> bool:
    with contextlib.suppress(HealError):  # the answer "no" is an exit code
        return folder != root and bool(git(root, "check-ignore", "--", f"./{folder.relative_to(root)}"))
    return False


def ignored_paths(root: Path) -> set[str]:
    """The outermost ignored files and folders."""
    listing = git(root, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
    return {os.fsdecode(path).rstrip("/") for path in listing.split(b"\0") if path}
