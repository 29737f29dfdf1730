"""The page that ranks sessions by their wasted tokens."""

from collections import Counter
from dataclasses import dataclass

from aiohttp import web

from heal_observe.dashboard.answers import days, page, page_number
from heal_observe.dashboard.upkeep import Upkeep
from heal_observe.stats import sessions
from heal_observe.stats.ledger import open_ledger
from heal_observe.stats.waste import waste_index
from heal_observe.store import Store
from heal_observe.trajectory.dag import WasteKind

SESSIONS_A_PAGE = 25


@dataclass(frozen=True)
class WastePages:
    store: Store
    upkeep: Upkeep

    def ranking(self, request: web.Request) -> web.Response:
        agent, skip = request.query.get("agent", ""), (page_number(request) - 1) * SESSIONS_A_PAGE
        ranked, pending = waste_index(self.store).ranking()
        chosen = [each for each in ranked if agent in ("", each.agent)]
        if period := days(request):
            with open_ledger(self.store, period) as ledger:
                active = sessions.session_ids(ledger)
            chosen = [each for each in chosen if each.session in active]
        wasteful = [each for each in chosen if each.by_kind]
        shown = wasteful[skip : skip + SESSIONS_A_PAGE]
        with open_ledger(self.store) as ledger:
            about = sessions.summaries(ledger, [each.session for each in shown]) if shown else []
        kinds = Counter(dict.fromkeys(WasteKind, 0))
        for each in wasteful:
            kinds.update(each.by_kind)
        progress = self.upkeep.progress(pending)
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
