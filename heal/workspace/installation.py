"""What `pip install -e .` would make, written without running the project's build: metadata, scripts, search paths."""

import dataclasses
import posixpath
import re
import stat
from collections.abc import Iterable

from packaging.utils import canonicalize_name

from heal.workspace.distribution import Distribution
from heal.workspace.tree import Tree
from heal_sandbox.environment import Environment
from heal_sandbox.runner import FOLDER, Blob, Entry

_SITE, _BIN = "/heal/site", "/heal/bin"
_NAME = re.compile(r"\w[\w.-]{0,99}", re.ASCII)
_TARGET = re.compile(r"([\w.]+)\s*:\s*(\w+)([\w.]*)")
_VERSION = re.compile(r"""(?m)^(?:__version__|VERSION|version)\b[^"'\n]*=\s*["'](\d[\w.+!-]*)["']""")


def install(tree: Tree, own: Iterable[Distribution], image: Environment) -> tuple[Environment, dict[str, Entry]]:
    files: dict[str, Entry] = {_SITE: FOLDER, _BIN: FOLDER}
    search: list[str] = []
    for distribution in own:
        source = _source_folder(tree, distribution.home)
        search.append(str(tree.root / source))
        if _NAME.fullmatch(distribution.name):
            files |= _metadata(distribution, distribution.version or _version(tree, source, distribution.name))
            files |= _scripts(distribution.entry_points.get("console_scripts", {}), image.python)
    variables = {
        "PYTHONPATH": ":".join(filter(None, [*search, _SITE, image.variables.get("PYTHONPATH")])),
        "PATH": f"{_BIN}:{image.variables['PATH']}",
    }
    return dataclasses.replace(image, variables=image.variables | variables), files


def _source_folder(tree: Tree, home: str) -> str:
    for folder in (posixpath.join(home, name) for name in ("src", "lib", "python")):
        code = (path for path in tree.paths if path.startswith(f"{folder}/") and path.endswith(".py"))
        if any(code) and not tree.file(f"{folder}/__init__.py"):
            return folder
    return home


def _version(tree: Tree, source: str, name: str) -> str:
    """A dynamic version, from where projects keep it."""
    module = posixpath.join(source, canonicalize_name(name).replace("-", "_"))
    files = [f"{module}.py", *(f"{module}/{name}.py" for name in ("__init__", "__about__", "_version", "version"))]
    return next((found[1] for path in files if (found := _VERSION.search(tree.text(path)))), "0.0.0")


def _metadata(distribution: Distribution, version: str) -> dict[str, Entry]:
    folder = f"{_SITE}/{canonicalize_name(distribution.name).replace('-', '_')}.dist-info"
    entry_points = "".join(
        f"[{group}]\n" + "".join(f"{name} = {target}\n" for name, target in entries.items())
        for group, entries in distribution.entry_points.items()
    )
    return {
        folder: FOLDER,
        f"{folder}/METADATA": Blob(f"Metadata-Version: 2.1\nName: {distribution.name}\nVersion: {version}\n".encode()),
        f"{folder}/entry_points.txt": Blob(entry_points.encode()),
    }


def _scripts(scripts: dict[str, str], python: str) -> dict[str, Entry]:
    files: dict[str, Entry] = {}
    for name, target in scripts.items():
        if _NAME.fullmatch(name) and (call := _TARGET.match(target)):
            text = f"#!/usr/bin/env {python}\nfrom {call[1]} import {call[2]}\nraise SystemExit({call[2]}{call[3]}())\n"
            files[f"{_BIN}/{name}"] = Blob(text.encode(), stat.S_IFREG | 0o755)
    return files
