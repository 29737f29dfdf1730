"""Tries, for real, each part that a run needs."""

import importlib.util
import os
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from heal.agent.models.chat import Message, ModelUnavailable, Request
from heal.agent.models.choice import LOCAL, default_model, open_model
from heal.errors import HealError
from heal.loop.provision import provision
from heal.loop.settings import Settings
from heal.workspace.project import find_root
from heal.workspace.snapshot import take_snapshot
from heal.workspace.tree import Tree
from heal_lsp.pyright import LspError, Pyright
from heal_observe.masking import Masker, secret_values
from heal_prompts import render
from heal_sandbox.choice import choose_sandbox
from heal_sandbox.isolation import Limits, SandboxError
from heal_sandbox.runner import Job, Runner

_VERSIONS = "import sys, pytest; print('Python', sys.version.split()[0], 'with pytest', pytest.__version__)"


@dataclass(frozen=True)
class Check:
    part: str
    well: bool
    detail: str


def check_up(settings: Settings) -> Iterator[Check]:
    mask = Masker(secret_values(os.environ)).mask
    parts: dict[str, Callable[[Settings], str]] = {
        "sandbox": _sandbox,
        "interpreter": _interpreter,
        "pyright": _pyright,
        "model": _model,
    }
    for part, check in parts.items():
        try:
            yield Check(part, True, mask(check(settings)))
        except (HealError, SandboxError, ModelUnavailable) as error:
            yield Check(part, False, mask(str(error)))


def _sandbox(settings: Settings) -> str:
    return choose_sandbox(settings.sandbox).name


def _interpreter(settings: Settings) -> str:
    with take_snapshot(find_root(settings.repo.resolve())) as snapshot:
        sandbox, project = provision(settings, Tree(snapshot), Masker(), lambda _: None)
        python = project.environment.python
        with Runner(sandbox, project, replace(Limits(), lifetime=120)) as runner:
            run = runner.run({}, Job(script=_VERSIONS, seconds=60))
    said = run.output.strip().rpartition("\n")[2]
    if run.exit_code:
        raise HealError(f"{python} says {said}: install pytest there, or name another interpreter with --python")
    return f"{python}: {said}"


def _pyright(_: Settings) -> str:
    try:
        with tempfile.TemporaryDirectory() as folder, Pyright(Path(folder), [], "3.11") as pyright:
            pyright.overlay({"sample.py": "undefined_name\n"})
            if pyright.diagnostics(["sample.py"]):
                return "finds a planted error"
            raise LspError("it missed a planted error")
    except LspError as error:
        raise HealError(f"{error}: reinstall it with pip install --force-reinstall 'pyright[nodejs]'") from None


def _model(settings: Settings) -> str:
    name, why = (settings.model, "you named it") if settings.model else default_model(os.environ)
    if name.partition("/")[0] != LOCAL:
        open_model(name, settings.api_base).complete(Request([Message("user", render("ping"))], 16, timeout=20))
        return f"{name} answers (chosen since {why})"
    if not importlib.util.find_spec("mistralrs"):
        raise HealError(f"{why}, and the embedded model is missing: set a provider's key, or pip install 'heal[local]'")
    return f"the embedded model is installed (chosen since {why}); its weights are fetched on first use"
