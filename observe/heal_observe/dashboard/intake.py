"""Receives events over HTTP, as the HTTP sink of a CI job sends them."""

import asyncio
from typing import Any, cast

from aiohttp import web
from aiohttp.typedefs import Handler

from heal_observe.collect.sieve import Sieve
from heal_observe.policy import Policy
from heal_observe.store import BadEvent, Store
from heal_observe.store.columns import parse_json

MOST_BYTES = 16 << 20
MOST_ENTRIES = 10_000
_SECONDS_TO_SEND = 60


def intake(store: Store) -> Handler:
    sieve = Sieve(Policy.load())
    writing = asyncio.Lock()  # One at a time, so that a burst of jobs leaves threads and memory for the pages.

    async def receive(request: web.Request) -> web.Response:
        # No form can send this type, and a script on another site would need a consent that is never given.
        if request.content_type != "application/json":
            raise web.HTTPUnsupportedMediaType(text="Send application/json.")
        if (size := request.content_length or 0) > MOST_BYTES:
            raise web.HTTPRequestEntityTooLarge(MOST_BYTES, size)
        try:
            body = await asyncio.wait_for(request.read(), _SECONDS_TO_SEND)
        except TimeoutError:
            raise web.HTTPRequestTimeout from None
        except web.RequestPayloadError:
            raise web.HTTPBadRequest(text="The body is not in the encoding that it declares.") from None
        async with writing:
            return web.json_response(await asyncio.to_thread(_keep, store, sieve, body))

    return receive


def _keep(store: Store, sieve: Sieve, body: bytes) -> dict[str, int]:
    entries = _entries(body)
    if len(entries) > MOST_ENTRIES:
        raise web.HTTPRequestEntityTooLarge(MOST_ENTRIES, text=f"Send at most {MOST_ENTRIES:,} entries at a time.")
    try:
        return {"received": len(entries), "new": store.append(entries, sieve.admitted)}
    except BadEvent as error:
        raise web.HTTPBadRequest(text=f"Nothing was stored: {error}.") from None


def _entries(body: bytes) -> list[Any]:
    try:
        document = parse_json(body)
    except ValueError as error:
        raise web.HTTPBadRequest(text=f"The body is not JSON: {error}.") from None
    match document:
        case {"entries": list()}:
            return cast("list[Any]", document["entries"])
        case _:
            raise web.HTTPBadRequest(text='Send {"entries": [...]}.')
