"""What all pages share: reading an address's numbers, and filling a template into an answer."""

import time

from aiohttp import web

from heal_observe.dashboard.rendering import link, templates
from heal_observe.stats.ledger import MOST_DAYS

MOST_COLUMNS = 45
MINUTE = 60
_MOST_PAGES = 1_000_000


def page(
    request: web.Request, name: str, reload: int | None = None, status: int = 200, **values: object
) -> web.Response:
    """`reload` is in seconds."""

    def here(path: str = request.path, /, **changes: object) -> str:
        return link(path, **{**request.query, "page": None, "event": None, **changes})

    place = {"view": name, "here": here, "days": days(request), "page": page_number(request), "now": time.time()}
    text = templates().get_template(f"{name}.html.j2").render(place | values)
    return web.Response(
        body=text.encode(errors="replace"),
        status=status,
        headers={"Refresh": str(reload)} if reload else None,
        content_type="text/html",
        charset="utf-8",
    )


def days(request: web.Request) -> int | None:
    return _number(request, "days", MOST_DAYS)


def page_number(request: web.Request) -> int:
    return _number(request, "page", _MOST_PAGES) or 1


def _number(request: web.Request, name: str, most: int) -> int | None:
    if not (text := request.query.get(name)):
        return None
    if not (text.isdecimal() and len(text) < 10 and 1 <= int(text) <= most):
        raise web.HTTPBadRequest(text=f"`{name}` must be a whole number from 1 to {most:,}.")
    return int(text)
