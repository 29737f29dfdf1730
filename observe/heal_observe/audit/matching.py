"""Tells which rules a deed matches."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache

from heal_observe.audit.deeds import Deed, at_home
from heal_observe.audit.rules import Match, Rules, Sets

_Test = Callable[[Deed], object]
_LONGEST_SUBCOMMAND = 512


class Matcher:
    def __init__(self, rules: Rules) -> None:
        self._matches = [
            (name, match, list(_tests(match, rules.sets))) for name, rule in rules.rules.items() for match in rule.match
        ]
        self._candidates = lru_cache(maxsize=4096)(self._possible)

    def mark(self, deed: Deed) -> None:
        command, marks = deed.command, deed.marks
        facts = (bool(deed.hosts), bool(command.reads), bool(command.writes), bool(command.wrappers))
        by_path = "/" in command.path
        for name, mark, tests in self._candidates(command.program, deed.tool, deed.mcp, by_path, *facts):
            if (mark is None or mark in marks) and all(test(deed) for test in tests):
                marks.add(name)

    def _possible(
        self, program: str, tool: str, mcp: bool, by_path: bool, calls: bool, reads: bool, writes: bool, wrapped: bool
    ) -> list[tuple[str, str | None, list[_Test]]]:
        """Settles the conditions that many deeds share, which leaves few for each to meet."""
        possible, names = list[tuple[str, str | None, list[_Test]]](), set[str | None]([None])
        for name, match, tests in self._matches:
            if (
                (not match.programs or match.programs.fullmatch(program))
                and not (match.except_programs and match.except_programs.fullmatch(program))
                and (not match.tools or match.tools.fullmatch(tool))
                and match.mcp in (None, mcp)
                and match.by_path in (None, by_path)
                and match.marked in names
                and (calls or not (match.outbound or match.hosts))
                and (reads or not match.reads)
                and (writes or not match.writes)
                and (wrapped or not match.wrappers)
            ):
                possible.append((name, match.marked, tests))
                names.add(name)
        return possible


def _tests(match: Match, sets: Sets) -> Iterator[_Test]:
    def some_path(deed: Deed, globs: re.Pattern[str], paths: Iterable[str]) -> bool:
        found = [
            path
            for path in paths
            if _some(globs, spellings := {path, at_home(path)})
            and not (match.except_paths and _some(match.except_paths, spellings))
            and (not match.outside or deed.is_outside(path))
        ]
        deed.paths.update(found)
        return bool(found)

    if mark := match.except_marked:
        yield lambda deed: mark not in deed.marks
    if match.outbound is not None:
        yield lambda deed: deed.outbound == match.outbound
    if match.operands is not None:
        yield lambda deed: len(deed.command.operands) == match.operands
    if match.here_document is not None:
        yield lambda deed: bool(deed.command.stdin) == match.here_document
    if match.fed is not None:
        yield lambda deed: bool(deed.feeders) == match.fed
    if wrappers := match.wrappers:
        yield lambda deed: wrappers.intersection(deed.command.wrappers)
    if except_wrappers := match.except_wrappers:
        yield lambda deed: except_wrappers.isdisjoint(deed.command.wrappers)
    if match.subcommand:
        opening = re.compile(f"(?:{match.subcommand.pattern.removeprefix('(?i)')})(?: |$)", match.subcommand.flags)
        yield lambda deed: opening.match(" ".join(deed.command.operands)[:_LONGEST_SUBCOMMAND])
    if options := match.options:
        yield lambda deed: all(_some(option, deed.options) for option in options)
    if except_options := match.except_options:
        yield lambda deed: not _some(except_options, deed.options)
    if words := match.words:
        yield lambda deed: any(map(words.search, deed.words))
    if except_words := match.except_words:
        yield lambda deed: not any(map(except_words.search, deed.words))
    if carries := match.carries:
        yield lambda deed: any(map(carries.search, deed.payload(sets)))
    if fed_by := match.fed_by:
        yield lambda deed: _some(fed_by, (feeder.program for feeder in deed.feeders))
    if theirs := match.fed_by_options:
        yield lambda deed: _some(theirs, (name for feeder in deed.feeders for name, _ in feeder.options))
    if hosts := match.hosts:
        yield lambda deed: _some(hosts, deed.hosts)
    if except_hosts := match.except_hosts:
        yield lambda deed: not deed.hosts or not all(map(except_hosts.fullmatch, deed.hosts))
    if reads := match.reads:
        yield lambda deed: some_path(deed, reads, deed.command.reads)
    if writes := match.writes:
        yield lambda deed: some_path(deed, writes, deed.command.writes)
    if targets := match.targets:
        yield lambda deed: some_path(deed, targets, deed.targets)


def _some(pattern: re.Pattern[str], texts: Iterable[str]) -> bool:
    return any(map(pattern.fullmatch, texts))
