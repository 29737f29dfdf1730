"""The audit's pages: an overview, a queue and the leak chains, all under one filter."""

import functools
from collections.abc import Generator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date

from aiohttp import web

from heal_observe.audit import Category, Coverage, Entity, Filter, Finding, Findings, Severity, open_findings
from heal_observe.dashboard.answers import MOST_COLUMNS, days, page, page_number
from heal_observe.dashboard.rendering import replay
from heal_observe.dashboard.upkeep import Progress, Upkeep, state_of
from heal_observe.stats.ledger import open_ledger
from heal_observe.stats.sessions import session_ids
from heal_observe.stats.trends import trend
from heal_observe.store import Store

RANKED = (Entity.AGENT, Entity.USER, Entity.HOST, Entity.TOOL, Entity.DOMAIN, Entity.COMMAND)
FINDINGS_A_PAGE = 50
_FILTERS = (*RANKED, Entity.SESSION, Entity.RULE)
_TOP = 6


@dataclass(frozen=True)
class _Shared:
    """What each of the pages shows."""

    chosen: Filter
    progress: Progress
    counts: dict[Severity, int]
    chains: int
    coverage: Coverage


class RiskPages:
    def __init__(self, store: Store, upkeep: Upkeep) -> None:
        self._store = store
        self._upkeep = upkeep
        self._sessions_at = functools.lru_cache(1)(self._count_sessions)

    def overview(self, request: web.Request) -> web.Response:
        with self._findings(request) as (findings, shared):
            by_day = findings.days().items()
            amounts = ((date.fromisoformat(day), *count) for day, counts in by_day for count in counts.items())
            top = {entity: findings.top(entity, _TOP) for entity in RANKED}
            over_time, urgent = trend(amounts, MOST_COLUMNS), findings.queue(4)
            return self._page(request, "risks", shared, trend=over_time, top=top, findings=urgent)

    def queue(self, request: web.Request) -> web.Response:
        with self._findings(request) as (findings, shared):
            return self._page(request, "findings", shared, findings=_listed(findings, request))

    def chains(self, request: web.Request) -> web.Response:
        with self._findings(request) as (findings, shared):
            return self._page(request, "chains", shared, findings=_listed(_chains(findings), request))

    def gravest(self, request: web.Request) -> web.Response:
        """Leads to the replay of the first in the queue."""
        with open_findings(self._store.home, _filter(request)) as findings:
            found = findings.queue(1)
        raise web.HTTPSeeOther(replay(found[0].session, found[0].event) if found else "/risks")

    @contextmanager
    def _findings(self, request: web.Request) -> Generator[tuple[Findings, _Shared]]:
        # The progress is taken first, so that a pass that ends meanwhile cannot vouch for older findings.
        chosen, state, covered = _filter(request), state_of(self._store), self._upkeep.covered
        with open_findings(self._store.home) as everything:
            audited = everything.coverage().sessions
        changed = bool(state) and state != covered
        progress = self._upkeep.progress(max(self._sessions_at(state) - audited, 0), changed)
        with open_findings(self._store.home, chosen) as findings:
            chains = sum(_chains(findings).counts().values())
            yield findings, _Shared(chosen, progress, findings.counts(), chains, findings.coverage())

    def _page(self, request: web.Request, name: str, shared: _Shared, **values: object) -> web.Response:
        return page(request, name, shared.progress.reload, 200, size=FINDINGS_A_PAGE, **vars(shared), **values)

    def _count_sessions(self, _: frozenset[str]) -> int:
        with open_ledger(self._store) as ledger:
            return len(session_ids(ledger))


def _chains(findings: Findings) -> Findings:
    return findings.where(Entity.CATEGORY, Category.CHAIN)


def _listed(findings: Findings, request: web.Request) -> list[Finding]:
    return findings.queue(FINDINGS_A_PAGE, (page_number(request) - 1) * FINDINGS_A_PAGE)


def _filter(request: web.Request) -> Filter:
    try:
        severity = Severity(request.query.get("severity", "").lower() or Severity.LOW)
    except ValueError:
        raise web.HTTPBadRequest(text=f"`severity` must be one of {', '.join(Severity)}.") from None
    entities = {entity: name for entity in _FILTERS if (name := request.query.get(entity))}
    return Filter(severity, days(request), entities)
