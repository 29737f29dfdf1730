"""The quick activities: asking for a slot, giving it back, and saying an answer."""

import asyncio
from dataclasses import dataclass, replace
from datetime import timedelta

from temporalio import activity
from temporalio.client import Client
from temporalio.exceptions import ApplicationError

from heal.ci.forge import Busy
from heal.errors import HealError
from heal.service.archive import Archive
from heal.service.channels.replies import reply
from heal.service.configuration import Configuration
from heal.service.tenants import Tenant
from heal.service.worker.monitoring import Metrics
from heal.service.workflows.records import QUEUE, Saying, Terms, Ticket, workflow_id
from heal.service.workflows.slots import SLOTS, Line, Slots, Wish
from heal.service.workflows.thread import QUEUE_WAIT

AROUND_THE_LOOP_SECONDS = 3600
"""For the fetch, the image and the push."""


@dataclass(frozen=True)
class Errands:
    client: Client
    configuration: Configuration
    archive: Archive
    metrics: Metrics

    @activity.defn
    async def enter(self, ticket: Ticket) -> Terms:
        name, configuration = ticket.thread.tenant, self.configuration
        tenant = configuration.tenants.get(name, Tenant())  # The turn says that it is gone.
        terms = Terms(tenant.run.max_seconds + AROUND_THE_LOOP_SECONDS, configuration.worker.heartbeat_seconds)
        limits, seconds = (tenant.limits.turns, configuration.limits.turns), terms.turn_seconds + QUEUE_WAIT.seconds
        wish = Wish(ticket.id, workflow_id(ticket.thread), name, *limits, seconds, ticket.since)
        await self._tell_slots("enter", wish)
        return terms

    @activity.defn
    async def leave(self, ticket: Ticket) -> None:
        await self._tell_slots("leave", ticket.id)

    @activity.defn
    async def say(self, saying: Saying) -> None:
        answer = replace(saying.answer, report=await self.archive.report(saying.report))
        try:
            await asyncio.to_thread(reply, self.configuration, saying.thread, saying.reply_to, answer)
        except HealError as error:
            self.metrics.failed_replies.labels(saying.thread.tenant, saying.thread.channel).inc()
            delay = timedelta(seconds=error.seconds) if isinstance(error, Busy) and error.seconds else None
            raise ApplicationError(
                str(error), non_retryable=not isinstance(error, Busy), next_retry_delay=delay
            ) from None

    async def _tell_slots(self, signal: str, value: object) -> None:
        await self.client.start_workflow(
            Slots.run, Line(), id=SLOTS, task_queue=QUEUE, start_signal=signal, start_signal_args=[value]
        )
