"""A worker's three queues: the workflows', everyone's turns, and its own, for the threads that it keeps warm."""

import asyncio
import contextlib
import logging
import uuid
from collections.abc import AsyncGenerator
from datetime import timedelta

from temporalio.client import Client
from temporalio.worker import Worker

from heal.errors import HealError
from heal.service.archive import Archive, ArchiveFailed
from heal.service.configuration import Configuration
from heal.service.desk import TemporalDesk
from heal.service.values import read_all
from heal.service.worker.errands import Errands
from heal.service.worker.events import open_outbox
from heal.service.worker.monitoring import Metrics, open_monitor
from heal.service.worker.premises import open_premises
from heal.service.worker.processes import open_processes
from heal.service.worker.turns import Turns
from heal.service.workflows.ledger import Ledger
from heal.service.workflows.records import QUEUE, TURNS_QUEUE
from heal.service.workflows.slots import Slots
from heal.service.workflows.thread import ThreadWorkflow
from heal_sandbox.choice import choose_sandbox
from heal_sandbox.isolation import SandboxError

_SWEEP_SECONDS = 6 * 3600
_BEAT = timedelta(seconds=1)
"""A cancellation comes back with a heartbeat."""


@contextlib.asynccontextmanager
async def on_duty(client: Client, configuration: Configuration, archive: Archive) -> AsyncGenerator[str]:
    """Yields the address of its health and metrics."""
    settings, own_queue, metrics = configuration.worker, f"{TURNS_QUEUE}-{uuid.uuid4().hex}", Metrics()
    await _check(configuration, archive)
    async with contextlib.AsyncExitStack() as parts:
        enter = parts.enter_async_context
        premises = parts.enter_context(open_premises())
        outbox = await enter(open_outbox(premises))
        processes = await enter(open_processes(premises, settings, outbox))
        metrics.live.set_function(lambda: processes.idle)
        address = await enter(open_monitor(settings, metrics, TemporalDesk(client, configuration, archive).is_healthy))

        errands = Errands(client, configuration, archive, metrics)
        workflows = Worker(
            client,
            task_queue=QUEUE,
            workflows=[ThreadWorkflow, Slots, Ledger],
            activities=[errands.enter, errands.leave, errands.say],
            sticky_queue_schedule_to_start_timeout=timedelta(seconds=2),
            graceful_shutdown_timeout=timedelta(seconds=10),  # An answer that is cut off might be said twice.
        )
        await enter(workflows)
        turns = Turns(client, configuration, archive, processes, metrics, own_queue)
        for queue in (TURNS_QUEUE, own_queue):
            taker = Worker(
                client,
                task_queue=queue,
                activities=[turns.take_turn],
                max_concurrent_activities=settings.turns,
                max_heartbeat_throttle_interval=_BEAT,
            )
            await enter(taker)
        parts.callback(asyncio.create_task(_sweep(archive)).cancel)
        yield address


async def _sweep(archive: Archive) -> None:
    while True:
        try:
            await archive.expire()
        except ArchiveFailed as error:
            logging.getLogger("heal.service").warning("Old snapshots were not deleted: %s", error)
        await asyncio.sleep(_SWEEP_SECONDS)


async def _check(configuration: Configuration, archive: Archive) -> None:
    """A worker that could do no turn must not take one."""
    try:
        choose_sandbox("docker")
    except SandboxError as error:
        raise HealError(f"a worker needs Docker, since it builds each repository's environment: {error}") from None
    for name, tenant in configuration.tenants.items():
        read_all(tenant.model_env | tenant.build_env)
        if token := tenant.github.token_env or (tenant.github.installation and configuration.github.private_key_env):
            token.read()
        elif tenant.repositories:
            raise HealError(f"tenants.{name}.github needs token-env or installation, to reach its repositories")
    await archive.put("writable", b"")
