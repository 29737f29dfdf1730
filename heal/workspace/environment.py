"""Lays the project out for the sandbox, so that the candidate is what its tests import."""

import dataclasses
import os
import re
import shlex
import stat
from collections.abc import Iterator, Sequence
from pathlib import Path
from urllib.parse import unquote

from heal.errors import HealError
from heal.workspace import git
from heal.workspace.history import history
from heal.workspace.project import folders_up
from heal.workspace.snapshot import Snapshot
from heal_sandbox.borrowed import editable_sources, small_text
from heal_sandbox.environment import Environment
from heal_sandbox.runner import Blob, Entry, Project

_NOT_SHIPPED = ("tests", "test", "docs", "setup", "conftest")


def lay_out(snapshot: Snapshot, folder: Path, environment: Environment, arguments: Sequence[str]) -> Project:
    root = snapshot.root
    git_files, git_folders = history(root, filter(snapshot.is_ignored, snapshot.linked))
    files, linked = snapshot.files | git_files, snapshot.linked | git_folders

    # The host's PYTHONPATH is how some projects find their own code. What it says of other places stays out.
    named = [(folder / entry).resolve() for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep) if entry]
    search = [path for path in named if path.is_relative_to(root)]
    for source, installed in _installed_copies(root, folder, _with_editable(root, environment.site_packages)):
        search.append(source.parent)
        files |= _built_files(root, source, installed)
    if search:
        # PYTHONPATH cannot hold a path with a colon in it.
        entries = [str(path) if ":" not in str(path) else os.path.relpath(path, folder) for path in search]
        entries += filter(None, [environment.variables.get("PYTHONPATH")])
        variables = environment.variables | {"PYTHONPATH": os.pathsep.join(dict.fromkeys(entries))}
        environment = dataclasses.replace(environment, variables=variables)
    return Project(str(root), files, linked, environment, str(folder), [*_added_options(), *arguments])


def _added_options() -> list[str]:
    """They are part of how the user calls pytest, so they go in as arguments. The variable itself stays out."""
    try:
        return shlex.split(os.environ.get("PYTEST_ADDOPTS", ""))
    except ValueError as error:
        raise HealError(f"PYTEST_ADDOPTS cannot be read: {str(error).lower()}") from None


def is_users_own(python: Path, snapshot: Snapshot, folder: Path, named: bool) -> bool:
    """False for an environment that may have come with the project: a committed one, or one in a download."""
    root, prefix = snapshot.root, python.parent.parent
    usual = [holder / name for holder in folders_up(folder, root) for name in (".venv", "venv")]
    ways = [way for way in (*usual, prefix) if way.is_relative_to(root) and Path(os.path.realpath(way)) == prefix]
    if not ways or not git.is_repository(root):
        return not ways or named
    if not git.git(root, "ls-files", "--", *(f":(literal){way.relative_to(root)}" for way in ways)):
        return True
    if not prefix.is_relative_to(root) and not named:
        raise HealError(
            f"{ways[0]} is a committed link that leads out of the project: to use it, name it with --python"
        )
    return not prefix.is_relative_to(root)


def _with_editable(root: Path, sites: Sequence[Path]) -> list[Path]:
    """An editable install may name another checkout of the project, or this one by a link that the sandbox lacks."""
    sources = (source for site in sites for source in editable_sources(site) if not source.is_relative_to(root))
    return [*sites, *(source.parent if (source / "__init__.py").exists() else source for source in sources)]


def _installed_copies(root: Path, folder: Path, sites: Sequence[Path]) -> Iterator[tuple[Path, Path]]:
    """The project's packages and modules that `pip install .` also put in site-packages, each with that copy."""
    homes = folders_up(folder, root)
    for origin in (origin for site in sites for origin in site.glob("*.dist-info/direct_url.json")):
        url = re.search(r'"file://([^"]*)"', small_text(origin))
        if url and (home := Path(os.path.realpath(unquote(url[1])))).is_relative_to(root):
            homes.append(home)
    for holder in (home / name for home in dict.fromkeys(homes) for name in ("src", "lib", "python", "")):
        for source in (source for source in holder.glob("[!.]*") if source.stem not in _NOT_SHIPPED):
            yield from ((source, site / source.name) for site in sites if _is_copy(site / source.name, source))


def _is_copy(installed: Path, source: Path) -> bool:
    if not os.path.lexists(installed):
        return False
    if source.suffix == ".py" or (source / "__init__.py").exists():
        return True
    # Many distributions share a namespace package.
    is_namespace = source.is_dir() and not (installed / "__init__.py").exists()
    return is_namespace and any(_is_copy(installed / part.name, part) for part in source.iterdir())


def _built_files(root: Path, source: Path, installed: Path) -> dict[str, Entry]:
    """Links to what only the build made: extensions, and a generated version."""
    built = [*installed.rglob("*.so"), *installed.glob("*version.py")]
    places = {source / path.relative_to(installed): path for path in built}
    return {
        str(place.relative_to(root)): Blob(os.fsencode(path), stat.S_IFLNK)
        for place, path in places.items()
        if place.parent.is_dir() and not place.exists()
    }
