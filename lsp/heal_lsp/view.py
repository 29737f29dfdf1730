"""The world as pyright is to see it, handed to launch.cjs in a nameless file so that nothing is left on disk."""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path


def view_line(
    root: Path, files: Mapping[str, str | None], search_paths: Sequence[str], python_version: str, confined: bool
) -> bytes:
    """`files` are those that the disk lacks, or (None) should lack."""
    folders: dict[str, set[str]] = {}
    for path in files:
        for entry in (Path(path), *Path(path).parents[:-1]):
            folders.setdefault(str(root / entry.parent), set()).add(entry.name)
    view = {
        "files": {str(root / path): text for path, text in files.items()},
        "folders": {folder: sorted(names) for folder, names in folders.items()},
        "confinedTo": str(root) if confined else None,
        "searchPaths": search_paths,
        "version": [*[*map(int, re.findall(r"\d+", python_version)), 0, 0][:3], "final", 0],
    }
    return json.dumps(view).encode() + b"\n"
