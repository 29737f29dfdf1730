"""The .git that tests see: enough for read-only commands, and none of the places where credentials are kept."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from heal.workspace import git
from heal_sandbox.runner import FOLDER, Blob, Entry

_OWN = ("HEAD", "index", "sharedindex.*")
_COMMON = ("objects", "refs", "packed-refs", "reftable", "shallow", "info/exclude")
# What says how to read the rest. Remotes, headers and credential helpers stay out.
_FORMAT = re.compile(
    r"(?m)^(core|extensions)\.(repositoryformatversion|filemode|autocrlf|eol|objectformat|refstorage)=(\w+)$"
)


def history(root: Path, ignored_links: Iterable[str]) -> tuple[dict[str, Entry], dict[str, str]]:
    """By path from the root, the files to copy and the folders to show."""
    if not git.is_repository(root):
        return {}, {}
    places = git.git(root, "rev-parse", "--git-dir", "--git-common-dir").splitlines()
    own, common = ((root / os.fsdecode(line)).resolve() for line in places)
    settings = _FORMAT.findall(git.git(root, "config", "--list").decode(errors="replace"))
    config = "".join(f"[{section}]\n\t{key} = {value}\n" for section, key, value in settings)
    files: dict[str, Entry] = {".git": FOLDER, ".git/info": FOLDER, ".git/config": Blob(config.encode())}
    folders: dict[str, str] = {}
    for holder, patterns in ((own, _OWN), (common, _COMMON)):
        for path in (path for pattern in patterns for path in holder.glob(pattern) if path.resolve() == path):
            name = f".git/{path.relative_to(holder)}"
            if path.is_dir():
                folders[name] = str(path)
            elif path.is_file():
                files[name] = Blob(path.read_bytes())
    # In the sandbox these folders are links, which a pattern such as `.venv/` does not match.
    patterns = "".join("\n/" + re.sub(r"[\\*?[ ]", r"\\\g<0>", path) for path in ignored_links)
    files[".git/info/exclude"] = Blob(files.get(".git/info/exclude", FOLDER).read() + os.fsencode(patterns))
    return files, folders
