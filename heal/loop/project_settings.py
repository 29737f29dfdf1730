"""A repository's [tool.heal]. It may say how its tests run and lower caps; nothing else in it is obeyed."""

import dataclasses
import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

from heal.errors import HealError
from heal.loop.settings import CAPS, Settings
from heal.workspace.manifest import read_toml
from heal.workspace.project import folders_up
from heal.workspace.tree import Tree


def with_project_settings(settings: Settings, tree: Tree, folder: Path, say: Callable[[str], None]) -> Settings:
    for holder in folders_up(folder, tree.root):
        path = (holder / "pyproject.toml").relative_to(tree.root).as_posix()
        match read_toml(tree, path):
            case {"tool": {"heal": dict() as table}}:  # pyright: ignore[reportUnknownVariableType]
                return _merge(settings, cast(dict[str, Any], table), f"[tool.heal] in {path}", say)
            case _:
                pass
    return settings


def _merge(settings: Settings, table: dict[str, Any], where: str, say: Callable[[str], None]) -> Settings:
    changes: dict[str, Any] = {}
    for key, value in table.items():
        name = key.replace("-", "_")
        if name == "pytest_args":
            changes[name] = settings.pytest_args or _words(value, f"{key} of {where}")
        elif name not in (*CAPS, "timeout"):
            say(f"Ignoring {key} of {where}: a repository may set only pytest-args, timeout and lower caps.")
        elif isinstance(value, bool) or not isinstance(value, int | float) or not value > 0:
            raise HealError(f"{key} of {where} must be a number above zero, not {value!r}")
        elif name == "timeout":
            changes[name] = settings.timeout or value
        else:
            changes[name] = min(getattr(settings, name), value)
    return dataclasses.replace(settings, **changes)


def _words(value: Any, what: str) -> tuple[str, ...]:
    try:
        return tuple(shlex.split(value if isinstance(value, str) else shlex.join(value)))
    except (TypeError, ValueError):
        raise HealError(f"{what} must be a list of strings, not {value!r}") from None
