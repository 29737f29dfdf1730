"""What the user lets through to the tests: variables, read-only paths and services."""

import dataclasses
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from heal.errors import HealError
from heal_sandbox.runner import SCRATCH
from heal_sandbox.services import Service, parse_service

_MASKED = re.compile(r"\[[A-Z_]+_MASKED_[0-9a-f]+\]")
_KERNEL = ("/proc", "/sys", "/dev", "/heal", "/heal-mounts")


def read_variables(specs: Iterable[str]) -> dict[str, str]:
    variables: dict[str, str] = {}
    for name, given, value in (spec.partition("=") for spec in specs):
        if not re.fullmatch(r"[^\s\0]+", name) or "\0" in value:
            raise HealError(f"--env takes NAME or NAME=VALUE, and {name!r} is no name")
        if name == "PYTHONHASHSEED":
            raise HealError("--env cannot set PYTHONHASHSEED: heal confirms each result under several seeds")
        if not given and name not in os.environ:
            raise HealError(f"--env names {name}, which is not set: export it, or write --env {name}=VALUE")
        variables[name] = value if given else os.environ[name]
    return _unmasked(variables)


def read_services(specs: Iterable[str]) -> list[Service]:
    services: list[Service] = []
    for number, spec in enumerate(specs, 1):
        try:
            service = parse_service(spec)
        except ValueError as error:
            raise HealError(f"--service number {number} cannot be used: {str(error).lower()}") from None
        if any(map(_MASKED.search, service.command)):
            raise HealError(f"--service number {number} held a secret, which was not stored: start a new run")
        services.append(dataclasses.replace(service, variables=_unmasked(service.variables)))
    return services


def _unmasked(variables: Mapping[str, str]) -> dict[str, str]:
    """A resumed run has its settings as they were stored, so it takes its secrets from the host's variables."""
    masked = [name for name, value in variables.items() if _MASKED.search(value)]
    if missing := [name for name in masked if name not in os.environ]:
        raise HealError(f"{missing[0]} is a secret, so its value was not stored: export it, and resume again")
    return {**variables, **{name: os.environ[name] for name in masked}}


def read_mounts(specs: Iterable[str], root: Path) -> dict[str, str]:
    """For each path inside, the host's. A link is shown both as it was named and where it leads."""
    mounts: dict[str, str] = {}
    for spec in specs:
        path = Path(os.path.normpath(Path(spec).expanduser().absolute()))
        real = Path(os.path.realpath(path))
        if not spec or not real.exists():
            raise HealError(f"--mount names {spec!r}, which does not exist; it takes one path, shown at the same place")
        if not (real.is_file() or real.is_dir()) or any(real.is_relative_to(place) for place in _KERNEL):
            raise HealError(f"--mount names {spec}, which is not a plain file or folder, and would be a way out")
        if any(whole.resolve().is_relative_to(real) for whole in (Path.home(), *map(Path, [*SCRATCH, "/run", "/etc"]))):
            raise HealError(f"--mount names {spec}, which would show the tests too much: name what they need in it")
        mounts |= {str(place): str(real) for place in (path, real) if not place.is_relative_to(root)}
    return mounts


def outermost(mounts: Mapping[str, str]) -> dict[str, str]:
    return {path: source for path, source in mounts.items() if mounts.keys().isdisjoint(map(str, Path(path).parents))}
