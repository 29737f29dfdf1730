"""A worker's /healthz and /metrics."""

import contextlib
from collections.abc import AsyncGenerator, Awaitable, Callable

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, Counter, Gauge, Histogram, generate_latest

from heal.errors import HealError
from heal.service.worker_settings import WorkerSettings

_SECONDS = (1, 3, 10, 30, 100, 300, 1000, 3000)


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()

        def counter(name: str, about: str, *labels: str) -> Counter:
            return Counter(f"heal_worker_{name}", about, ("tenant", *labels), registry=registry)

        self.turns = counter("turns", "Attempts at a turn, by how they ended.", "status")
        self.starts = counter("starts", "Turns by what they began from: warm, snapshot or cold.", "start")
        self.calls = counter("model_calls", "Calls that the budgets allowed.")
        self.refused_calls = counter("refused_calls", "Calls that a budget refused.")
        self.dollars = counter("dollars", "What the settled calls cost.")
        self.failed_replies = counter("failed_replies", "Tries to say an answer that failed.", "channel")
        self.running = Gauge("heal_worker_running_turns", "Turns under way.", registry=registry)
        self.live = Gauge("heal_worker_live_sandboxes", "Idle threads that are kept warm.", registry=registry)
        self.seconds = Histogram("heal_worker_turn_seconds", "How long they took.", registry=registry, buckets=_SECONDS)


@contextlib.asynccontextmanager
async def open_monitor(
    settings: WorkerSettings, metrics: Metrics, is_healthy: Callable[[], Awaitable[bool]]
) -> AsyncGenerator[str]:
    async def health(_: web.Request) -> web.Response:
        return web.Response(text="ok") if await is_healthy() else web.Response(status=503, text="Temporal is silent")

    async def figures(_: web.Request) -> web.Response:
        return web.Response(body=generate_latest(metrics.registry), headers={"Content-Type": CONTENT_TYPE_LATEST})

    app = web.Application()
    app.add_routes([web.get("/healthz", health), web.get("/metrics", figures)])
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, settings.host, settings.port).start()
        except OSError as error:
            raise HealError(f"the worker cannot listen ({error.strerror}): pass another --worker-port") from None
        yield f"http://{settings.host}:{runner.addresses[0][1]}"
    finally:
        await runner.cleanup()
