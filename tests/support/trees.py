"""A project's tree in memory."""

from pathlib import Path

from heal.workspace.snapshot import Snapshot
from heal.workspace.tree import Tree
from heal_sandbox.runner import Blob


def tree_in_memory(files):
    return Tree(Snapshot(Path("/project"), {path: Blob(text.encode()) for path, text in files.items()}, {}, set()))
