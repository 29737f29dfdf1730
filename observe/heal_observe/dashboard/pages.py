"""What each page shows. These run in threads, each with a connection of its own."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from aiohttp import web

from heal_observe.audit import Entity, Filter, Finding, open_findings
from heal_observe.dashboard import metrics
from heal_observe.dashboard.answers import MINUTE, MOST_COLUMNS, days, page, page_number
from heal_observe.dashboard.graphs import STEPS_A_PAGE, Graphs
from heal_observe.dashboard.timeline import turns
from heal_observe.health import read_health
from heal_observe.stats import reviews, sessions
from heal_observe.stats.agents import agents, daily_usage
from heal_observe.stats.ledger import open_ledger
from heal_observe.stats.repairs import latest_fixes, repairs
from heal_observe.stats.summary import summarise
from heal_observe.stats.trends import trend
from heal_observe.store import Store

LocalReport = Callable[[str], str | None]
"""A run's report as a page of HTML, if that run's folder is on this machine."""

_MOST_MARKED = 2000
# The report brings its own style, so it is kept apart in a frame where nothing can run.
_FRAMED = {"Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'self'; sandbox"}


@dataclass(frozen=True)
class Pages:
    store: Store
    local_report: LocalReport
    graphs: Graphs

    @property
    def _reviews(self) -> reviews.Reviews:
        return reviews.Reviews(self.store.home)

    def overview(self, request: web.Request) -> web.Response:
        with open_ledger(self.store, days(request)) as ledger:
            heal, fixes, waiting = repairs(ledger), latest_fixes(ledger), self._reviews.waiting(ledger)
        over_time = heal.trend(MOST_COLUMNS)
        return page(request, "overview", MINUTE, heal=heal, fixes=fixes, waiting=waiting, trend=over_time)

    def queue(self, request: web.Request) -> web.Response:
        reviewed = bool(request.query.get("reviewed"))
        with open_ledger(self.store, days(request)) as ledger:
            runs = self._reviews.queue(ledger, reviewed, page_number(request))
        return page(request, "queue", MINUTE, runs=runs, reviewed=reviewed, size=reviews.PAGE)

    def report(self, request: web.Request) -> web.Response:
        run = request.query.get("id", "")
        with open_ledger(self.store) as ledger:
            ending, found = reviews.ending(ledger, run), sessions.summaries(ledger, [run])
        local = self.local_report(run) is not None
        if not ending and not local:
            return page(request, "missing", status=404, what="report", id=run)
        reviewed = bool(ending) and ending.turn in self._reviews.turns()
        session = found[0] if found else None
        graph = self.graphs.of(session) if session else None
        about: dict[str, Any] = {"run": run, "ending": ending, "local": local, "reviewed": reviewed}
        return page(request, "report", session=session, graph=graph, **about)

    def framed_report(self, request: web.Request) -> web.Response:
        if (report := self.local_report(request.query.get("id", ""))) is None:
            raise web.HTTPNotFound(text="This machine has no such run.")
        return web.Response(text=report, content_type="text/html", headers=_FRAMED)

    def agents(self, request: web.Request) -> web.Response:
        with open_ledger(self.store, days(request)) as ledger:
            found, usage = agents(ledger), daily_usage(ledger)
        over_time = trend(((used.day, used.agent, used.tokens) for used in usage), MOST_COLUMNS)
        return page(request, "agents", MINUTE, agents=found, trend=over_time)

    def sessions(self, request: web.Request) -> web.Response:
        agent, search = request.query.get("agent", ""), request.query.get("search", "").strip()
        with open_ledger(self.store, days(request)) as ledger:
            found, total = sessions.sessions(ledger, agent, search, page_number(request))
            names = sessions.agent_names(ledger)
        chosen: dict[str, Any] = {"agent": agent, "search": search, "names": names, "size": sessions.SESSIONS_A_PAGE}
        return page(request, "sessions", sessions=found, total=total, **chosen)

    def session(self, request: web.Request) -> web.Response:
        name, event = request.query.get("id", ""), request.query.get("event")
        with open_ledger(self.store) as ledger:
            if not (found := sessions.summaries(ledger, [name])):
                return page(request, "missing", status=404, what="session", id=name)
            place = sessions.page_of(ledger, found[0], event) if event else None
            number = place or page_number(request)
            events = sessions.events_of(ledger, name, number)
        risks = defaultdict[str, list[Finding]](list)
        with open_findings(self.store.home, Filter(entities={Entity.SESSION: name})) as findings:
            for finding in findings.queue(_MOST_MARKED):
                risks[finding.event].append(finding)
        at: dict[str, Any] = {"event": event, "lost": event and not place, "page": number, "risks": risks}
        return page(request, "session", session=found[0], turns=turns(events), size=sessions.EVENTS_A_PAGE, **at)

    def steps(self, request: web.Request) -> web.Response:
        name = request.query.get("id", "")
        with open_ledger(self.store) as ledger:
            if not (found := sessions.summaries(ledger, [name])):
                return page(request, "missing", status=404, what="session", id=name)
        graph = self.graphs.of(found[0], page_number(request))
        return page(request, "steps", session=found[0], graph=graph, size=STEPS_A_PAGE)

    def health(self, request: web.Request) -> web.Response:
        return page(request, "health", MINUTE, parts=read_health(self.store.home))

    def metrics(self, _: web.Request) -> web.Response:
        body = metrics.exposition(summarise(self.store))
        return web.Response(body=body, headers={"Content-Type": metrics.CONTENT_TYPE})
