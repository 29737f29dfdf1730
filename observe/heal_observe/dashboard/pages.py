"""What each page shows. These run in threads, each with a connection of its own."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from aiohttp import web
from jinja2 import Environment

from heal_observe.dashboard import metrics
from heal_observe.dashboard.rendering import link, templates
from heal_observe.dashboard.timeline import turns
from heal_observe.health import read_health
from heal_observe.stats import reviews, sessions
from heal_observe.stats.agents import agents, daily_usage
from heal_observe.stats.ledger import MOST_DAYS, open_ledger
from heal_observe.stats.repairs import latest_fixes, repairs
from heal_observe.stats.summary import summarise
from heal_observe.stats.trends import trend
from heal_observe.store import Store

LocalReport = Callable[[str], str | None]
"""A run's report as a page of HTML, if that run's folder is on this machine."""

MOST_COLUMNS = 45
_MOST_PAGES = 1_000_000
_RELOAD = {"Refresh": "60"}
# The report brings its own style, so it is kept apart in a frame where nothing can run.
_FRAMED = {"Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'self'; sandbox"}


@dataclass(frozen=True)
class Pages:
    store: Store
    local_report: LocalReport
    _templates: Environment = field(default_factory=templates)

    @property
    def _reviews(self) -> reviews.Reviews:
        return reviews.Reviews(self.store.home)

    def overview(self, request: web.Request) -> web.Response:
        with open_ledger(self.store, _days(request)) as ledger:
            heal, fixes, waiting = repairs(ledger), latest_fixes(ledger), self._reviews.waiting(ledger)
        over_time = heal.trend(MOST_COLUMNS)
        return self._page(request, "overview", _RELOAD, heal=heal, fixes=fixes, waiting=waiting, trend=over_time)

    def queue(self, request: web.Request) -> web.Response:
        reviewed = bool(request.query.get("reviewed"))
        with open_ledger(self.store, _days(request)) as ledger:
            runs = self._reviews.queue(ledger, reviewed, _page_number(request))
        return self._page(request, "queue", _RELOAD, runs=runs, reviewed=reviewed, size=reviews.PAGE)

    def report(self, request: web.Request) -> web.Response:
        run = request.query.get("id", "")
        with open_ledger(self.store) as ledger:
            ending = reviews.ending(ledger, run)
        local = self.local_report(run) is not None
        if not ending and not local:
            return self._page(request, "missing", status=404, what="report", id=run)
        reviewed = bool(ending) and ending.turn in self._reviews.turns()
        return self._page(request, "report", run=run, ending=ending, local=local, reviewed=reviewed)

    def framed_report(self, request: web.Request) -> web.Response:
        if (report := self.local_report(request.query.get("id", ""))) is None:
            raise web.HTTPNotFound(text="This machine has no such run.")
        return web.Response(text=report, content_type="text/html", headers=_FRAMED)

    def agents(self, request: web.Request) -> web.Response:
        with open_ledger(self.store, _days(request)) as ledger:
            found, usage = agents(ledger), daily_usage(ledger)
        over_time = trend(((used.day, used.agent, used.tokens) for used in usage), MOST_COLUMNS)
        return self._page(request, "agents", _RELOAD, agents=found, trend=over_time)

    def sessions(self, request: web.Request) -> web.Response:
        agent, search = request.query.get("agent", ""), request.query.get("search", "").strip()
        with open_ledger(self.store, _days(request)) as ledger:
            found, total = sessions.sessions(ledger, agent, search, _page_number(request))
            names = sessions.agent_names(ledger)
        chosen: dict[str, Any] = {"agent": agent, "search": search, "names": names, "size": sessions.SESSIONS_A_PAGE}
        return self._page(request, "sessions", sessions=found, total=total, **chosen)

    def session(self, request: web.Request) -> web.Response:
        name = request.query.get("id", "")
        with open_ledger(self.store) as ledger:
            if not (found := sessions.summaries(ledger, [name])):
                return self._page(request, "missing", status=404, what="session", id=name)
            events = sessions.events_of(ledger, name, _page_number(request))
        return self._page(request, "session", session=found[0], turns=turns(events), size=sessions.EVENTS_A_PAGE)

    def health(self, request: web.Request) -> web.Response:
        return self._page(request, "health", _RELOAD, parts=read_health(self.store.home))

    def metrics(self, _: web.Request) -> web.Response:
        body = metrics.exposition(summarise(self.store))
        return web.Response(body=body, headers={"Content-Type": metrics.CONTENT_TYPE})

    def _page(
        self,
        request: web.Request,
        name: str,
        headers: dict[str, str] | None = None,
        status: int = 200,
        **values: object,
    ) -> web.Response:
        def here(**changes: object) -> str:
            return link(request.path, **{**request.query, "page": None, **changes})

        place = {"view": name, "here": here, "days": _days(request), "page": _page_number(request), "now": time.time()}
        text = self._templates.get_template(f"{name}.html.j2").render(place | values)
        return web.Response(
            body=text.encode(errors="replace"),
            status=status,
            headers=headers,
            content_type="text/html",
            charset="utf-8",
        )


def _days(request: web.Request) -> int | None:
    return _number(request, "days", MOST_DAYS)


def _page_number(request: web.Request) -> int:
    return _number(request, "page", _MOST_PAGES) or 1


def _number(request: web.Request, name: str, most: int) -> int | None:
    if not (text := request.query.get(name)):
        return None
    if not (text.isdecimal() and len(text) < 10 and 1 <= int(text) <= most):
        raise web.HTTPBadRequest(text=f"`{name}` must be a whole number from 1 to {most:,}.")
    return int(text)
