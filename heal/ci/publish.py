"""Delivers a job's outcome: a commit or a draft request, then one comment. Doing it twice changes nothing."""

import contextlib
from collections.abc import Generator
from dataclasses import dataclass, field
from enum import StrEnum

from heal.ci.artifacts import Artifacts, Fix
from heal.ci.checkout import FIXES, Commit
from heal.ci.forge import Forge, Request, open_forge, patiently
from heal.ci.pipeline import Pipeline
from heal.ci.remote import Remote, open_remote
from heal.ci.wording import describe
from heal.errors import HealError
from heal.loop.result import Status
from heal.report.provenance import trailer

BRANCH = "heal/fix-"
MARK = "<!-- heal ci: "


class Route(StrEnum):
    COMMENT = "comment"
    PR = "pr"
    PUSH = "push"


class Remark(StrEnum):
    """Why less was delivered than was asked for."""

    FORK = "fork"
    NO_BRANCH = "no-branch"
    MOVED = "moved"
    OWN_COMMIT = "own-commit"
    DEFAULT_BRANCH = "default-branch"
    DOES_NOT_FIT = "does-not-fit"
    DECLINED = "declined"
    NO_REQUEST = "no-request"


@dataclass
class Delivery:
    comment: str | None = None
    request: str | None = None
    pushed: str | None = None
    """The commit, if the fix is on the failing branch."""
    remarks: list[Remark] = field(default_factory=list[Remark])
    problems: list[str] = field(default_factory=list[str])

    @contextlib.contextmanager
    def noting_problems(self) -> Generator[None]:
        try:
            yield
        except HealError as error:
            self.problems.append(str(error))


def publish(artifacts: Artifacts, pipeline: Pipeline, route: Route, with_record: bool = False) -> Delivery:
    forge, head = open_forge(pipeline), pipeline.head
    if not head or artifacts.outcome.head != head:
        raise HealError(f"the artifacts are about {artifacts.outcome.head or 'no commit'}, but this job is for {head}")
    publisher = _Publisher(artifacts, pipeline, head, forge, route, with_record)
    with publisher.delivery.noting_problems():  # The comment still goes out, with the patch.
        publisher.hand_over()
    with publisher.delivery.noting_problems():
        patiently(publisher.comment)
    return publisher.delivery


@dataclass(frozen=True)
class _Publisher:
    artifacts: Artifacts
    pipeline: Pipeline
    head: str
    forge: Forge
    route: Route
    with_record: bool
    delivery: Delivery = field(default_factory=Delivery)

    def hand_over(self) -> None:
        fix, branch = self.artifacts.fix, self.pipeline.branch
        if self.route is Route.COMMENT or not (fix or self.artifacts.outcome.status is Status.GREEN):
            return
        if self.pipeline.fork or not branch:
            if fix:
                self._remark(Remark.FORK if self.pipeline.fork else Remark.NO_BRANCH)
            return
        with open_remote(self.pipeline) as remote:
            tip, is_default = remote.tip(branch), remote.is_default(branch)
            # A newer commit on another branch gets a run of its own. On the default one, its tests were already broken.
            if tip != self.head and not is_default:
                if fix:
                    self._note_move(remote, tip)
                return
            if fix:
                self._commit(remote, fix, branch, is_default)
            if not is_default and (not fix or self.delivery.request or self.delivery.pushed):
                patiently(lambda: self._close_outdated(branch))

    def comment(self) -> None:
        request, is_green = self.forge.request_under_test(), self.artifacts.outcome.status is Status.GREEN
        if not request:
            if not is_green and not self.delivery.request:
                self._remark(Remark.NO_REQUEST)
            return
        old = self.forge.own_comment(request, MARK)
        if request.head not in (self.head, self.delivery.pushed):
            self._remark(Remark.MOVED)
        is_overtaken = old and request.head != self.head and old.body.startswith(f"{MARK}{request.head}")
        if (old or not is_green) and not is_overtaken:
            body = f"{MARK}{self.head} -->\n{self._describe('comment', delivery=self.delivery)}"
            self.delivery.comment = self.forge.write_comment(request, old, body)

    def _note_move(self, remote: Remote, tip: str | None) -> None:
        if tip and remote.commit(tip).fixes == self.head:  # An earlier try of this job has pushed its fix.
            self.delivery.pushed = tip
        else:
            self._remark(Remark.MOVED)

    def _commit(self, remote: Remote, fix: Fix, branch: str, is_default: bool) -> None:
        head = remote.commit(self.head)
        if head.fixes:
            return self._remark(Remark.OWN_COMMIT)
        tree = remote.tree_with(fix, head, self.with_record)
        if tree is None or tree == head.tree:
            return self._remark(Remark.DOES_NOT_FIT)
        message = self._describe("commit", trailers=[f"{FIXES}: {head.name}", trailer(fix.record)])
        if self.route is Route.PUSH and not is_default:
            self.delivery.pushed = remote.push(tree, head, message, branch)
            return None
        if self.route is Route.PUSH:
            self._remark(Remark.DEFAULT_BRANCH)
        request = patiently(lambda: self._earlier(branch) or self._propose(remote, tree, head, message, branch))
        self.delivery.request = request.url
        return None if request.is_open else self._remark(Remark.DECLINED)

    def _earlier(self, branch: str) -> Request | None:
        """A rerun may find another patch, but a commit gets one request, and none again once that is closed."""
        return next((each for each in self.forge.requests_into(branch) if each.branch.startswith(self._prefix)), None)

    def _propose(self, remote: Remote, tree: str, head: Commit, message: str, branch: str) -> Request:
        source = f"{self._prefix}{tree[:6]}"
        if not (tip := remote.tip(source)) or remote.commit(tip).tree != tree:
            remote.push(tree, head, message, source)
        return self.forge.open_draft(source, branch, message.partition("\n")[0], self._describe("request"))

    def _close_outdated(self, branch: str) -> None:
        """Their branches stay, so that each can be reopened."""
        for request in self.forge.requests_into(branch):
            if request.is_open and request.branch.startswith(BRANCH) and request.url != self.delivery.request:
                self.forge.close(request)

    @property
    def _prefix(self) -> str:
        return f"{BRANCH}{self.head[:10]}-"

    def _remark(self, remark: Remark) -> None:
        if remark not in self.delivery.remarks:
            self.delivery.remarks.append(remark)

    def _describe(self, template: str, **values: object) -> str:
        return describe(template, self.artifacts.outcome, self.pipeline, **values)
