"""One pass of `heal collect`: find the logs that changed, read them on each core, and note the collectors' health."""

import os
import signal
import threading
from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from heal_observe.collect.declarations import Agent
from heal_observe.collect.sources import Source, below, installed
from heal_observe.collect.tally import Tally, spent
from heal_observe.health import Health, read_health, write_health
from heal_observe.store import Store, StoreError
from heal_observe.store.catalog import Count

if TYPE_CHECKING:
    from multiprocessing.connection import Connection

BYTES_FOR_A_WORKER = 32 << 20
_MOST_WORKERS = 4
_THREADS = "/proc/self/task"

Share = list[tuple[list[Source], list[Source]]]
"""For each agent: the logs that one process reads, and all of the agent's."""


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
        for name, tally in _read_shares(home, _shares(changed, kin)):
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


def _shares(changed: list[Source], kin: dict[str, list[Source]]) -> list[Share]:
    """A folder goes to one process, oldest file first, so that what a fork repeats is credited to the original."""
    folders = defaultdict[str, list[tuple[int, int, Source]]](list)
    for source in changed:
        try:
            status = os.stat(source.path)
            file = status.st_mtime_ns, status.st_size, source
        except (FileNotFoundError, NotADirectoryError):
            continue
        except OSError:
            file = 0, 0, source
        folders[source.path.rpartition("/")[0]].append(file)
    sizes = {folder: sum(size for _, size, _ in files) for folder, files in folders.items()}
    count = max(1, min(sum(sizes.values()) // BYTES_FOR_A_WORKER, os.cpu_count() or 1, len(sizes), _MOST_WORKERS))
    loads, shares = [0] * count, [defaultdict[str, list[Source]](list) for _ in range(count)]
    readers = dict[str, int]()
    # Each agent's logs are spread evenly, since a byte of one takes longer than a byte of another.
    for folder in sorted(sizes, key=lambda folder: (folders[folder][0][2].agent.name, -sizes[folder])):
        readers[folder] = lightest = loads.index(min(loads))
        loads[lightest] += sizes[folder]
    for folder in sorted(readers):  # As the catalog has them, so that a commit rewrites few of its pages.
        for _, _, source in sorted(folders[folder], key=lambda file: file[:2]):
            shares[readers[folder]][source.agent.name].append(source)
    return [[(sources, kin[name]) for name, sources in share.items()] for share in shares]


def _read_shares(home: Path, shares: list[Share]) -> list[tuple[str, Tally]]:
    import multiprocessing

    # A fork starts at once, but is safe only on Linux, in a process with one thread.
    alone = os.path.isdir(_THREADS) and len(os.listdir(_THREADS)) == 1
    context = multiprocessing.get_context("fork") if alone else multiprocessing.get_context("spawn")
    with ExitStack() as workers:
        answers: list[Connection] = []
        for share in shares[1:]:
            answer, sender = context.Pipe(duplex=False)
            worker = context.Process(target=_work, args=(sender, home, share))
            worker.start()
            sender.close()
            workers.callback(worker.join)
            workers.callback(worker.kill)
            answers.append(workers.enter_context(answer))
        tallies = _read(home, shares[0])
        for answer, share in zip(answers, shares[1:], strict=True):
            try:
                tallies += answer.recv()
            except EOFError:
                tallies += [(logs[0].agent.name, Tally(errors=["a worker died: collect again"])) for logs, _ in share]
    return tallies


def _work(sender: "Connection", home: Path, share: Share) -> None:
    import gc
    import multiprocessing

    def end_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    gc.set_threshold(200_000, 50, 50)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=end_with_parent, daemon=True).start()
    sender.send(_read(home, share))


def _read(home: Path, share: Share) -> list[tuple[str, Tally]]:
    from heal_observe.collect.reading import Reader
    from heal_observe.collect.sieve import Sieve
    from heal_observe.policy import Policy

    sieve, tallies = Sieve(Policy.load()), list[tuple[str, Tally]]()
    for sources, kin in share:
        name, tally = sources[0].agent.name, Tally()
        try:
            Reader(Store(home), sieve, name, kin, tally).read(sources)
        except (StoreError, OSError) as error:
            tally.errors.append(str(error))
        tallies.append((name, tally))
    return tallies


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
