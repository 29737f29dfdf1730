"""Lays the project out for the sandbox, so that the candidate is what its tests import."""

import dataclasses
import json
import os
import stat
from collections.abc import Iterator, Sequence
from pathlib import Path
from urllib.parse import unquote

from heal.workspace import git
from heal.workspace.project import folders_up
from heal.workspace.snapshot import Snapshot
from heal_sandbox.borrowed import Environment
from heal_sandbox.runner import FOLDER, Blob, Entry, Project


def lay_out(snapshot: Snapshot, folder: Path, environment: Environment, arguments: Sequence[str]) -> Project:
    root = snapshot.root
    files, linked = dict(snapshot.files), dict(snapshot.linked)
    if git.is_repository(root):
        files[".git"] = FOLDER
        for name, path in git.history_paths(root).items():
            if path.is_dir():
                linked[name] = str(path.resolve())
            else:
                files[name] = Blob(path.read_bytes())

    # The host's PYTHONPATH is how some projects find their own code. What it says of other places stays out.
    named = [(folder / entry).resolve() for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep) if entry]
    search = [path for path in named if path.is_relative_to(root)]
    for source, installed in _installed_copies(root, folder, environment.site_packages):
        search.append(source.parent)
        files |= _built_files(root, source, installed)
    if search:
        # PYTHONPATH cannot hold a path with a colon in it.
        entries = (str(path) if ":" not in str(path) else os.path.relpath(path, folder) for path in search)
        variables = environment.variables | {"PYTHONPATH": os.pathsep.join(dict.fromkeys(entries))}
        environment = dataclasses.replace(environment, variables=variables)
    return Project(str(root), files, linked, environment, str(folder), arguments)


def _installed_copies(root: Path, folder: Path, sites: Sequence[Path]) -> Iterator[tuple[Path, Path]]:
    """The project's packages and modules that `pip install .` also put in site-packages, each with that copy."""
    homes = folders_up(folder, root)
    for origin in (origin for site in sites for origin in site.glob("*.dist-info/direct_url.json")):
        home = Path(unquote(str(json.loads(origin.read_bytes()).get("url")).removeprefix("file://")))
        if home.is_relative_to(root):
            homes.append(home)
    for holder in (home / name for home in dict.fromkeys(homes) for name in ("src", "lib", "python", "")):
        sources = [*holder.glob("*.py"), *(marker.parent for marker in holder.glob("*/__init__.py"))]
        for source in (source for source in sources if source.stem not in ("tests", "test", "docs", "setup")):
            yield from ((source, site / source.name) for site in sites if (site / source.name).exists())


def _built_files(root: Path, source: Path, installed: Path) -> dict[str, Entry]:
    """Links to what only the build made: extensions, and a generated version."""
    built = [*installed.rglob("*.so"), *installed.glob("*version.py")]
    places = {source / path.relative_to(installed): path for path in built}
    return {
        str(place.relative_to(root)): Blob(os.fsencode(path), stat.S_IFLNK)
        for place, path in places.items()
        if place.parent.is_dir() and not place.exists()
    }
