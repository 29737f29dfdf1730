"""Makes and pushes the fix's commit in an empty, bare repository. No file of the project is ever checked out."""

import contextlib
import json
import re
import tempfile
from collections.abc import Generator
from dataclasses import dataclass
from pathlib import Path

from heal.agent.editing import is_workflow
from heal.ci.artifacts import Fix
from heal.ci.checkout import Commit
from heal.ci.git import Git
from heal.ci.pipeline import Pipeline
from heal.errors import HealError
from heal.report.provenance import repository_path
from heal.workspace.tree import is_dotenv

_PLAIN_OR_GONE = ("100644", "100755", "000000")


@dataclass(frozen=True)
class Remote:
    git: Git
    pipeline: Pipeline

    @property
    def url(self) -> str:
        return f"{self.pipeline.server}/{self.pipeline.repository}.git"

    def is_default(self, branch: str) -> bool:
        return branch == self.pipeline.default_branch or branch == self.default_branch()

    def default_branch(self) -> str:
        """Empty if the repository has no commit."""
        found = re.search("^ref: refs/heads/(.+)\tHEAD$", self.git.run("ls-remote", "--symref", self.url, "HEAD"), re.M)
        return found[1] if found else ""

    def tip(self, branch: str) -> str | None:
        ref = f"refs/heads/{branch}"
        rows = (row.partition("\t") for row in self.git.run("ls-remote", self.url, ref).split("\n"))
        return next((commit for commit, _, name in rows if name == ref), None)

    def commit(self, name: str) -> Commit:
        self.git.fetch(self.url, name, "--depth=1")
        return Commit.read(self.git, name)

    def tree_with(self, fix: Fix, head: Commit, with_record: bool) -> str | None:
        """None if the patch does not fit. What it touches is read from git's index, not from its own headers."""
        git = self.git
        git.run("read-tree", head.name)
        try:
            git.run("apply", "--cached", "--whitespace=nowarn", stdin=fix.patch)
        except HealError:
            return None
        fields = git.run("diff-index", "--cached", "--raw", "-z", "--no-renames", head.name).split("\0")
        for change, path in zip(fields[::2], fields[1::2], strict=False):
            if why := self._why_off_limits(path, mode=change.split()[1]):
                raise HealError(f"the patch was not committed, since {path} is {why}")
        if with_record:
            blob = git.run("hash-object", "-w", "--stdin", stdin=f"{json.dumps(fix.record, indent=1)}\n".encode())
            git.run("update-index", "--add", "--cacheinfo", "100644", blob, repository_path(fix.record))
        return git.run("write-tree")

    def push(self, tree: str, head: Commit, message: str, branch: str, merging: Commit | None = None) -> str:
        """Never forced, so the server refuses it if the branch has moved."""
        parents = [word for parent in (head, merging) if parent for word in ("-p", parent.name)]
        commit = self.git.run("commit-tree", *parents, tree, stdin=message.encode())
        self.git.run("push", "--quiet", self.url, f"{commit}:refs/heads/{branch}")
        return commit

    def _why_off_limits(self, path: str, mode: str) -> str | None:
        if is_workflow(path) or path == self.pipeline.workflow:
            return "a CI workflow"
        if mode not in _PLAIN_OR_GONE or path == ".gitmodules":
            return "a link or a submodule"
        return "a .env file" if is_dotenv(path) else None


@contextlib.contextmanager
def open_remote(pipeline: Pipeline) -> Generator[Remote]:
    with tempfile.TemporaryDirectory(prefix="heal-") as scratch:
        git = Git.apart(Path(scratch), pipeline)
        git.run("init", "--quiet", "--bare", "--template=")
        yield Remote(git, pipeline)
