"""What is declared of each agent in `agents/*.toml`: where it keeps its logs, their kind, and who converts them."""

import os
import re
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Any

from heal_observe.configuration import user_file


class CollectError(Exception):
    """Something that the user has to mend."""


class Kind(StrEnum):
    LINES = "lines"
    HOOKS = "hooks"
    DOCUMENT = "document"
    FOLDER = "folder"
    SQLITE = "sqlite"


class Layout(StrEnum):
    NESTED = "nested"
    FLAT = "flat"


@dataclass(frozen=True)
class Input:
    kind: Kind
    converter: str
    """`module:function`. A module without a dot is one of `converters`."""
    signature: str
    """A pattern that tells this format under --from. It sees the path, a line feed, and the start of the file."""
    paths: Sequence[str] = ()
    """Globs below each root."""
    names: Sequence[str] = ()
    """Globs of the file names that --from considers, beside those of `paths`."""
    query: str = ""
    """For SQLite: the rows, with their `rowid`, of each session that has one past `:after`."""
    beside: Sequence[str] = ()
    """For a folder: files next to it that belong to the session."""


@dataclass(frozen=True)
class Hooks:
    settings: str
    """The agent's settings file, below its root."""
    layout: Layout
    events: Sequence[str]
    session: str = ""
    """The key of the session's id, if payloads are kept. Otherwise a hook has the transcript collected."""
    facts: Sequence[str] = ()
    content: Sequence[str] = ()
    """Keys that are kept masked, and only if content is captured."""
    note: str = ""


@dataclass(frozen=True)
class Agent:
    name: str
    inputs: Sequence[Input]
    provider: str = "unknown"
    roots: Sequence[str] = ()
    """The agent is detected if one of them exists. A `$VARIABLE` that is set replaces the others."""
    hooks: Hooks | None = None
    priority: int = 0
    """The greater is tried first on a file of unknown format."""

    def folders(self) -> list[Path]:
        chosen = [part for root in self.roots if root[0] == "$" for part in os.environ.get(root[1:], "").split(",")]
        usual = [root for root in self.roots if root[0] != "$"]
        return [Path(root).expanduser().resolve() for root in [*filter(None, chosen)] or usual]


def load_agents(names: Sequence[str] = ()) -> list[Agent]:
    """Those named, or all. A user's declaration replaces heal's of the same name."""
    folders = (Path(__file__).parent / "agents", user_file().parent / "agents")
    declared = [_load(path) for folder in folders for path in sorted(folder.glob("*.toml"))]
    agents = {agent.name: agent for agent in declared}
    if unknown := [name for name in names if name not in agents]:
        raise CollectError(f"no agent is called {unknown[0]!r}: choose from {', '.join(agents)}")
    return sorted((agents[name] for name in dict.fromkeys(names or agents)), key=lambda agent: -agent.priority)


def _load(path: Path) -> Agent:
    try:
        table: dict[str, Any] = tomllib.loads(path.read_text("utf-8-sig"))
        table["inputs"] = [Input(**given | {"kind": Kind(given["kind"])}) for given in table["inputs"]]
        if hooks := table.get("hooks"):
            table["hooks"] = Hooks(**hooks | {"layout": Layout(hooks["layout"])})
        agent = Agent(**table)
        for given in agent.inputs:
            re.compile(given.signature)
            if any(isinstance(items, str) for items in (agent.roots, given.paths, given.names)):
                raise ValueError("roots, paths and names are lists")
        return agent
    except (ValueError, TypeError, KeyError, re.error) as error:
        raise CollectError(f"{path} is not a valid declaration: {error!r}") from None
