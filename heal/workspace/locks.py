"""uv.lock and poetry.lock, as pip's constraints: the project says what it needs, and the lock which version."""

import collections
import posixpath
from dataclasses import dataclass
from typing import Any

from pydantic import Field, ValidationError

from heal.errors import HealError
from heal.workspace.distribution import Table, python_marker
from heal.workspace.manifest import read_toml
from heal.workspace.tree import Tree

LOCKS = ("uv.lock", "poetry.lock")


class _Package(Table):
    name: str
    version: str = ""
    source: dict[str, Any] = Field(default_factory=dict[str, Any])
    resolution_markers: tuple[str, ...] = ()
    markers: str | dict[str, str] = ""
    python_versions: str = ""


class _LockFile(Table):
    package: tuple[_Package, ...] = ()


@dataclass(frozen=True)
class Lock:
    pins: list[str]
    local: dict[str, str]
    """By name, the path from the root of each package that lies in the project."""


def read_lock(tree: Tree, path: str) -> Lock:
    try:
        packages = _LockFile.model_validate(read_toml(tree, path)).package
    except ValidationError:
        raise HealError(f"{path} is not a lock file that heal can read: make it again") from None
    lock, versions = Lock([], {}), collections.Counter(package.name for package in packages)
    for package in packages:
        source = package.source
        if "type" in source:  # Poetry's spelling
            source = source | {"url": None} | {source["type"]: source.get("url")}
        if place := next(filter(None, map(source.get, ("editable", "virtual", "directory", "path", "file"))), None):
            lock.local[package.name] = posixpath.normpath(posixpath.join(posixpath.dirname(path), str(place)))
            continue
        url = _git_url(source) if source.get("git") else source.get("url")
        marker = _marker(package) if versions[package.name] > 1 else ""
        pin = f"{package.name} @ {url}" if url else f"{package.name}=={package.version}"
        lock.pins.append(pin + (marker and f" ; {marker}"))
    return lock


def _git_url(source: dict[str, Any]) -> str:
    address, _, commit = str(source["git"]).partition("#")
    address, _, query = address.partition("?")
    inner = source.get("subdirectory") or query.partition("subdirectory=")[2].partition("&")[0].replace("%2F", "/")
    return f"git+{address}@{source.get('resolved_reference', commit)}" + (inner and f"#subdirectory={inner}")


def _marker(package: _Package) -> str:
    """Where the lock holds several versions, the machines that this one is for."""
    given = package.markers.values() if isinstance(package.markers, dict) else [package.markers]
    markers = [*package.resolution_markers, *filter(None, given)] or [python_marker(package.python_versions)]
    return " or ".join(f"({marker})" for marker in markers if marker)
