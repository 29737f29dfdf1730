"""The project's pyright configuration, and the variant of it that the server is shown."""

import json
import os
import re
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, cast

CERTAIN_RULES = ("reportUndefinedVariable", "reportMissingImports")
"""Reported as errors in every file, whatever the project says."""

Settings = dict[str, Any]
_PATH_LISTS = ("include", "exclude", "ignore", "strict", "extraPaths")
_LONGEST_CHAIN = 8
_STRING = r'"(?:[^"\\]|\\.)*+"'


def project_settings(root: Path, confined: bool = False) -> Settings:
    """Empty where the project has none, or none that can be read. If `confined`, no file outside `root` counts."""
    file = root / "pyrightconfig.json"
    try:
        return _load(file if file.is_file() else root / "pyproject.toml", root, confined, _LONGEST_CHAIN)
    except (OSError, ValueError, TypeError, AttributeError):
        return {}


def server_settings(project: Settings, root: Path, search_paths: Sequence[str]) -> Settings:
    certain = dict.fromkeys(CERTAIN_RULES, "error")
    own_code = [
        os.path.relpath(path, root)
        for path in map(Path, search_paths)
        if path.is_relative_to(root)
        and not re.search(r"/(site|dist)-packages|/lib/python\d", str(path)[len(str(root)) :])
    ]
    return {
        **{key: value for key, value in project.items() if key not in ("venv", "venvPath", "exclude", "ignore")},
        **certain,
        # Only open files are checked, so the server need not list the tree.
        "include": ["pyrightconfig.json"],
        "extraPaths": [*project.get("extraPaths", []), *own_code],
        "executionEnvironments": [environment | certain for environment in project.get("executionEnvironments", [])],
    }


def is_checked(project: Settings, path: str) -> bool:
    """Whether the project's own pyright run would report on this file."""

    def under(patterns: Sequence[str]) -> bool:
        return any(re.match(_regex(pattern), f"{path}/") for pattern in patterns)

    return under(project.get("include") or ["."]) and not under(project.get("exclude", []) + project.get("ignore", []))


def _regex(pattern: str) -> str:
    return "".join(
        "(?:[^/]+/)*" if part == "**" else re.escape(part).replace(r"\*", "[^/]*").replace(r"\?", "[^/]") + "/"
        for part in Path(pattern).parts
    )


def _load(file: Path, root: Path, confined: bool, links_left: int) -> Settings:
    """One file over those it extends, with paths made relative to the root."""
    if not file.is_file() or not links_left or (confined and not file.resolve().is_relative_to(root)):
        return {}
    text = file.read_text(encoding="utf-8-sig")
    settings: Settings = (
        tomllib.loads(text).get("tool", {}).get("pyright", {}) if file.suffix == ".toml" else _jsonc(text)
    )

    def rebased(path: str) -> str:
        return os.path.relpath(file.parent / path, root)

    settings |= {key: [rebased(path) for path in settings[key]] for key in _PATH_LISTS if key in settings}
    settings |= {key: rebased(settings[key]) for key in ("stubPath", "typeshedPath") if key in settings}
    if environments := settings.get("executionEnvironments"):
        settings["executionEnvironments"] = [
            {**environment, "root": rebased(environment.get("root", "."))} for environment in environments
        ]
    base = settings.pop("extends", None)
    return (_load(file.parent / base, root, confined, links_left - 1) if base else {}) | settings


def _jsonc(text: str) -> Settings:
    """pyright's JSON may hold comments and trailing commas."""
    for noise in (r"//[^\n]*|/\*.*?\*/", r",(?=\s*[]}])"):
        text = re.sub(f"({_STRING})|{noise}", r"\1", text, flags=re.DOTALL)
    return cast("Settings", json.loads(text))
