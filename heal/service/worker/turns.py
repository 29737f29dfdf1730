"""The activity that takes a turn. The thread's process does the work, and asks here for all that is shared."""

import asyncio
import contextlib
import logging
import uuid
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from typing import TypeVar

from temporalio import activity
from temporalio.client import Client, WithStartWorkflowOperation, WorkflowUpdateRPCTimeoutOrCancelledError
from temporalio.common import WorkflowIDConflictPolicy
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory
from temporalio.service import RPCError
from tenacity import AsyncRetrying, retry_if_exception_type, stop_after_delay, wait_fixed

from heal.ci.forge import Busy
from heal.errors import HealError
from heal.service.archive import REPORT, SNAPSHOT, Archive, ArchiveFailed, key_of
from heal.service.channels.github_access import github_token
from heal.service.configuration import Configuration
from heal.service.turn.protocol import Deliver, Failed, Finished, Job, Keep, Listen, Reserve, Settle
from heal.service.values import read_all
from heal.service.worker.monitoring import Metrics
from heal.service.worker.processes import Died, Process, Processes
from heal.service.workflows.ledger import LEDGER, Account, Books, Ledger, Reservation, Settlement
from heal.service.workflows.records import QUEUE, Ending, Order, name_of, workflow_id
from heal.service.workflows.thread import ThreadWorkflow

OUTAGE_SECONDS = 300
_Answer = TypeVar("_Answer")
log = logging.getLogger("heal.service")


class Turns:
    def __init__(
        self,
        client: Client,
        configuration: Configuration,
        archive: Archive,
        processes: Processes,
        metrics: Metrics,
        own_queue: str,
    ) -> None:
        self.client, self.configuration, self.archive = client, configuration, archive
        self.processes, self.metrics, self.own_queue = processes, metrics, own_queue
        self._room = asyncio.Semaphore(configuration.worker.turns)  # The two queues share it.

    @activity.defn
    async def take_turn(self, order: Order) -> Ending:
        thread, metrics, status = order.message.thread, self.metrics, "interrupted"
        beating = asyncio.create_task(_beat())
        try:
            async with self._room:
                with metrics.running.track_inprogress(), metrics.seconds.time():
                    ending = await _Attempt(self, order).see_through()
            status = ending.status
            return ending
        except (Busy, ArchiveFailed, Died) as error:
            log.warning("Run %s will be tried again: %s", order.run_id, error)
            raise _to_try_again(str(error)) from None
        except HealError as error:
            status = "error"
            return Ending(status, f"Nothing was done: {error}.", answers=[order.message.id])
        finally:
            beating.cancel()
            metrics.turns.labels(thread.tenant, status).inc()
            log.info("Run %s of %s, turn %d: %s", order.run_id, thread.tenant, order.attempt, status)


