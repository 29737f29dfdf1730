"""From the settings, the sandbox that tests run in and all that it shows them."""

import contextlib
import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, cast

from heal.errors import HealError
from heal.loop.settings import Settings
from heal.workspace.environment import is_users_own, lay_out
from heal.workspace.exposure import outermost, read_mounts, read_services, read_variables
from heal.workspace.project import find_python
from heal.workspace.tree import Tree
from heal_observe.masking import Masker, secret_values
from heal_sandbox.borrowed import borrow, with_program
from heal_sandbox.choice import choose_sandbox
from heal_sandbox.isolation import Sandbox
from heal_sandbox.runner import Project
from heal_sandbox.services import Service, parse_service

if TYPE_CHECKING:
    from heal_sandbox.docker_engine import Docker

Say = Callable[[str], None]


def provision(settings: Settings, tree: Tree, masker: Masker, say: Say) -> tuple[Sandbox, Project]:
    masker.learn(secrets_in(settings))
    variables, services = read_variables(settings.env), read_services(settings.service)
    mounts = read_mounts(settings.mount, tree.root)
    _refuse_conflicts(settings, services)
    wants_image = bool(settings.build or settings.base_image or settings.image)
    sandbox = choose_sandbox("docker" if wants_image or any(each.image for each in services) else settings.sandbox)
    engine = cast("Docker", sandbox) if sandbox.name == "docker" else None
    if engine and mounts and not engine.is_local:
        raise HealError("--mount needs Docker on this machine: put those files in an image, and use --image")
    if engine and (wants_image or not engine.can_borrow):
        project = replace(_in_image(engine, settings, tree, say), services=services)
    else:
        project = _borrowed(settings, tree, services)

    environment = project.environment
    if "PYTHONPATH" in variables and "PYTHONPATH" in environment.variables:  # the candidate still comes first
        variables["PYTHONPATH"] = os.pathsep.join([environment.variables["PYTHONPATH"], variables["PYTHONPATH"]])
    read_only = outermost(environment.read_only | mounts)
    environment = replace(environment, read_only=read_only, variables=environment.variables | variables)
    return sandbox, replace(project, environment=environment)


def secrets_in(settings: Settings) -> list[str]:
    """The values that --env and --service give to secret-named variables."""
    secrets = secret_values({name: value for name, _, value in (spec.partition("=") for spec in settings.env)})
    for spec in settings.service:
        with contextlib.suppress(ValueError):  # provision says what is wrong with it
            secrets += secret_values(parse_service(spec).variables)
    return secrets


def _refuse_conflicts(settings: Settings, services: list[Service]) -> None:
    builds = settings.build or settings.base_image
    if settings.image and builds:
        raise HealError("--image is used as it is, so it goes with neither --build nor --base-image: choose one")
    if settings.sandbox == "bubblewrap" and (builds or settings.image):
        raise HealError("bubblewrap cannot run images: drop --build, --base-image and --image, or use --sandbox docker")
    if settings.sandbox == "bubblewrap" and any(service.image for service in services):
        raise HealError("bubblewrap cannot run a service's image: give its command instead, or use --sandbox docker")


def _borrowed(settings: Settings, tree: Tree, services: list[Service]) -> Project:
    folder = settings.repo.resolve()
    python = find_python(settings.python, folder, tree.root)
    environment = borrow(python, tree.root, is_users_own(python, tree.snapshot, folder, named=bool(settings.python)))
    found: list[Service] = []
    for service in services:
        if not service.image and ("/" not in service.command[0] or Path(service.command[0]).is_absolute()):
            environment, program = with_program(environment, service.command[0], tree.root)
            service = replace(service, command=(program, *service.command[1:]))
        found.append(service)
    return replace(lay_out(tree.snapshot, folder, environment, settings.pytest_args), services=found)


def _in_image(engine: "Docker", settings: Settings, tree: Tree, say: Say) -> Project:
    from heal.workspace.dependencies import Dependencies
    from heal.workspace.distribution import distributions_around
    from heal.workspace.installation import install
    from heal.workspace.streamed import without_mounts
    from heal_sandbox.images import Recipe, build, environment_of

    folder = settings.repo.resolve()
    if settings.image:
        own = distributions_around(tree, folder)
        image = environment_of(engine, settings.image, settings.python or "python3")
    else:
        if settings.python:
            say("--python is not used, since the image has its own interpreter. --base-image chooses that.")
        needs = Dependencies(tree, folder)
        own = list(needs.own.values())
        owner = {".tenant": settings.tenant.encode()} if settings.tenant else {}  # part of the image's name
        recipe = Recipe(needs.installs, {**needs.files, **owner}, any(each.has_own_index for each in own))
        image = build(engine, settings.base_image or f"python:{needs.python}-slim", recipe, say)
    environment, installation = install(tree, own, image)
    project = lay_out(tree.snapshot, folder, environment, settings.pytest_args)
    return replace(without_mounts(project, say), installation=installation)
