"""A Python project as its pyproject.toml or setup.cfg declares it, read as data: no build backend is run."""

import configparser
import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from packaging.utils import canonicalize_name
from pydantic import BaseModel, ConfigDict, ValidationError

from heal.errors import HealError
from heal.workspace.manifest import read_toml
from heal.workspace.project import folders_up
from heal.workspace.tree import Tree

TESTING = ("test", "tests", "testing", "dev")
"""The extras and groups that tests are taken to need."""


class Table(BaseModel):
    model_config = ConfigDict(alias_generator=lambda name: name.replace("_", "-"), defer_build=True)


class _Project(Table):
    name: str = ""
    version: str = ""
    requires_python: str = ""
    dependencies: list[str] = []
    optional_dependencies: dict[str, list[str]] = {}
    scripts: dict[str, str] = {}
    entry_points: dict[str, dict[str, str]] = {}


class _PoetryNeed(Table):
    version: str = "*"
    extras: list[str] = []
    optional: bool = False
    markers: str = ""
    python: str = ""
    path: str = ""
    url: str = ""
    git: str = ""
    rev: str = ""
    tag: str = ""
    branch: str = ""


_PoetryNeeds = dict[str, str | _PoetryNeed | list[_PoetryNeed]]


class _PoetryGroup(Table):
    optional: bool = False
    dependencies: _PoetryNeeds = {}


class _Poetry(Table):
    name: str = ""
    version: str = ""
    dependencies: _PoetryNeeds = {}
    dev_dependencies: _PoetryNeeds = {}
    group: dict[str, _PoetryGroup] = {}
    extras: dict[str, list[str]] = {}
    scripts: dict[str, Any] = {}
    plugins: dict[str, dict[str, str]] = {}
    source: list[Any] = []


class _Uv(Table):
    dev_dependencies: list[str] = []
    default_groups: list[str] | str = []
    index: list[Any] = []


class _Tools(Table):
    poetry: _Poetry | None = None
    uv: _Uv | None = None


class _PyProject(Table):
    project: _Project | None = None
    dependency_groups: dict[str, list[str | dict[str, str]]] = {}
    tool: _Tools | None = None


@dataclass
class Distribution:
    home: str
    """Its folder, from the root."""
    name: str = ""
    version: str = ""
    requires_python: str = ""
    needs: list[str] = field(default_factory=list[str])
    """Requirements. One that starts with a dot is a path from `home`."""
    extras: dict[str, list[str]] = field(default_factory=dict[str, list[str]])
    for_tests: list[str] = field(default_factory=list[str])
    entry_points: dict[str, dict[str, str]] = field(default_factory=dict[str, dict[str, str]])
    has_own_index: bool = False


def distributions_around(tree: Tree, folder: Path) -> list[Distribution]:
    """Those of the folder and of each one above it."""
    homes = ("/".join(home.relative_to(tree.root).parts) for home in folders_up(folder, tree.root))
    return [read_distribution(tree, home) for home in homes]


def read_distribution(tree: Tree, home: str) -> Distribution:
    path = posixpath.join(home, "pyproject.toml")
    try:
        declared = _PyProject.model_validate(read_toml(tree, path))
    except ValidationError as error:
        where = ".".join(map(str, error.errors()[0]["loc"][:3]))
        raise HealError(f"{path} has a value of the wrong kind at {where}") from None
    tools = declared.tool or _Tools()
    project = declared.project or _from_setup_cfg(tree, posixpath.join(home, "setup.cfg"))
    poetry, uv = tools.poetry or _Poetry(), tools.uv or _Uv()

    groups: dict[str, list[Any]] = {canonicalize_name(name): each for name, each in declared.dependency_groups.items()}
    wanted = [*TESTING, *(groups if uv.default_groups == "all" else uv.default_groups)]
    poetry_groups = [
        group.dependencies for name, group in poetry.group.items() if name in TESTING or not group.optional
    ]
    extras = {
        extra: list(_from_poetry({name: need for name, need in poetry.dependencies.items() if name in names}, True))
        for extra, names in poetry.extras.items()
    }
    scripts = {name: target for name, target in poetry.scripts.items() if isinstance(target, str)} | project.scripts
    python = poetry.dependencies.get("python")
    return Distribution(
        home,
        project.name or poetry.name,
        project.version or poetry.version,
        project.requires_python or (_specifier(python) if isinstance(python, str) else ""),
        [*project.dependencies, *_from_poetry(poetry.dependencies)],
        {canonicalize_name(name): needs for name, needs in (extras | project.optional_dependencies).items()},
        [
            *_in_groups(groups, wanted),
            *uv.dev_dependencies,
            *(need for needs in (poetry.dev_dependencies, *poetry_groups) for need in _from_poetry(needs)),
        ],
        {"console_scripts": scripts} | poetry.plugins | project.entry_points,
        bool(poetry.source or uv.index),
    )


