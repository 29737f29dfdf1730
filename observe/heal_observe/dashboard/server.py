"""The dashboard's addresses, and the server that answers them."""

import asyncio
import socket
from collections.abc import AsyncIterator, Callable
from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Handler

from heal_observe.dashboard.graphs import Graphs
from heal_observe.dashboard.guard import guard, restrict
from heal_observe.dashboard.intake import MOST_BYTES, intake
from heal_observe.dashboard.pages import LocalReport, Pages
from heal_observe.dashboard.rendering import templates
from heal_observe.dashboard.risks import RiskPages
from heal_observe.dashboard.upkeep import Upkeep
from heal_observe.dashboard.waste import WastePages
from heal_observe.drawing.html import STATIC
from heal_observe.stats.reviews import Reviews
from heal_observe.store import Store, StoreError

_LONGEST_ID = 1000


def application(store: Store, local_report: LocalReport, host: str, token: str | None) -> web.Application:
    """Raises `Unsafe` if `host` needs a token."""
    app = web.Application(middlewares=[guard(host, token), _store_errors], client_max_size=MOST_BYTES)
    app.on_response_prepare.append(restrict)
    templates()  # Now, so that no visitor waits for them.
    auditing, analysing = Upkeep(store, "audit"), Upkeep(store, "waste")

    async def upkeep(_: web.Application) -> AsyncIterator[None]:
        with auditing, analysing:
            yield

    app.cleanup_ctx.append(upkeep)
    pages, risks = Pages(store, local_report, Graphs(store)), RiskPages(store, auditing)
    views = {
        "/": pages.overview,
        "/reviews": pages.queue,
        "/report": pages.report,
        "/report/frame": pages.framed_report,
        "/agents": pages.agents,
        "/sessions": pages.sessions,
        "/session": pages.session,
        "/steps": pages.steps,
        "/waste": WastePages(store, analysing).ranking,
        "/risks": risks.overview,
        "/risks/queue": risks.queue,
        "/risks/chains": risks.chains,
        "/risks/replay": risks.gravest,
        "/health": pages.health,
        "/metrics": pages.metrics,
    }
    app.add_routes(web.get(path, _in_thread(view)) for path, view in views.items())
    app.add_routes([web.post("/events", intake(store)), web.post("/reviews", _marking(Reviews(store.home)))])
    app.router.add_static("/static", Path(__file__).with_name("static"))
    app.router.add_static("/drawing", STATIC)
    return app


def serve(app: web.Application, host: str, port: int, announce: Callable[[str], None]) -> None:
    """Until interrupted. `announce` gets the address once it takes connections."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    with socket.create_server((host, port), family=family) as listener:
        announce(f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}/")
        web.run_app(app, sock=listener, print=None, access_log=None, shutdown_timeout=5)


def _in_thread(view: Callable[[web.Request], web.Response]) -> Handler:
    async def answer(request: web.Request) -> web.Response:
        return await asyncio.to_thread(view, request)

    return answer


def _marking(reviews: Reviews) -> Handler:
    async def mark(request: web.Request) -> web.Response:
        form = await request.post()
        turn, reviewed = form.get("turn"), bool(form.get("reviewed"))
        if not isinstance(turn, str) or not 0 < len(turn) <= _LONGEST_ID:
            raise web.HTTPBadRequest(text="Name the turn that was reviewed.")
        reviews.mark(turn, reviewed)
        raise web.HTTPSeeOther("/reviews")

    return mark


@web.middleware
async def _store_errors(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except StoreError as error:
        raise web.HTTPServiceUnavailable(text=str(error)) from None
