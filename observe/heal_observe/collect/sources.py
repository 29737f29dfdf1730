"""Finds the logs that have changed: in the agents' own places, or below a path."""

import fnmatch
import glob
import os
import re
from collections.abc import Container, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import mmh3

from heal_observe.collect.declarations import Agent, Input, Kind
from heal_observe.store.tail import stamp

PACKED = ".jsonl.zst"
_HEAD = 1 << 16
_ROTATED = re.compile(r"(?<=\.jsonl)(?:[.-]\d[\d-]*|\.zst)$")


@dataclass(frozen=True)
class Source:
    agent: Agent
    input: Input
    path: str
    local: bool = False
    """Whether it is known to have been written on this machine."""

    @property
    def name(self) -> str:
        name = os.fsencode(os.path.basename(self.path)).decode(errors="backslashreplace")
        return _ROTATED.sub("", name).removesuffix(".jsonl")

    def files(self) -> list[str]:
        match self.input.kind:
            case Kind.FOLDER:
                beside = (f"{os.path.dirname(self.path)}/{name}" for name in self.input.beside)
                return [*filter(os.path.exists, beside), *_numbered_files(self.path)]
            case Kind.SQLITE:
                return [self.path, *filter(os.path.exists, [f"{self.path}-wal"])]
            case _:
                return [self.path]

    def stamp(self) -> str:
        if self.input.kind is Kind.LINES:
            return stamp(self.path)
        stamps = [stamp(file) for file in self.files()]
        return stamps[0] if len(stamps) == 1 else fingerprint(stamps)


def fingerprint(value: object) -> str:
    return mmh3.hash_bytes(ascii(value)).hex()


def spool(home: Path, agent: Agent) -> Path:
    """Where the payloads of an agent's hooks are kept, in a file for each session."""
    return home / "hooks" / agent.name


def installed(home: Path, agent: Agent) -> Iterator[Source]:
    for given in agent.inputs:
        hooked, names = given.kind is Kind.HOOKS, _names_of(given)
        for root in [spool(home, agent)] if hooked else agent.folders():
            for pattern in ["*.jsonl"] if hooked else given.paths:
                for path in _matches(f"{glob.escape(str(root))}/{pattern}{'*' * (given.kind is Kind.LINES)}"):
                    if names.match(name := path.rpartition("/")[2]) or names.match(_ROTATED.sub("", name)):
                        yield Source(agent, given, path, local=True)


def _matches(pattern: str) -> Iterable[str]:
    """As `glob` has them. It would list each folder twice for a last `**`."""
    top, deep, name = pattern.rpartition("/**/")
    if not deep or "/" in name:
        return glob.glob(pattern, recursive=True)
    found, folders, fits = list[str](), glob.glob(top, recursive=True), _names((name,)).match
    for folder in folders:
        with suppress(OSError), os.scandir(folder) as entries:
            for entry in entries:
                if entry.name[0] != ".":
                    if entry.is_dir(follow_symlinks=False) or (entry.is_symlink() and os.path.isdir(entry)):
                        folders.append(entry.path)
                    if fits(entry.name):
                        found.append(entry.path)
    return found


def below(place: Path, agents: Sequence[Agent], known: Container[tuple[str, str]]) -> Iterator[Source]:
    """`known` holds the pairs of agent and path that were read before, whose format need not be told again."""
    top = str(place.resolve())
    if not place.is_dir():
        yield from _recognised(top, agents, known, named=True)
    for folder, folders, files in os.walk(top):
        folders[:] = [name for name in folders if name not in (".git", "node_modules")]
        if sessions := list(_recognised(folder, agents, known)):
            yield from sessions
        else:
            for name in files:
                yield from _recognised(f"{folder}/{name}", agents, known)


def _recognised(
    path: str, agents: Sequence[Agent], known: Container[tuple[str, str]], named: bool = False
) -> Iterable[Source]:
    """One source, or none."""
    sources = [Source(agent, given, path) for agent in agents for given in agent.inputs]
    fitting = [source for source in sources if _bears_a_name(source.input, path)]
    if not (by_name := bool(fitting)) and not named:
        return []
    is_folder = os.path.isdir(path)
    fitting = [source for source in fitting or sources if (source.input.kind is Kind.FOLDER) == is_folder]
    fitting = [source for source in fitting if (source.agent.name, path) in known] or fitting
    if len(fitting) == 1 and (fitting[0].agent.name, path) in known:
        return fitting
    head = f"{path}\n"
    with suppress(OSError, IndexError):
        if os.path.isfile(first := _numbered_files(path)[0] if is_folder else path):
            with open(first, "rb") as file:
                head += file.read(_HEAD).decode("utf-8-sig", "replace")
    signed = [source for source in fitting if re.search(source.input.signature, head)]
    # The user's word for the agent counts for more than a signature, which a new version may lack.
    trusted = [source for source in fitting if len(agents) == 1 and source.input.kind is Kind.LINES]
    if named and not (by_name and (signed or trusted)):
        signed = _first_signed([source for source in sources if source.input.kind is not Kind.FOLDER], head)
    return (signed or trusted)[:1]


def _first_signed(sources: Sequence[Source], head: str) -> list[Source]:
    """For a file whose name tells nothing, or misleads. A signature that comes later may be of what it only quotes."""
    found = [(sign.start(), source) for source in sources if (sign := re.search(source.input.signature, head))]
    return [source for _, source in sorted(found, key=lambda pair: (-pair[1].agent.priority, pair[0]))]


def _bears_a_name(given: Input, path: str) -> bool:
    return bool(_names_of(given).match(_ROTATED.sub("", os.path.basename(path))))


def _names_of(given: Input) -> re.Pattern[str]:
    return _names(("*.jsonl",) if given.kind is Kind.HOOKS else (*given.paths, *given.names))


@cache
def _names(patterns: tuple[str, ...]) -> re.Pattern[str]:
    return re.compile("|".join(fnmatch.translate(os.path.basename(pattern)) for pattern in patterns))


def _numbered_files(folder: str) -> list[str]:
    numbered = [(int(at[0]), name) for name in os.listdir(folder) if (at := re.search(r"\d+(?=.*\.json$)", name))]
    return [f"{folder}/{name}" for _, name in sorted(numbered)]
