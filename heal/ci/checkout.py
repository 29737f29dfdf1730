"""The commits of a job: the author's, and the base that it is compared with. A shallow clone fetches what it lacks."""

import contextlib
import re
from dataclasses import dataclass
from typing import Self

from heal.ci.git import Git
from heal.ci.pipeline import Pipeline
from heal.errors import HealError

FIXES = "Heal-Fixes"
"""The trailer by which heal knows its own commits. It names the commit that failed."""
_DEEPER = ("--deepen=50", "--deepen=1000", "--unshallow")


@dataclass(frozen=True)
class Commit:
    name: str
    tree: str
    parents: list[str]
    fixes: str | None
    """Set on heal's own commits."""

    @classmethod
    def read(cls, git: Git, name: str) -> Self:
        """From the object itself, since a shallow clone hides the parents of its oldest commits."""
        header, _, message = git.run("cat-file", "commit", name).partition("\n\n")
        fixes = re.search(rf"^{FIXES}: (\w+)$", message, re.M)
        return cls(name, header.split()[1], re.findall(r"^parent (\w+)$", header, re.M), fixes and fixes[1])


@dataclass(frozen=True)
class Checkout:
    git: Git
    pipeline: Pipeline
    tested: Commit

    @classmethod
    def open(cls, git: Git, pipeline: Pipeline) -> Self:
        if not (name := git.ask("rev-parse", "--verify", "--quiet", "HEAD^{commit}")):
            raise HealError(f"`heal ci` needs git and a commit, and {git.folder} has none: use `heal run`")
        return cls(git, pipeline, Commit.read(git, name))

    @property
    def is_trial_merge(self) -> bool:
        """The platform has merged the author's commit into its target, to test the two together."""
        return self.tested.parents[1:] == [self.pipeline.head]

    @property
    def head(self) -> str:
        return self.tested.parents[1] if self.is_trial_merge else self.tested.name

    def is_heals_own(self) -> bool:
        return Commit.read(self.git, self._fetched(self.head)).fixes is not None

    def tracked(self) -> set[str]:
        return set(self.git.run("ls-files", "-z").split("\0"))

    def base(self, named: str | None) -> str:
        pipeline, found = self.pipeline, None
        if named:
            return self._merge_base(named)
        if self.is_trial_merge:
            return self._fetched(self.tested.parents[0])
        if pipeline.target:
            found = self._merge_base(pipeline.target)
        elif pipeline.default_branch and pipeline.branch != pipeline.default_branch:
            found = self._merge_base(f"origin/{pipeline.default_branch}")
        elif pipeline.before:
            with contextlib.suppress(HealError):  # A forced push may have dropped it.
                found = self._merge_base(pipeline.before)
        if found and found != self.tested.name:
            return found
        if not self.tested.parents:
            raise HealError("this is the first commit, so there is no base to compare it with: use `heal run`")
        return self._fetched(self.tested.parents[0])

    def _merge_base(self, name: str) -> str:
        """Where the change left `name`, which may have moved on since."""
        is_relative = re.search(r"[~^:]", name)  # HEAD~3 cannot be fetched, but appears once the clone is deeper.
        other = self._resolved(name) if is_relative else self._fetched(name)
        for deeper in (*_DEEPER, None):
            other = other or self._resolved(name)
            if other and (found := self.git.ask("merge-base", other, self.tested.name)):
                return found
            if not deeper or not self._is_shallow():
                break
            self._fetch(other or self.head, deeper)
        raise HealError(f"{name} names no commit that shares history with this one: name another with --base")

    def _fetched(self, name: str) -> str:
        if found := self._resolved(name) or self._resolved(f"origin/{name}"):
            return found
        # A depth would make a whole clone shallow.
        self._fetch(name.removeprefix("origin/"), *["--depth=1"] * self._is_shallow())
        return self.git.run("rev-parse", "--verify", "FETCH_HEAD^{commit}")

    def _fetch(self, name: str, *depth: str) -> None:
        try:
            self.git.fetch("origin", name, *depth)
        except HealError as error:
            advice = "check out with the whole history, or name another base with --base"
            raise HealError(f"this clone lacks {name} or its history, and {error}: {advice}") from None

    def _resolved(self, name: str) -> str | None:
        return self.git.ask("rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}")

    def _is_shallow(self) -> bool:
        return self.git.run("rev-parse", "--is-shallow-repository") == "true"
