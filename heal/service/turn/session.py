"""A thread's turns in one process: restore, check out, run the loop, deliver. What one turn set up serves the next."""

import contextlib
import functools
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from msgspec import structs

from heal.ci.forge import Busy
from heal.ci.pipeline import Pipeline, Platform
from heal.ci.wording import phrase
from heal.errors import HealError
from heal.loop.caller import Caller
from heal.loop.follow_ups import EditedSince
from heal.loop.home import heal_home
from heal.loop.repair import repair_in
from heal.loop.result import Result, Status
from heal.loop.runs import RunFolder
from heal.loop.session import Session, carry_through, open_session
from heal.loop.workshop import Workshop
from heal.report.fences import fence_for
from heal.report.files import write_reports
from heal.service.messages import Intent
from heal.service.turn.branches import Branches, Place, locate
from heal.service.turn.budget import BudgetedModel
from heal.service.turn.building import building_with, passwords_in
from heal.service.turn.checkout import Checkout
from heal.service.turn.delivery import Delivery
from heal.service.turn.protocol import Ask, Deliver, Finished, Job, Keep, Listen
from heal.service.turn.request import next_turn
from heal.service.turn.snapshot import Snapshot
from heal.service.workflows.records import Ending


@dataclass
class _Warm:
    shop: Workshop
    commit: str
    """What the checkout's files are now."""
    patch: bytes | None = None


