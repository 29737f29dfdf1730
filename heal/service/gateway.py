"""The server that the platforms call."""

import contextlib
from collections.abc import AsyncGenerator

from aiohttp import web

from heal.service.configuration import Configuration
from heal.service.messages import Desk


@contextlib.asynccontextmanager
async def open_gateway(configuration: Configuration, desk: Desk) -> AsyncGenerator[str]:
    """Serves on the running loop, and yields its address once it takes connections.

    A message that may be a follow-up has a repository only if it names one. If its thread has none either, the desk
    takes the tenant's `home_repository`, and refuses in the thread where that is None.
    """

    async def health(_: web.Request) -> web.Response:
        return web.Response(status=200 if await desk.is_healthy() else 503)

    app = web.Application()
    app.router.add_get("/healthz", health)
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    try:
        await web.TCPSite(runner, configuration.gateway.host, configuration.gateway.port).start()
        yield f"http://{configuration.gateway.host}:{runner.addresses[0][1]}"
    finally:
        await runner.cleanup()
