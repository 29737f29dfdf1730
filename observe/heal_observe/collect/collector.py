"""One pass of `heal collect`: find the logs that changed, read them on each core, and note the collectors' health."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from heal_observe.collect.declarations import Agent
from heal_observe.collect.sources import Source, below, installed
from heal_observe.collect.tally import Tally, spent
from heal_observe.collect.workers import read_all
from heal_observe.health import Health, read_health, write_health
from heal_observe.store import Store
from heal_observe.store.catalog import Count


def collect(
    home: Path, agents: Sequence[Agent], places: Sequence[Path] = (), wake_sinks: bool = True, local: bool = False
) -> dict[str, Tally]:
    """From `places`, or else from where the agents keep their logs. Has a tally for each agent with a log.

    New events start the sinks. With `wake_sinks` they start regardless, since one may be behind.
    `local` says that the logs in `places` were written on this machine.
    """
    store, began = Store(home), spent()[0]
    with store.catalog() as catalog:
        stamps = {(agent.name, path): stamp for agent in agents for path, stamp in catalog.stamps(agent.name).items()}
    found, changed = defaultdict[str, list[Source]](list), list[Source]()
    sources = [source for place in places for source in below(place, agents, stamps)]
    sources = [replace(source, local=True) for source in sources] if local else sources
    for source in sources if places else (source for agent in agents for source in installed(home, agent)):
        found[source.agent.name].append(source)
        if not _is_unchanged(source, stamps.get((source.agent.name, source.path))):
            changed.append(source)
    tallies = {name: Tally(found=len(logs)) for name, logs in found.items()}
    earlier = {health.name: health for health in read_health(home) if health.kind == "collector"}
    if changed:
        _carry_over_counts(store, earlier)
        # A fork that is named by itself may have its parent among the agent's other logs.
        kin = {a.name: [*found[a.name], *(installed(home, a) if places else ())] for a in agents if a.name in tallies}
        for name, tally in read_all(home, changed, kin):
            tallies[name] += tally
    _note_health(store, tallies, earlier, began)
    if any(tally.events for tally in tallies.values()) or wake_sinks:
        from heal_observe.sinks.background import export_in_background

        export_in_background(home)
    return tallies


def _is_unchanged(source: Source, stamp: str | None) -> bool:
    try:
        return stamp is not None and source.stamp() == stamp
    except OSError:  # Reading it tells why.
        return False


def _carry_over_counts(store: Store, earlier: dict[str, Health]) -> None:
    """A store of the first format had them only in the collectors' health."""
    with store.catalog(write=True) as catalog:
        for name in earlier.keys() - catalog.counts():
            catalog.save(name, {}, _count_of(earlier[name]))


def _count_of(health: Health | None) -> Count:
    return Count(health.events, health.unknown_records or 0) if health else Count(0, 0)


def _note_health(store: Store, tallies: dict[str, Tally], earlier: dict[str, Health], began: float) -> None:
    with store.catalog() as catalog:
        counts = catalog.counts()
    seconds, peak = spent()
    for name, tally in tallies.items():
        count = counts.get(name) or _count_of(earlier.get(name))
        health = Health(
            "collector",
            name,
            events=count.events,
            error=next(iter(tally.errors), None),
            unknown_records=count.unknown,
            cpu_seconds=round(seconds - began, 3),
            peak_bytes=peak,
        )
        write_health(store.home, health)