@dataclass
class _Attempt:
    turns: Turns
    order: Order
    _reservation: str = ""
    _is_delivering: bool = False

    async def see_through(self) -> Ending:
        """A push that has begun is finished and reported, also if the turn is cancelled meanwhile."""
        work = asyncio.create_task(self._work())
        with contextlib.suppress(asyncio.CancelledError):
            return await asyncio.shield(work)
        if not self._is_delivering:
            work.cancel()
        return await work

    async def _work(self) -> Ending:
        turns, order, thread = self.turns, self.order, self.order.message.thread
        token, github = await self._token(), turns.configuration.github
        tenant = turns.configuration.tenants[thread.tenant]
        snapshot = await turns.archive.get(self._key(SNAPSHOT))
        if not snapshot and order.previous:
            snapshot = await turns.archive.get(key_of(thread, order.previous, SNAPSHOT))
        async with turns.processes.lend(thread, read_all(tenant.model_env)) as process:
            settings, for_builds = tenant.run.model_dump(), read_all(tenant.build_env)
            process.send(Job(order, snapshot, settings, github.url, github.api, token, for_builds))
            finished = await self._converse(process)
            if finished.report:
                await turns.archive.put(self._key(REPORT), finished.report.encode(errors="replace"))
            await turns.archive.put(self._key(SNAPSHOT), finished.snapshot)
            process.is_warm = finished.is_warm
        turns.metrics.starts.labels(thread.tenant, finished.start).inc()
        stays = finished.is_warm and turns.configuration.worker.live_sandboxes
        report = self._key(REPORT) if finished.report else None
        return replace(finished.ending, report=report, warm_queue=turns.own_queue if stays else None)

    async def _converse(self, process: Process) -> Finished:
        while True:
            match await process.receive():
                case Listen():
                    process.send(await self._inbox())
                case Reserve(model, dollars):
                    process.send(await self._reserve(model, dollars))
                case Settle(dollars):
                    process.send(await self._settle(dollars))
                case Keep(snapshot):
                    await self._inbox()
                    process.send(await self.turns.archive.put(self._key(SNAPSHOT), snapshot))
                case Deliver():
                    await self._inbox()
                    self._is_delivering = True
                    process.send(await self._token())
                case Failed(why, may_pass):
                    raise Busy(why) if may_pass else HealError(why)
                case finished:
                    return finished

    async def _inbox(self) -> dict[str, str]:
        """Raises unless the turn is still this attempt's."""
        handle = self.turns.client.get_workflow_handle_for(ThreadWorkflow.run, workflow_id(self.order.message.thread))
        inbox = await _through_outages(lambda: handle.query(ThreadWorkflow.inbox, self.order.attempt))
        if inbox is None:
            raise _to_try_again("the turn was cancelled, or has gone to another worker")
        return dict(inbox)

    async def _reserve(self, model: str, dollars: float | None) -> str | None:
        turns, thread = self.turns, self.order.message.thread
        limits = turns.configuration.tenants[thread.tenant].limits
        accounts = [
            Account(name_of(thread), "this thread's", **limits.thread_budget.model_dump()),
            Account(f"tenant/{thread.tenant}", "the tenant's", **limits.budget.model_dump()),
            Account("all", "the service's", **turns.configuration.limits.budget.model_dump()),
        ]
        if dollars is None and any(account.dollars is not None for account in accounts):
            return f"the price of {model} is unknown, so a budget in dollars cannot hold: set the budgets in calls"
        self._reservation = uuid.uuid4().hex
        reservation = Reservation(self._reservation, accounts, dollars or 0.0)

        def ask() -> Awaitable[str | None]:
            existing = WorkflowIDConflictPolicy.USE_EXISTING
            start = WithStartWorkflowOperation(
                Ledger.run, Books(), id=LEDGER, task_queue=QUEUE, id_conflict_policy=existing
            )
            return turns.client.execute_update_with_start_workflow(  # pyright: ignore[reportUnknownMemberType]
                Ledger.reserve, reservation, start_workflow_operation=start, id=reservation.id
            )

        refusal = await _through_outages(ask)
        (turns.metrics.refused_calls if refusal else turns.metrics.calls).labels(thread.tenant).inc()
        return refusal

    async def _settle(self, dollars: float) -> None:
        handle = self.turns.client.get_workflow_handle_for(Ledger.run, LEDGER)
        await _through_outages(lambda: handle.signal(Ledger.settle, Settlement(self._reservation, dollars)))
        self.turns.metrics.dollars.labels(self.order.message.thread.tenant).inc(dollars)

    async def _token(self) -> str:
        message, configuration = self.order.message, self.turns.configuration
        return await asyncio.to_thread(github_token, configuration, message.thread.tenant, message.repository or "")

    def _key(self, name: str) -> str:
        return key_of(self.order.message.thread, self.order.turn, name)


async def _beat() -> None:
    while True:
        activity.heartbeat()
        await asyncio.sleep(0.5)


def _to_try_again(why: str) -> ApplicationError:
    return ApplicationError(why, category=ApplicationErrorCategory.BENIGN)


async def _through_outages(call: Callable[[], Awaitable[_Answer]]) -> _Answer:
    silence = retry_if_exception_type((RPCError, WorkflowUpdateRPCTimeoutOrCancelledError))
    retrying = AsyncRetrying(retry=silence, wait=wait_fixed(0.5), stop=stop_after_delay(OUTAGE_SECONDS), reraise=True)

    async def attempt() -> _Answer:
        try:
            return await call()
        except WorkflowUpdateRPCTimeoutOrCancelledError:
            if (task := asyncio.current_task()) and task.cancelling():  # The SDK gives both one name.
                raise asyncio.CancelledError from None
            raise

    return await retrying(attempt)
