"""The page that ranks sessions by their wasted tokens."""

from collections import Counter

from aiohttp import web

from heal_observe.dashboard.answers import days, page, page_number
from heal_observe.dashboard.upkeep import Upkeep, state_of
from heal_observe.stats import sessions
from heal_observe.stats.ledger import open_ledger
from heal_observe.stats.waste import waste_index
from heal_observe.store import Store
from heal_observe.trajectory.dag import WasteKind
from heal_observe.trajectory.waste_index import Ranking

SESSIONS_A_PAGE = 25


class WastePages:
    def __init__(self, store: Store, upkeep: Upkeep) -> None:
        self._store = store
        self._upkeep = upkeep
        self._finished = dict[frozenset[str], Ranking]()

    def ranking(self, request: web.Request) -> web.Response:
        agent, skip = request.query.get("agent", ""), (page_number(request) - 1) * SESSIONS_A_PAGE
        ranked, pending = self._ranked()
        chosen = [each for each in ranked if agent in ("", each.agent)]
        if period := days(request):
            with open_ledger(self._store, period) as ledger:
                active = sessions.session_ids(ledger)
            chosen = [each for each in chosen if each.session in active]
        wasteful = [each for each in chosen if each.by_kind]
        shown = wasteful[skip : skip + SESSIONS_A_PAGE]
        with open_ledger(self._store) as ledger:
            about = sessions.summaries(ledger, [each.session for each in shown]) if shown else []
        kinds = Counter(dict.fromkeys(WasteKind, 0))
        for each in wasteful:
            kinds.update(each.by_kind)
        progress = self._upkeep.progress(pending)
        return page(
            request,
            "waste",
            progress.reload,
            progress=progress,
            agent=agent,
            names=sorted({each.agent for each in ranked}),
            analysed=chosen,
            wasteful=wasteful,
            kinds=kinds,
            shown=shown,
            about={session.id: session for session in about},
            size=SESSIONS_A_PAGE,
        )

    def _ranked(self) -> Ranking:
        """One with nothing pending holds until the log changes."""
        state = state_of(self._store)
        ranking = self._finished.get(state) or waste_index(self._store).ranking()
        if not ranking.pending:
            self._finished = {state: ranking}
        return ranking
