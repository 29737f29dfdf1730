"""Reads logs on each core. A process takes the next lot of them whenever it is done with one."""

import os
import signal
import threading
from collections import defaultdict
from collections.abc import Container, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING

from heal_observe.collect.sources import Source
from heal_observe.collect.tally import Tally
from heal_observe.store import Store, StoreError

if TYPE_CHECKING:
    from multiprocessing.connection import Connection

BYTES_FOR_A_WORKER = 32 << 20
_MOST_WORKERS = 4
_LOTS = 128
"""About so many at most, so that their numbers fit in a pipe."""
_THREADS = "/proc/self/task"

Tallies = list[tuple[str, Tally]]


@dataclass
class _Lot:
    agent: str
    sources: list[Source] = field(default_factory=list[Source])
    size: int = 0


@dataclass
class _Work:
    home: Path
    lots: list[_Lot]
    kin: Mapping[str, Sequence[Source]]
    queue: "Connection"
    """A pipe that holds the numbers of the lots that nobody has taken. It needs no lock that a kill could leave."""

    def read(self, first: int) -> Tallies:
        from heal_observe.collect.reading import Reader
        from heal_observe.collect.sieve import Sieve
        from heal_observe.policy import Policy

        sieve, tallies = Sieve(Policy.load()), Tallies()
        for agent, lots in groupby(self._taken(first), key=lambda lot: lot.agent):
            tallies.append((agent, tally := Tally()))
            try:
                reader = Reader(Store(self.home), sieve, agent, self.kin[agent], tally)
                reader.read(source for lot in lots for source in lot.sources)
            except (StoreError, OSError) as error:
                tally.errors.append(str(error))
        return tallies

    def _taken(self, first: int) -> Iterator[_Lot]:
        yield self.lots[first]
        while number := os.read(self.queue.fileno(), 2):
            yield self.lots[int.from_bytes(number)]


def read_all(home: Path, changed: Sequence[Source], kin: Mapping[str, Sequence[Source]]) -> Tallies:
    """`kin` has all of each agent's logs."""
    import multiprocessing

    if not (lots := _lots(changed)):
        return []
    wanted = sum(lot.size for lot in lots) // BYTES_FOR_A_WORKER
    count = max(1, min(wanted, os.cpu_count() or 1, len(lots), _MOST_WORKERS))
    # A fork starts at once, but is safe only on Linux, in a process with one thread.
    alone = os.path.isdir(_THREADS) and len(os.listdir(_THREADS)) == 1
    context = multiprocessing.get_context("fork") if alone else multiprocessing.get_context("spawn")
    queue, filler = context.Pipe(duplex=False)
    with filler:
        os.write(filler.fileno(), b"".join(number.to_bytes(2) for number in range(count, len(lots))))
    work = _Work(home, lots, kin, queue)
    with queue, ExitStack() as workers:
        answers: list[Connection] = []
        for first in range(1, count):
            answer, sender = context.Pipe(duplex=False)
            worker = context.Process(target=_serve, args=(sender, work, first))
            worker.start()
            sender.close()
            workers.callback(worker.join)
            workers.callback(worker.kill)
            answers.append(workers.enter_context(answer))
        tallies = work.read(0)
        for answer in answers:
            try:
                tallies += answer.recv()
            except EOFError:
                agents = dict.fromkeys(lot.agent for lot in lots)
                tallies += [(agent, Tally(errors=["a worker died: collect again"])) for agent in agents]
    return tallies


def _lots(changed: Sequence[Source]) -> list[_Lot]:
    """In the order of their paths, and in a folder the oldest first, so that what is repeated goes to the original."""
    sessions = {source.path.removesuffix(".jsonl") for source in changed}
    families = defaultdict[tuple[str, str], list[tuple[str, int, int, Source]]](list)
    for source in changed:
        folder = source.path.rpartition("/")[0]
        try:
            status = os.stat(source.path)
            file = folder, status.st_mtime_ns, status.st_size, source
        except (FileNotFoundError, NotADirectoryError):
            continue
        except OSError:
            file = folder, 0, 0, source
        families[source.agent.name, _family(folder, sessions)].append(file)
    enough, lots = sum(file[2] for files in families.values() for file in files) / _LOTS, list[_Lot]()
    for (agent, _), files in sorted(families.items()):
        if not lots or lots[-1].agent != agent or lots[-1].size > enough:
            lots.append(_Lot(agent))
        lots[-1].sources += [file[-1] for file in sorted(files, key=lambda file: file[:-1])]
        lots[-1].size += sum(file[2] for file in files)
    return lots


def _family(folder: str, sessions: Container[str]) -> str:
    """The folder, or else that of the session whose sub-agents are in it. One process reads all of a family."""
    above = folder
    while above and above not in sessions:
        above = above.rpartition("/")[0]
    return above.rpartition("/")[0] or folder


def _serve(sender: "Connection", work: _Work, first: int) -> None:
    import gc
    import multiprocessing

    def end_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    gc.set_threshold(200_000, 50, 50)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=end_with_parent, daemon=True).start()
    sender.send(work.read(first))
