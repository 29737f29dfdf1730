"""Reads a program's arguments as the program would, by the table in programs.toml."""

import re
import tomllib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

Options = list[tuple[str, str]]
_SLICES = {
    "": slice(0),
    "all": slice(None),
    "first": slice(1),
    "rest": slice(1, None),
    "last": slice(-1, None),
    "sources": slice(-1),
}
_TAKE_NO_VALUE = {"instead", "in_place", "saves", "enters", "entry_values"}
_VERSIONED = re.compile(r"(python|pypy|pip)[\d.]+")
_REMOTE = re.compile(r"[a-z][\w+.-]*://|[\w.$-]+@[\w.$-]+:|[\w.-]{2,}:")
_ADDRESS = re.compile(
    r"(?i)(?:tcp[46]?|udp[46]?|openssl)(?:-connect)?:(?!//)(.+)|([a-z][\w+.-]*://.+|[\w.-]+@[\w.-]+:.*)"
)
_URL_LIKE = re.compile(r"[.:$/]|^localhost$")
_ATTACHED = re.compile(r"(?:[\w.\[\]-]*=?@|[\w.-]+=<)([^;]+)")


@dataclass(frozen=True)
class Program:
    values: frozenset[str] = frozenset()
    wraps: int | None = None
    script: frozenset[str] = frozenset()
    shell: bool = False
    evaluates: int | None = None
    module: frozenset[str] = frozenset()
    reads: str = ""
    writes: str = ""
    instead: frozenset[str] = frozenset()
    in_place: frozenset[str] = frozenset()
    read_options: frozenset[str] = frozenset()
    write_options: frozenset[str] = frozenset()
    url_options: frozenset[str] = frozenset()
    into: frozenset[str] = frozenset()
    attach: frozenset[str] = frozenset()
    contacts: str = ""
    archive: frozenset[str] = frozenset()
    saves: frozenset[str] = frozenset()
    whole_options: bool = False
    enters: frozenset[str] = frozenset()
    entry_values: frozenset[str] = frozenset()

    def split(self, words: Sequence[str]) -> tuple[Options, list[str]]:
        """Options and operands. A program that runs another leaves that one's options among the operands."""
        own = self.wraps if self.wraps is not None else 0 if self.shell or self.module else self.evaluates
        if self.archive and words and words[0].isalpha():  # `tar czf` does without the dash.
            words = [f"-{words[0]}", *words[1:]]
        options, operands, rest = Options(), list[str](), iter(words)
        for word in rest:
            if word == "--":
                break
            if word.startswith("--") or (self.whole_options and word.startswith("-")):
                name, equals, value = word.partition("=")
                options.append((name, next(rest, "") if not equals and name in self.values else value))
            elif word.startswith("-") and word != "-":
                options.extend(self._letters(word, rest))
                if options[-1][0] in self.module:
                    break
            elif "=" in word and word.partition("=")[0] in self.values:
                name, _, value = word.partition("=")
                options.append((name, value))
            else:
                operands.append(word)
                if own is not None and len(operands) > own:
                    break
        return options, [*operands, *rest]

    def entered(self, words: list[str]) -> tuple[str, list[str]]:
        """The subcommand by which it runs a command in a container, and that command's words."""

        def past_options(words: list[str]) -> list[str]:
            return Program(self.entry_values, wraps=0).split(words)[1] or [""]

        verb, *rest = past_options(words)
        if verb in ("compose", "container"):
            verb, *rest = past_options(rest)
        return verb, past_options(past_options(rest)[1:]) if verb in self.enters else []

    def effects(self, options: Options, operands: list[str]) -> tuple[list[str], list[str], list[str]]:
        """The files read, the files written, and the addresses contacted."""
        names = {name for name, _ in options}
        files = ["", *operands] if names & self.instead else operands
        if self.in_place and operands[:1] == [""]:  # BSD's `sed -i ''`
            files = files[1:]
        reads, writes = files[_SLICES[self.reads]], files[_SLICES[self.writes]]
        if folder := next((value for name, value in options if name in self.into), ""):
            reads, writes = files, [folder]
        if self.contacts == "all":
            urls = [word for word in operands if _URL_LIKE.search(word)]
        elif self.contacts != "remote":
            urls = operands[_SLICES[self.contacts]]
        elif self.reads:
            urls = [word for word in operands if _REMOTE.match(word)]
            reads, writes = ([word for word in words if not _REMOTE.match(word)] for words in (reads, writes))
        else:
            urls = [found[1] or found[2] for word in operands if (found := _ADDRESS.match(word))]
        if names & self.in_place:
            writes = reads.copy()
        for name, value in options:
            if name in self.read_options:
                reads.append(value)
            elif name in self.write_options:
                writes.append(value)
            elif name in self.archive:
                (writes if names & {"-c", "--create"} else reads).append(value)
            elif name in self.url_options:
                urls.append(value)
            elif name in self.attach and (attached := _ATTACHED.match(value)):
                reads.append(attached[1])
        if names & self.saves or ("always" in self.saves and not writes):
            writes += [url.partition("?")[0].rpartition("/")[2] for url in urls]
        reads += [url.removeprefix("file://") for url in urls if url.startswith("file://")]
        return reads, writes, [url for url in urls if url and not url.startswith(("file://", "/"))]

    def _letters(self, word: str, rest: Iterator[str]) -> Iterator[tuple[str, str]]:
        for end, letter in enumerate(word[1:], 2):
            if f"-{letter}" in self.values:
                yield f"-{letter}", word[end:] or next(rest, "")
                return
            yield f"-{letter}", ""


UNKNOWN = Program()


@lru_cache(maxsize=1024)
def name_of(path: str) -> str:
    name = path.rpartition("/")[2].removesuffix(".exe")
    return found[1] if (found := _VERSIONED.fullmatch(name)) else name


@cache
def programs() -> dict[str, Program]:
    known = dict[str, Program]()
    lists = {name for name, default in vars(UNKNOWN).items() if isinstance(default, frozenset)}
    for name, table in tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8")).items():
        names = [name, *table.pop("also", ())]
        fields: dict[str, Any] = table | {key: frozenset(table.get(key, "").split()) for key in lists}
        # A shell's `-c` takes no value: the script is its first operand.
        valued = lists - _TAKE_NO_VALUE - ({"script"} if fields.get("shell") else set[str]())
        fields["values"] = frozenset[str]().union(*(fields[key] for key in valued))
        known |= dict.fromkeys(names, Program(**fields))
    return known
