"""`heal serve` and `heal worker`: their parts, started in order and stopped in reverse."""

import asyncio
import logging
import signal
import sys
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, nullcontext

from temporalio.client import Client

from heal.errors import HealError
from heal.service.archive import Archive
from heal.service.configuration import Configuration
from heal.service.desk import TemporalDesk
from heal.service.gateway import open_gateway
from heal.service.temporal import connect, open_temporal
from heal.service.worker.duty import on_duty
from heal.service.worker.processes import fork_server

log = logging.getLogger("heal.service")
_Start = Callable[[AsyncExitStack], Awaitable[None]]


def serve(configuration: Configuration, with_worker: bool) -> None:
    async def start(parts: AsyncExitStack) -> None:
        archive = Archive(configuration.snapshots)
        client = await parts.enter_async_context(open_temporal(configuration.temporal))
        # The gateway comes first, so that a service that cannot start has taken no turn.
        desk = TemporalDesk(client, configuration, archive)
        address = await parts.enter_async_context(open_gateway(configuration, desk))
        if with_worker:
            await _start_worker(parts, client, configuration, archive)
        log.info("The gateway is at %s", address)
        if not configuration.tenants:
            log.warning(
                "No tenant is configured, so nobody can start a run. Add one to service.toml: see --service-file."
            )

    _run(start, with_worker)


def work(configuration: Configuration) -> None:
    async def start(parts: AsyncExitStack) -> None:
        archive = Archive(configuration.snapshots)
        await _start_worker(parts, await connect(configuration.temporal), configuration, archive)

    _run(start, with_worker=True)


async def _start_worker(parts: AsyncExitStack, client: Client, configuration: Configuration, archive: Archive) -> None:
    address = await parts.enter_async_context(on_duty(client, configuration, archive))
    log.info("A worker is taking turns. Its /healthz and /metrics are at %s", address)


def _run(start: _Start, with_worker: bool) -> None:
    async def until_stopped() -> None:
        stopped = asyncio.Event()
        async with AsyncExitStack() as parts:
            try:
                await start(parts)
            except OSError as error:
                raise HealError(f"the service cannot start: {error.strerror or error}") from None
            for number in (signal.SIGINT, signal.SIGTERM):
                asyncio.get_running_loop().add_signal_handler(number, stopped.set)
            await stopped.wait()
            log.info("Stopping. Turns under way go on at the next worker.")

    logging.basicConfig(format="%(asctime)s %(message)s")
    log.setLevel(logging.INFO)
    sys.setswitchinterval(0.0005)  # An acknowledgement waits for the lock several times, behind the worker's threads.
    with fork_server() if with_worker else nullcontext():
        asyncio.run(until_stopped())
