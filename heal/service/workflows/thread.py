"""A thread's workflow: its messages in order, one turn at a time, and each answer said."""

import asyncio
import contextlib
from datetime import timedelta

from temporalio import workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import ActivityError, TimeoutType
from temporalio.exceptions import TimeoutError as TimedOut

from heal.service.workflows.mailbox import Mailbox
from heal.service.workflows.records import (
    TURNS_QUEUE,
    Arrival,
    Ending,
    Standing,
    Terms,
    Ticket,
    history_is_long,
    name_of,
)

MOST_ATTEMPTS = 5
WARM_WAIT = timedelta(seconds=3)
QUEUE_WAIT = timedelta(minutes=10)
_QUICK = timedelta(seconds=30)
_SAYING = RetryPolicy(maximum_interval=timedelta(minutes=5), maximum_attempts=15)


@workflow.defn(sandboxed=False)
class ThreadWorkflow:
    @workflow.init
    def __init__(self, mailbox: Mailbox) -> None:
        mailbox.run_id = mailbox.run_id or f"{workflow.now():%Y%m%d-%H%M%S}-{name_of(mailbox.thread)[:6]}"
        self._mailbox = mailbox
        self._granted = ""
        self._working = False

    @workflow.run
    async def run(self, mailbox: Mailbox) -> None:
        speaking = asyncio.create_task(self._speak())
        while True:
            await workflow.wait_condition(lambda: bool(mailbox.waiting) or history_is_long())
            if history_is_long():
                await workflow.wait_condition(lambda: not mailbox.unsaid)
                speaking.cancel()
                workflow.continue_as_new(mailbox)
            elif mailbox.is_cancelled:
                mailbox.cancel()
            else:
                mailbox.turns, self._working = mailbox.turns + 1, True
                if ending := await self._take_turn():
                    mailbox.close_turn(ending)
                self._working = False

    @workflow.signal
    def receive(self, arrival: Arrival) -> None:
        self._mailbox.receive(arrival)

    @workflow.signal
    def grant(self, ticket: str) -> None:
        self._granted = ticket

    @workflow.query
    def standing(self) -> Standing:
        mailbox = self._mailbox
        return Standing(self._working, len(mailbox.waiting) - self._working, mailbox.said)

    @workflow.query
    def inbox(self, attempt: int) -> list[tuple[str, str]] | None:
        """None tells an attempt that it was cancelled, or given up for dead. A dict would arrive sorted by its keys."""
        mailbox = self._mailbox
        is_current = self._working and attempt == mailbox.attempts and not mailbox.is_cancelled
        return [*mailbox.for_the_model().items()] if is_current else None

    async def _take_turn(self) -> Ending | None:
        """None if it was cancelled."""
        mailbox, failures, since = self._mailbox, 0, workflow.time()
        while not mailbox.is_cancelled:
            mailbox.attempts += 1
            try:
                return await self._attempt(since)
            except ActivityError as error:
                if _never_began(error):
                    mailbox.attempts -= 1
                    continue
                failures += 1
                if failures == MOST_ATTEMPTS:
                    summary = f"heal gave up after {failures} attempts. The last one ended with: {error.cause}"
                    return Ending("error", summary[:1000], answers=[mailbox.waiting[0].id])
            finally:
                mailbox.warm_queue = None
            with contextlib.suppress(TimeoutError):
                await workflow.wait_condition(lambda: mailbox.is_cancelled, timeout=4 ** (failures - 1) / 2)
        return None

    async def _attempt(self, since: float) -> Ending | None:
        mailbox = self._mailbox
        ticket = Ticket(mailbox.thread, str(workflow.uuid4()), since)
        terms = await workflow.execute_local_activity("enter", ticket, result_type=Terms, start_to_close_timeout=_QUICK)
        try:
            await workflow.wait_condition(lambda: self._granted == ticket.id or mailbox.is_cancelled)
            return None if mailbox.is_cancelled else await self._work(terms)
        finally:
            await workflow.execute_local_activity("leave", ticket, start_to_close_timeout=_QUICK)

    async def _work(self, terms: Terms) -> Ending:
        mailbox = self._mailbox
        turn = workflow.start_activity(
            "take_turn",
            mailbox.order(),
            result_type=Ending,
            task_queue=mailbox.warm_queue or TURNS_QUEUE,
            schedule_to_start_timeout=WARM_WAIT if mailbox.warm_queue else QUEUE_WAIT,
            start_to_close_timeout=timedelta(seconds=terms.turn_seconds),
            heartbeat_timeout=timedelta(seconds=terms.heartbeat_seconds),
            retry_policy=RetryPolicy(maximum_attempts=1),  # The next attempt needs another queue, and another number.
            cancellation_type=workflow.ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
        )
        await workflow.wait_condition(lambda: turn.done() or mailbox.is_cancelled)
        turn.cancel()
        return await turn

    async def _speak(self) -> None:
        mailbox = self._mailbox
        while True:
            await workflow.wait_condition(lambda: bool(mailbox.unsaid))
            saying = mailbox.unsaid[0]
            try:
                await workflow.execute_activity("say", saying, start_to_close_timeout=4 * _QUICK, retry_policy=_SAYING)
            except ActivityError as error:
                workflow.logger.warning("The answer %s could not be said: %s", saying.answer.id, error.cause)
            mailbox.unsaid.pop(0)


def _never_began(error: ActivityError) -> bool:
    return isinstance(error.cause, TimedOut) and error.cause.type is TimeoutType.SCHEDULE_TO_START
