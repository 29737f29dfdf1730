"""The proxy between every agent and the model's server. It counts calls and tokens, and alone holds the key."""

import json
import socket
from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from aiohttp import ClientError, ClientSession, ClientTimeout, web
from yarl import URL

_CHARACTERS_PER_TOKEN = 4


@dataclass(frozen=True)
class Call:
    prompt_tokens: int
    completion_tokens: int
    estimated: bool
    """The call was cut off before the server gave its count."""


@dataclass(frozen=True)
class Meter:
    url: URL
    socket: Path
    """The same server, for a jail that has no network."""
    calls: list[Call] = field(default_factory=list[Call])


@asynccontextmanager
async def metering(api_base: str, key: str, unix_socket: Path) -> AsyncGenerator[Meter]:
    """Serve until the block ends. Calls still open then are dropped, which frees the model for the next agent."""
    upstream = URL(api_base)
    listener = socket.create_server(("127.0.0.1", 0))
    meter = Meter(
        URL.build(scheme="http", host="127.0.0.1", port=listener.getsockname()[1], path=upstream.path), unix_socket
    )

    async def forward(request: web.Request) -> web.StreamResponse:
        asked: dict[str, Any] = await request.json() if request.can_read_body else {}
        if asked.get("stream"):
            asked["stream_options"] = {"include_usage": True}
        answered, billable = bytearray(), request.path.endswith("/completions")
        try:
            async with client.request(request.method, upstream.with_path(request.path), json=asked or None) as answer:
                billable &= answer.ok
                passed_on = {
                    name: answer.headers[name] for name in ("Content-Type", "Retry-After") if name in answer.headers
                }
                response = web.StreamResponse(status=answer.status, headers=passed_on)
                await response.prepare(request)
                async for data in answer.content.iter_any():
                    answered += data
                    await response.write(data)
                return response
        except ClientError as error:
            billable = bool(answered)
            return web.Response(status=502, text=str(error))
        finally:
            if billable:
                meter.calls.append(_count(asked, answered.decode(errors="replace")))

    app = web.Application(client_max_size=2**26)
    app.router.add_route("*", "/{path:.*}", forward)
    runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.1)
    async with ClientSession(headers={"Authorization": f"Bearer {key}"}, timeout=ClientTimeout(total=900)) as client:
        await runner.setup()
        try:
            await web.SockSite(runner, listener).start()
            await web.UnixSite(runner, unix_socket).start()
            yield meter
        finally:
            await runner.cleanup()


def _count(asked: dict[str, Any], answer: str) -> Call:
    parts = [line.removeprefix("data:") for line in answer.split("\n")] if asked.get("stream") else [answer]
    chunks: list[dict[str, Any]] = []
    for part in parts:
        with suppress(ValueError):  # blank lines, the end marker, a chunk cut in half
            chunks.append(json.loads(part))
    if usage := next((chunk["usage"] for chunk in reversed(chunks) if chunk.get("usage")), None):
        return Call(usage["prompt_tokens"], usage["completion_tokens"], estimated=False)
    read = sum(len(str(message.get("content"))) for message in asked.get("messages", ()))
    deltas = (choice.get("delta", {}) for chunk in chunks for choice in chunk.get("choices", ()))
    written = sum(len(delta.get("content") or "") for delta in deltas)
    return Call(read // _CHARACTERS_PER_TOKEN, written // _CHARACTERS_PER_TOKEN, estimated=True)
