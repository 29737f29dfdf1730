"""The channels' way to the workflows."""

import asyncio
from dataclasses import replace
from datetime import timedelta

from temporalio.client import Client
from temporalio.service import RPCError, RPCStatusCode

from heal.service.archive import Archive, ArchiveFailed
from heal.service.configuration import Configuration
from heal.service.messages import Message, Progress, Thread, Unavailable
from heal.service.workflows.mailbox import Mailbox
from heal.service.workflows.records import QUEUE, Arrival, workflow_id
from heal.service.workflows.thread import ThreadWorkflow
from heal_observe.masking import Masker

PATIENCE = timedelta(seconds=2.5)
"""Slack and Feishu wait three seconds."""


class TemporalDesk:
    def __init__(self, client: Client, configuration: Configuration, archive: Archive) -> None:
        self._client, self._configuration, self._archive = client, configuration, archive
        self._secrets = configuration.secrets()

    async def accept(self, message: Message) -> None:
        thread, tenant = message.thread, self._configuration.tenants[message.thread.tenant]
        masked = replace(message, text=Masker(self._secrets).mask(message.text))
        try:
            await self._client.start_workflow(
                ThreadWorkflow.run,
                Mailbox(thread),
                id=workflow_id(thread),
                task_queue=QUEUE,
                start_signal="receive",
                start_signal_args=[Arrival(masked, tenant.limits.waiting, tenant.home_repository)],
                rpc_timeout=PATIENCE,
            )
        except RPCError as error:
            raise Unavailable(error.message) from None

    async def progress(self, thread: Thread) -> Progress | None:
        handle = self._client.get_workflow_handle_for(ThreadWorkflow.run, workflow_id(thread))
        try:
            standing = await handle.query(ThreadWorkflow.standing, rpc_timeout=4 * PATIENCE)
            reports = await asyncio.gather(*(self._archive.report(saying.report) for saying in standing.said))
        except (RPCError, ArchiveFailed) as error:
            if isinstance(error, RPCError) and error.status is RPCStatusCode.NOT_FOUND:
                return None
            raise Unavailable(str(error)) from None
        answers = (replace(each.answer, report=report) for each, report in zip(standing.said, reports, strict=True))
        return Progress(standing.working, standing.waiting, tuple(answers))

    async def is_healthy(self) -> bool:
        try:
            return await self._client.service_client.check_health(timeout=PATIENCE)
        except RPCError:
            return False
