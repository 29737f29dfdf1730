"""Reads from git, without letting a repository's configuration run anything on the host or change the index."""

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
    return (root / ".git").exists() and shutil.which("git") is not None


def ignored_paths(root: Path) -> set[str]:
    """The outermost ignored files and folders."""
    listing = git(root, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
    return {os.fsdecode(path).rstrip("/") for path in listing.split(b"\0") if path}


def history_paths(root: Path) -> dict[str, Path]:
    """What read-only git commands need of .git. Not its configuration, hooks or logs, where credentials are."""
    own, common = (
        root / os.fsdecode(line) for line in git(root, "rev-parse", "--git-dir", "--git-common-dir").splitlines()
    )
    paths = {f".git/{name}": own / name for name in ("HEAD", "index")}
    paths |= {f".git/{name}": common / name for name in ("objects", "refs", "packed-refs", "shallow")}
    return {name: path for name, path in paths.items() if path.exists() and not path.is_symlink()}
