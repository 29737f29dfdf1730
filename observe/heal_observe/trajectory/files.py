"""Loads a trajectory from a log that need not have been collected. Nothing reaches the user's store or sinks."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from heal_observe.collect.declarations import load_agents
from heal_observe.collect.reading import Reader
from heal_observe.collect.sources import Source, below, installed
from heal_observe.collect.tally import Tally
from heal_observe.store import Store
from heal_observe.trajectory.chats import load_chat, store_chats
from heal_observe.trajectory.phrases import phrase
from heal_observe.trajectory.secrecy import Veil
from heal_observe.trajectory.stored import chosen, listed, sessions_in, trajectory_of
from heal_observe.trajectory.turns import Trajectory, TrajectoryError

_HEAD = 1 << 16


def load_file(path: Path, session: str | None = None) -> Trajectory:
    """From a file or a folder. Of several sessions, the one that `session` names, or else the last."""
    _check(path)
    veil = Veil()
    if path.is_file() and (chat := load_chat(path, session, veil)):
        return chat
    # A store of its own gives just what `heal collect` would: each event once, in its last revision.
    with TemporaryDirectory(prefix="heal-") as scratch:
        store = Store(Path(scratch))
        tally = _collect(path, store, veil)
        with store.connect() as db:
            if not (sessions := sessions_in(db)):
                raise TrajectoryError(f"{path} has no messages{': it is damaged, or cut short' * bool(tally.unknown)}")
            trajectory = trajectory_of(db, chosen(sessions, session) if session else sessions[0], veil)
    if len(sessions) > 1 and not session:
        trajectory.notes.append(phrase("note.several", n=len(sessions), sessions=listed(sessions)))
    if tally.unknown:
        trajectory.notes.append(phrase("note.skipped", n=tally.unknown))
    return trajectory


def store_file(path: Path, store: Store) -> int:
    """Adds all sessions of a file or a folder, masked. Returns how many records were unknown or damaged."""
    _check(path)
    veil = Veil()
    damaged = store_chats(path, store, veil) if path.is_file() else None
    return _collect(path, store, veil).unknown if damaged is None else damaged


def _check(path: Path) -> None:
    if not path.is_file() and not path.is_dir():
        raise TrajectoryError(f"{path} is neither a file nor a folder: save the log to a file first")
    if path.is_file() and not path.stat().st_size:
        raise TrajectoryError(f"{path} is empty")


def _collect(path: Path, store: Store, veil: Veil) -> Tally:
    path, agents, tally = path.resolve(), load_agents(), Tally()
    if not (sources := list(below(path, agents, ()))):
        raise TrajectoryError(f"{path} holds no log that heal knows: an agent's, heal's events or Long-Insight's input")
    if path.is_file():
        sources += [replace(sources[0], path=str(child)) for child in _sub_agents(path)]
    for name in dict.fromkeys(source.agent.name for source in sources):
        own = [source for source in sources if source.agent.name == name]
        Reader(store, veil.sieve, name, [*own, *_relatives(own[0], store.home)], tally).read(own)
    if tally.errors:
        raise TrajectoryError(tally.errors[0])
    return tally


def _sub_agents(path: Path) -> list[Path]:
    """In a folder named after the session, or in Claude Code's older layout beside its file."""
    folder = path.parent if path.parent.name == path.stem else path.parent / path.stem
    flat = [other for other in path.parent.glob("agent-*.jsonl") if other != path and _names(other, path.stem)]
    return sorted([*folder.glob("subagents/**/*.jsonl"), *flat])


def _names(log: Path, session: str) -> bool:
    with log.open("rb") as file:
        return f'"{session}"'.encode(errors="replace") in file.read(_HEAD)


def _relatives(source: Source, home: Path) -> list[Source]:
    """Where a fork's parent may be."""
    beside = Path(source.path).parent.glob("*.jsonl")
    usual = [other for other in installed(home, source.agent) if other.input == source.input]
    return [*(replace(source, path=str(path)) for path in beside), *usual]