def _in_groups(groups: dict[str, list[Any]], wanted: list[str]) -> Iterator[str]:
    while wanted:
        for entry in groups.pop(canonicalize_name(wanted.pop(0)), ()):
            if isinstance(entry, str):
                yield entry
            else:
                wanted.append(entry.get("include-group", ""))


def _from_poetry(needs: _PoetryNeeds, optional_too: bool = False) -> Iterator[str]:
    for name, given in needs.items():
        choices = [_PoetryNeed(version=given)] if isinstance(given, str) else given
        for need in choices if isinstance(choices, list) else [choices]:
            if name == "python" or (need.optional and not optional_too):
                continue
            extras = f"[{','.join(need.extras)}]" if need.extras else ""
            url = f"git+{need.git}@{need.rev or need.tag or need.branch}".rstrip("@") if need.git else need.url
            markers = " and ".join(f"({marker})" for marker in (need.markers, python_marker(need.python)) if marker)
            what = f"{name}{extras} @ {url}" if url else f"{name}{extras}{_specifier(need.version)}"
            yield f"./{need.path}{extras}" if need.path else what + (markers and f" ; {markers}")


def python_marker(versions: str) -> str:
    clauses = re.findall(r"([<>=!~]+)([^,]+)", _specifier(versions))
    return " and ".join(f"python_full_version {operator} '{version}'" for operator, version in clauses)


def _specifier(constraint: str) -> str:
    """Poetry's version constraint, in pip's spelling. pip has none for alternatives, so they allow any version."""
    clauses: list[str] = []
    for operator, version in re.findall(r"([<>=!~^]*)\s*(\d[\w.*+!-]*)", "" if "|" in constraint else constraint):
        if operator in ("^", "~"):
            numbers = [int(number) for number in re.findall(r"(?:^|\.)(\d+)", version)[:3]]
            first = next((place for place, number in enumerate(numbers) if number), len(numbers) - 1)
            place = first if operator == "^" else min(1, len(numbers) - 1)
            clauses += f">={version}", f"<{'.'.join(map(str, [*numbers[:place], numbers[place] + 1]))}"
        else:
            clauses.append(f"{operator.ljust(2, '=') if operator in ('', '=') else operator}{version}")
    return ",".join(clauses)


def _from_setup_cfg(tree: Tree, path: str) -> _Project:
    parser = configparser.RawConfigParser(strict=False, inline_comment_prefixes=("#",))
    try:
        parser.read_string(tree.text(path), path)
    except configparser.Error as error:
        raise HealError(f"{path} cannot be read: {error}") from None

    def lists(section: str) -> dict[str, list[str]]:
        items = parser.items(section) if section in parser else ()
        return {
            key: [line for line in text.splitlines() if line and not line.startswith("file:")] for key, text in items
        }

    return _Project.model_construct(
        name=parser.get("metadata", "name", fallback=""),
        version=re.sub(r"^\D.*", "", parser.get("metadata", "version", fallback="")),
        requires_python=parser.get("options", "python_requires", fallback=""),
        dependencies=lists("options").get("install_requires", []),
        optional_dependencies=lists("options.extras_require"),
        entry_points={
            group: dict(re.findall(r"(\S+?)\s*=\s*(\S+)", "\n".join(lines)))
            for group, lines in lists("options.entry_points").items()
        },
    )
