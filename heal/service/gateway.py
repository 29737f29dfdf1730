"""The server that the platforms call. It verifies, stores and acknowledges; the workers do the rest."""

import asyncio
import contextlib
import gc
from collections.abc import AsyncGenerator, Awaitable, Callable

from aiohttp import web
from aiohttp.http import HttpProcessingError
from aiohttp.typedefs import Handler
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from heal.errors import HealError
from heal.service.channels.api import Api
from heal.service.channels.receipts import SILENT, Outcome, Receipt
from heal.service.channels.reception import DESK_SECONDS, Reception
from heal.service.configuration import Configuration
from heal.service.messages import Channel, Desk, Unavailable

_BODY_SECONDS = 10
_Receiver = Callable[..., Awaitable[Receipt]]
"""Takes the headers, the body, and the parts of the path by name."""


@contextlib.asynccontextmanager
async def open_gateway(configuration: Configuration, desk: Desk) -> AsyncGenerator[str]:
    """Serves on the running loop, and yields its address once it takes connections.

    A message that may be a follow-up has a repository only if it names one. If its thread has none either, the desk
    takes the tenant's `home_repository`, and refuses in the thread where that is None.
    """
    host, port = configuration.gateway.host, configuration.gateway.port
    async with contextlib.AsyncExitStack() as stack:
        reception = stack.enter_context(contextlib.closing(Reception(configuration, desk)))
        app = _application(reception)
        for channel, receive in (await _open_channels(reception, stack)).items():
            app.router.add_post(f"/webhooks/{channel}", _handler(reception, channel, receive))
        runner = web.AppRunner(app, access_log=None, logger=SILENT, auto_decompress=False, shutdown_timeout=5)
        await runner.setup()
        stack.push_async_callback(runner.cleanup)
        try:
            await web.TCPSite(runner, host, port, backlog=1024).start()
        except OSError as error:
            why = (error.strerror or "").rpartition(": ")[2]
            raise HealError(
                f"cannot listen on {host}:{port} ({why}): set gateway.host or port in service.toml"
            ) from None
        gc.freeze()  # A search for garbage among the SDKs' classes would hold up an acknowledgement.
        yield f"http://{f'[{host}]' if ':' in host else host}:{runner.addresses[0][1]}"


async def _open_channels(reception: Reception, stack: contextlib.AsyncExitStack) -> dict[Channel, _Receiver]:
    """An SDK is imported only for a channel that is configured: Feishu's takes seconds."""
    configuration, webhooks = reception.configuration, dict[Channel, _Receiver]()
    if secret := configuration.github.webhook_secret_env:
        from heal.service.channels.github_inbox import GitHubInbox

        webhooks[Channel.GITHUB] = GitHubInbox(reception, secret.read()).receive
    if configuration.slack:
        from heal.service.channels.slack import SlackInbox

        webhooks[Channel.SLACK] = SlackInbox(reception, configuration.slack.signing_secret_env.read()).receive
    if configuration.feishu:
        from heal.service.channels.feishu_inbox import FeishuInbox

        feishu = FeishuInbox(reception, configuration.feishu)
        await feishu.learn_own_id()
        webhooks[Channel.FEISHU] = feishu.receive
    if configuration.dingtalk:
        from heal.service.channels.dingtalk_inbox import DingTalkInbox

        listening = asyncio.create_task(DingTalkInbox(reception, configuration.dingtalk).listen())
        stack.push_async_callback(asyncio.wait, [listening])
        stack.callback(listening.cancel)
    return webhooks


def _application(reception: Reception) -> web.Application:
    async def health(_: web.Request) -> web.Response:
        with contextlib.suppress(Unavailable, TimeoutError):
            if await asyncio.wait_for(reception.desk.is_healthy(), DESK_SECONDS):
                return web.Response(text="ok\n")
        return web.Response(status=503, text="Temporal does not answer.\n")

    async def metrics(_: web.Request) -> web.Response:
        return web.Response(
            body=generate_latest(reception.tally.registry), headers={"Content-Type": CONTENT_TYPE_LATEST}
        )

    api, app = Api(reception), web.Application(client_max_size=reception.configuration.gateway.request_bytes)
    app.add_routes([web.get("/healthz", health), web.get("/metrics", metrics)])
    app.router.add_get("/api/threads/{thread}", _handler(reception, Channel.API, api.get))
    for path in ("", "/{thread}/messages", "/{thread}/{command:approve|cancel}"):
        app.router.add_post(f"/api/threads{path}", _handler(reception, Channel.API, api.post))
    return app


def _handler(reception: Reception, channel: Channel, receive: _Receiver) -> Handler:
    most = reception.configuration.gateway.request_bytes
    too_large = Receipt(Outcome.TOO_LARGE, f"A request may have at most {most} bytes.")

    async def read(request: web.Request) -> Receipt:
        if (request.content_length or 0) > most:
            return too_large
        try:
            async with asyncio.timeout(_BODY_SECONDS):
                body = await request.read()
        except web.HTTPRequestEntityTooLarge:
            return too_large
        except (OSError, HttpProcessingError, web.RequestPayloadError):
            return Receipt(Outcome.MALFORMED, "The body did not arrive whole.")
        return await receive(request.headers, body, **request.match_info)

    async def handle(request: web.Request) -> web.Response:
        receipt = await reception.tally.settle(channel, read(request))
        outcome = receipt.outcome
        status = 422 if outcome is Outcome.REFUSED and channel is Channel.API else outcome.status
        said = {"outcome": outcome.label, **({"reason": receipt.reason} if receipt.reason else {}), **receipt.content}
        return web.json_response(said, status=status, headers={"Retry-After": "1"} if status in (429, 503) else None)

    return handle