class ThreadSession(contextlib.ExitStack):
    def __init__(self, workspace: Path, ask: Ask) -> None:
        super().__init__()
        self._workspace, self._ask = workspace, ask
        self._warm: _Warm | None = None

    def take_turn(self, job: Job) -> Finished:
        order, repository = job.order, job.order.message.repository or ""
        snapshot = Snapshot.unpacked(job.snapshot) if job.snapshot else Snapshot()
        if snapshot.ending and snapshot.turn == order.turn:  # Only the word that it had ended was lost.
            return Finished(snapshot.ending, snapshot.report, snapshot.packed(), "snapshot", is_warm=False)
        if order.message.intent is Intent.APPROVE and not job.snapshot:
            raise HealError("the plan has expired, so ask for another")
        run = RunFolder(self._workspace / "runs" / order.run_id)
        snapshot.restore(run)
        pipeline = Pipeline(Platform.GITHUB, repository, job.server, job.api, job.token)
        checkout = Checkout(self._workspace / "repositories" / repository, pipeline)
        checkout.create()
        place = locate(checkout, order, snapshot.branches)

        warm = self._warm
        if warm and (warm.commit, warm.patch) != (place.start, snapshot.files.get("patch.diff")):
            self._cool()
        session = self._repair(job, run, checkout, place, snapshot)
        start = "warm" if warm and warm is self._warm else "snapshot" if job.snapshot else "cold"
        ending, report, branches = self._conclude(job, session, checkout, place)

        own = session.masker.mask(order.message.text)
        is_owed = session.result.status is Status.HEALED and own in session.unheard
        ending = replace(ending, answers=[*[order.message.id] * (not is_owed), *session.heard], has_snapshot=True)
        snapshot = Snapshot.of(run, order.turn, branches, ending, report)
        if self._warm:
            self._warm.patch = snapshot.files.get("patch.diff")
        return Finished(ending, report, snapshot.packed(), start, is_warm=bool(self._warm) and ending.status != "error")

    def _repair(self, job: Job, run: RunFolder, checkout: Checkout, place: Place, snapshot: Snapshot) -> Session:
        order, message, thread = job.order, job.order.message, job.order.message.thread
        settings, turn = next_turn(job, run, checkout.root, is_retry=snapshot.turn == order.turn)
        if not place.own:  # A stranger's code neither sees the tenant's private packages, nor makes its next image.
            settings = replace(settings, no_apply=True, no_memory=True, tenant=f"{thread.tenant}/forks")
            job = replace(job, build_variables={})
        caller = Caller(
            turn=order.attempt,
            labels={"heal.tenant": thread.tenant, "heal.channel": thread.channel.value, "user.id": message.author},
            inbox=lambda: self._ask(Listen()),
            guard=lambda model: BudgetedModel(model, self._ask),
            approves=message.intent is Intent.APPROVE,
            remembers_as=heal_home() / "repositories" / checkout.pipeline.repository,
        )

        def keep_each_reply(event: Mapping[str, Any]) -> None:
            if event["event.name"] == "llm.response" and "error.type" not in event:
                self._ask(Keep(Snapshot.of(run, order.turn, snapshot.branches).packed()))

        with open_session("run", settings, run, [keep_each_reply], turn.earlier, caller) as session:
            session.masker.learn([job.token, *passwords_in(job.build_variables)])
            work = functools.partial(self._work, job, checkout, place, turn.message)
            write_reports(carry_through(work, session), run)
        return session

    def _work(self, job: Job, checkout: Checkout, place: Place, message: str | None, session: Session) -> None:
        if not session.settings.task and session.result.files:  # Only the failing tests are asked for, as they are now.
            _forget_the_patch(session)
            self._cool()
        try:
            if self._warm:
                self._warm.shop.reopen(session)
            else:
                checkout.reset(place.start)
                with building_with(job.build_variables):
                    self._warm = _Warm(_open_workshop(session), place.start)
            if place.follows_closed and not session.result.applied:  # Closed, and not merged: it was not wanted.
                _forget_the_patch(session)
                self._warm.shop.tree, self._warm.shop.proven = self._warm.shop.tree.original, None
            repair_in(self._warm.shop, session, message=message)
        finally:
            self.enter_context(session.resources.pop_all())

    def _conclude(self, job: Job, session: Session, checkout: Checkout, place: Place) -> tuple[Ending, str, Branches]:
        run, result, branches = session.run, session.run.load(), place.branches
        url = place.request.url if place.request else None
        if result.awaits_approval:
            fence = fence_for(plan := run.plan.read_text("utf-8"))
            return Ending("plan", phrase("plan")), f"{fence}text\n{plan}{fence}", branches
        if result.status is not Status.HEALED or not session.change:
            report = run.report.read_text("utf-8") if result.status is Status.DEGRADED else ""
            return Ending(result.status.value, result.reason), report, branches
        if not place.own:
            return Ending("healed", f"{result.reason} {phrase('fork')}"), run.report.read_text("utf-8"), branches

        checkout = replace(checkout, pipeline=replace(checkout.pipeline, token=self._ask(Deliver())))
        delivery = Delivery(checkout, place, place.own, job.order, run, result)
        pushed = None
        try:
            pushed = delivery.push(session.change)
            branches = replace(branches, pushed=pushed, only_mends=branches.only_mends and _only_mends(result))
            request = delivery.propose()
        except Busy:
            raise
        except HealError as error:
            run.save(structs.replace(result, applied=bool(pushed)))
            summary = f"{result.reason} But it could not be delivered: {session.masker.mask(str(error))}"
            return Ending("error", summary, url), run.report.read_text("utf-8"), branches
        if self._warm:
            self._warm.commit = pushed
        summary = f"{result.reason} {phrase('after-closed')}" if place.follows_closed else result.reason
        return Ending("healed", summary, request.url), "", replace(branches, request=request.number)

    def _cool(self) -> None:
        self.close()
        self._warm = None


def _open_workshop(session: Session) -> Workshop:
    try:
        return Workshop.open(session)
    except EditedSince:  # A person has made the earlier patch their own.
        _forget_the_patch(session)
        return Workshop.open(session)


def _forget_the_patch(session: Session) -> None:
    session.result.files, session.result.applied = {}, False
    session.run.clear_results()
    session.save()


def _only_mends(result: Result) -> bool:
    return not (result.settings["task"] or result.messages)
