"""All the statistics at once, for a terminal, a script or Prometheus."""

import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import date

from heal_observe.health import Health, read_health
from heal_observe.stats.agents import Agent, agents
from heal_observe.stats.ledger import open_ledger
from heal_observe.stats.repairs import Repairs, repairs
from heal_observe.stats.reviews import Degradation, Reviews
from heal_observe.store import Store

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Summary:
    heal: Repairs
    to_review: list[Degradation]
    agents: list[Agent]
    health: list[Health]

    def as_json(self) -> str:
        return json.dumps({"format_version": FORMAT_VERSION, **vars(self)}, default=_plain)


def summarise(store: Store, days: int | None = None) -> Summary:
    with open_ledger(store, days) as ledger, ThreadPoolExecutor(1) as beside:
        compared = beside.submit(agents, ledger.twin())  # Two long questions, beside a dozen short ones.
        return Summary(repairs(ledger), Reviews(store.home).queue(ledger), compared.result(), read_health(store.home))


def _plain(value: object) -> object:
    """A record with the rates that it derives."""
    if isinstance(value, date):
        return value.isoformat()
    derived = [name for name, member in vars(type(value)).items() if isinstance(member, property)]
    return vars(value) | {name: getattr(value, name) for name in derived}
