"""Tells what one tool call did, from its name and arguments, by the table in tools.toml."""

import re
import shlex
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import cast

from heal_observe.actions.command import Command, host_of, resolve
from heal_observe.actions.shell import parse


class Kind(StrEnum):
    SHELL = "shell"
    READ = "read"
    SEARCH = "search"
    EDIT = "edit"
    FETCH = "fetch"
    PLAN = "plan"
    DELEGATE = "delegate"
    OTHER = "other"


@dataclass(frozen=True, slots=True)
class Action:
    kind: Kind
    script: str = ""
    """Empty for a tool that runs code but no shell, such as heal's `pytest`."""
    commands: tuple[Command, ...] = ()
    reads: tuple[str, ...] = ()
    """For a search, the file or folder searched."""
    writes: tuple[str, ...] = ()
    """Empty for SWE-agent's `edit`, which changes the file last opened."""
    urls: tuple[str, ...] = ()
    external: bool = False
    """An MCP server answers it."""
    whole: bool = True
    """False if the script was too long or too deeply nested to follow to its end."""

    @property
    def hosts(self) -> tuple[str, ...]:
        return _once(map(host_of, self.urls))


_TABLE = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
_KINDS = {tool: Kind(kind) for kind, tools in _TABLE["kinds"].items() for tool in tools.split()}
_EXTERNAL, _VIEWING, _PATCHED = (re.compile(_TABLE["marks"][name]) for name in ("external", "viewing", "patched"))
_FIRST_WORDS = re.compile(r""""([^"\n]*)"|'([^'\n]*)'|(\S+)""")
_Arguments = Mapping[str, object]


def action_of(tool: str, arguments: object, directory: str = "") -> Action:
    """`arguments` is decoded JSON of any shape. Paths are joined to `directory`, the workspace, if it is given."""
    name = tool.lower()
    given = cast("_Arguments", arguments if isinstance(arguments, dict) else {"input": arguments})
    if own := _text(given, "directory"):
        directory = resolve(own, directory)
    if _EXTERNAL.match(name):
        return Action(Kind.OTHER, urls=_once([_text(given, "url")]), external=True)
    kind, script = _KINDS.get(name), _text(given, "script")
    if kind is Kind.SHELL or (script and (kind is None or name in ("ls", "grep", "rg"))):
        return _shell(script, directory)
    if kind is Kind.FETCH:
        return Action(Kind.FETCH, urls=_once([_text(given, "url")]))
    if kind is None or kind not in (Kind.READ, Kind.SEARCH, Kind.EDIT):
        return Action(kind or Kind.OTHER)
    path = _text(given, "path") or _path_word(name, given)
    paths = _once([resolve(path, directory)] if path else ())
    if kind is not Kind.EDIT:
        return Action(kind, reads=paths)
    if _VIEWING.match(script or str(given.get("translated_ipython_code"))):
        return Action(Kind.READ, reads=paths)
    return Action(kind, writes=paths or _patched(_text(given, "patch") or script, directory))


def _shell(script: str, directory: str) -> Action:
    commands, whole = parse(script, directory)
    reads, writes, urls = list[str](), list[str](), list[str]()
    for command in commands:
        reads += command.reads
        writes += command.writes
        urls += command.urls
        if command.program == "apply_patch":
            writes += _patched(command.stdin or "".join(command.arguments), command.directory)
    return Action(Kind.SHELL, script, commands, _once(reads), _once(writes), _once(urls), whole=whole)


def _text(given: _Arguments, thing: str) -> str:
    for key in _TABLE["keys"][thing]:
        if value := given.get(key):
            if isinstance(value, list) and thing == "script":
                return shlex.join(map(str, cast("list[object]", value)))
            if isinstance(value, str):
                return value
    return ""


def _path_word(name: str, given: _Arguments) -> str:
    for key, places in _TABLE["path_word"].items():
        if name in places and isinstance(line := given.get(key), str):
            words = ["".join(word) for word in _FIRST_WORDS.findall(line[:4096])]
            return re.sub(r":\d+(-\d*)?$", "", "".join(words[places[name] :][:1]))
    return ""


def _patched(patch: str, directory: str) -> tuple[str, ...]:
    return _once(resolve("".join(found).strip(), directory) for found in _PATCHED.findall(patch))


def _once(items: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, items)))
