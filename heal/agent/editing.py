"""Applies the edits in a reply to a version of the project, within the limits of what a model may touch."""

import re
from collections.abc import Callable

from heal.agent.edits.reply import edited_files
from heal.workspace.tree import Tree

_WORKFLOW = re.compile(
    r"\.(github|gitea|forgejo)/(workflows|actions)(/|$)|\.(gitlab|circleci|buildkite|woodpecker)(/|$)|(.*/)?Jenkinsfile$"
    r"|(.*/)?(action|[^/]*\.gitlab-ci|azure-pipelines|bitbucket-pipelines|\.travis|\.drone|\.woodpecker)\.ya?ml$",
    re.IGNORECASE | re.DOTALL,
)


def is_workflow(path: str) -> bool:
    """Whether a CI service obeys this file. It does so with the repository's secrets, and no test can vouch for it."""
    return _WORKFLOW.match(path) is not None


def edited(tree: Tree, reply: str, restore: Callable[[str, str], str]) -> Tree:
    """Raises EditError."""

    def resolve(name: str) -> str:
        path = tree.resolve(name)
        if tree.snapshot.is_ignored(path):
            raise ValueError("git ignores it, so a change to it could not be committed")
        if is_workflow(path):
            raise ValueError("it is a CI workflow, and those are never patched")
        return path

    return tree.with_files(edited_files(reply, tree.read, restore, resolve))
