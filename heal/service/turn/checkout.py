"""A thread's copy of its repository. git has no configuration but heal's here, so no hook or filter can run."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from heal.ci.checkout import Commit
from heal.ci.git import Git
from heal.ci.pipeline import Pipeline
from heal.ci.remote import Remote

DEPTH = 10
"""The evidence looks at the latest commits."""
_AS_STORED = "* -text -eol -filter -ident -working-tree-encoding\n"


@dataclass(frozen=True)
class Checkout:
    root: Path
    pipeline: Pipeline

    @property
    def remote(self) -> Remote:
        return Remote(replace(Git.apart(self.root / ".git", self.pipeline), folder=self.root), self.pipeline)

    def create(self) -> None:
        """The files are to be exactly as git stores them, so that a patch to them fits its commit."""
        if not self.root.exists():
            self.root.mkdir(parents=True)
            self.remote.git.run("init", "--quiet", "--template=")
            self.remote.git.run("config", "remote.origin.url", self.remote.url)
            (self.root / ".git/info").mkdir(exist_ok=True)
            (self.root / ".git/info/attributes").write_text(_AS_STORED)

    def commit(self, name: str) -> Commit:
        remote = self.remote
        if remote.git.ask("cat-file", "-e", name) is None:
            remote.git.fetch(remote.url, name, f"--depth={DEPTH}")
        return Commit.read(remote.git, name)

    def reset(self, name: str) -> None:
        self.remote.git.run("reset", "--quiet", "--hard", self.commit(name).name)
        self.remote.git.run("clean", "--quiet", "-ffdx")
        for link in [link for link in _links(self.root) if _leads_out(link, self.root.resolve())]:
            link.unlink()


def _links(root: Path) -> Iterator[Path]:
    paths = (Path(folder, name) for folder, folders, files in os.walk(root) for name in (*folders, *files))
    return filter(Path.is_symlink, paths)


def _leads_out(link: Path, root: Path) -> bool:
    """Such a link means nothing in the sandbox. Here, pyright would follow it to the worker's or another's files."""
    return link.readlink().is_absolute() or not Path(os.path.realpath(link)).is_relative_to(root)
