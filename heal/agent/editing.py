"""Applies the edits in a reply to a version of the project, within the limits of what a model may touch."""

from collections.abc import Callable

from heal.agent.edits.reply import edited_files
from heal.workspace.tree import Tree


def edited(tree: Tree, reply: str, restore: Callable[[str, str], str]) -> Tree:
    """Raises EditError."""

    def resolve(name: str) -> str:
        path = tree.resolve(name)
        if tree.snapshot.is_ignored(path):
            raise ValueError("git ignores it, so a change to it could not be committed")
        return path

    return tree.with_files(edited_files(reply, tree.read, restore, resolve))
