"""Ties what a session does to what it did or saw before."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

from heal_observe.actions import SUBSTITUTED, resolve
from heal_observe.audit.deeds import Deed, at_home
from heal_observe.audit.hits import Hit
from heal_observe.audit.rules import Chain, Link, Rules
from heal_observe.audit.texts import PLACEHOLDER

Origins = dict[str, Hit]
"""By rule, the matches that some data came from."""


class Chains:
    """Of one session, its sub-agents included, since they hand each other text and share their files."""

    def __init__(self, rules: Rules) -> None:
        self._sets = rules.sets
        self._chains = [(name, rule.chain) for name, rule in rules.rules.items() if rule.chain]
        self._latest = Origins()
        self._files = dict[str, Origins]()
        self._values = defaultdict[str, Origins](dict)
        self._told = set[tuple[str, Hit, tuple[str, ...]]]()

    def remember(self, hits: Iterable[Hit]) -> None:
        """Once a call's result is back, later calls can act on it."""
        for hit in hits:
            if not hit.attempt:
                self._latest[hit.rule] = hit
                for value in hit.values:
                    self._values[value].setdefault(hit.rule, hit)

    def follow(self, deeds: list[Deed], hits: list[list[Hit]]) -> Iterator[Hit]:
        """The chains that end in one call, given each of its deeds' own matches."""
        outputs = list[Origins]()
        for deed, own in zip(deeds, hits, strict=True):
            command = deed.command
            from_files = self._in_files(deed) if self._files else {}
            data = dict(from_files)
            # Output that only signs it in is used, not sent.
            signs_in = deed.outbound and not any(SUBSTITUTED in text for text in deed.payload(self._sets))
            for place in command.piped + (() if signs_in else command.embedded):
                data |= outputs[place]
            data |= {hit.rule: hit for hit in own}
            for name, chain in self._chains if own else ():
                if not chain.to.isdisjoint(deed.marks) and (
                    source := self._source(name, chain, own[0], data, from_files)
                ):
                    deed.marks.add(name)
                    yield replace(own[0], rule=name, source=source)
            # A server's answer is not what was sent to it.
            outputs.append({hit.rule: hit for hit in own} if deed.outbound and not command.writes else data)
            for path in command.writes:
                if data:
                    self._files[at_home(path)] = self._files.get(at_home(path), {}) | data
                elif command.program == "rm":
                    self._files.pop(at_home(path), None)

    def _in_files(self, deed: Deed) -> Origins:
        command, origins = deed.command, Origins()
        program = [resolve(command.path, command.directory)] if "/" in command.path else []
        for path in (*command.reads, *program, *(deed.targets if command.program in self._sets.uploaders else ())):
            origins |= self._files.get(at_home(path), {})
        return origins

    def _source(self, name: str, chain: Chain, end: Hit, data: Origins, from_files: Origins) -> Hit | None:
        assert end.deed
        match chain.link:
            case Link.DATA:
                return _latest(chain, [data])
            case Link.FILE:
                return _latest(chain, [from_files])
            case Link.VALUE:
                sent = (found[0] for text in end.deed.payload(self._sets) for found in PLACEHOLDER.finditer(text))
                source = _latest(chain, [self._values.get(value, {}) for value in (*sent, *end.deed.hosts)])
                return None if source and _same_server(source, end.deed) else source
            case Link.LATER:
                source, hosts = _latest(chain, [self._latest]), tuple(end.deed.hosts)
                if not source or end.step - source.step > chain.within or (name, source, hosts) in self._told:
                    return None
                if _same_server(source, end.deed):
                    return None
                self._told.add((name, source, hosts))
                return source


def _latest(chain: Chain, places: list[Origins]) -> Hit | None:
    found = (origins[rule] for origins in places for rule in chain.sources if rule in origins)
    return max(found, key=lambda hit: hit.step, default=None)


def _same_server(source: Hit, deed: Deed) -> bool:
    """To go on talking to one server is no chain."""
    return bool(deed.hosts and source.deed and source.deed.hosts == deed.hosts)
