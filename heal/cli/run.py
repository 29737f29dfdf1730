"""The commands that judge: run and resume."""

import functools
import json
import select
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from heal.cli.export import start_sinks
from heal.cli.options import Invocation, json_option, model_options, project_options, repair_options, test_options
from heal.errors import HealError
from heal.loop.settings import Settings

if TYPE_CHECKING:
    from heal.loop.result import Earlier, Result
    from heal.loop.runs import RunFolder
    from heal.loop.session import Session

LONGEST_TASK = 50_000
EMPTY_ANSWER: dict[str, Any] = {
    "status": None,
    "reason": None,
    "run_id": None,
    "iterations": 0,
    "recalled_fixes": 0,
    "edge_test_tries": 0,
    "sandbox": None,
    "fixed": [],
    "flaky": [],
    "unverified": [],
    "findings": [],
    "changed_lines": {},
    "test_edits": [],
    "patch": None,
    "report": None,
    "events": None,
    "provenance": None,
}


@click.command(options_metavar="[OPTIONS]")
@click.argument("task", required=False, metavar="[TASK] [-- PYTEST_ARGS]")
@project_options
@model_options
@test_options
@repair_options
@json_option
@click.pass_obj
def run(invocation: Invocation, task: str | None, **options: Any) -> int:
    """Mend the failing tests, or do TASK and prove it with a test."""
    from heal.loop.runs import RunFolder

    settings = Settings(task=_words("TASK", task), pytest_args=invocation.pytest_args, **options)
    return carry_out(_repairing(), "run", settings, RunFolder.create(), invocation)


@click.command()
@click.argument("name", metavar="RUN")
@click.argument("message", required=False)
@model_options
@test_options
@repair_options
@json_option
@click.pass_context
def resume(context: click.Context, name: str, message: str | None, **options: Any) -> int:
    """Go on with a run, or approve its plan. Its finished model calls are not paid for again.

    After a run that succeeded, MESSAGE is a follow-up, such as "also add a test". Otherwise it is passed to the model,
    which gets a fresh allowance of iterations, or revises its plan.
    """
    from heal.loop.follow_ups import NextTurn
    from heal.loop.runs import RunFolder

    folder = RunFolder.find(name)
    last, message = folder.load(), _words("MESSAGE", message)
    if last.command != "run":
        raise HealError(f"run {folder.id} is one of `heal {last.command}`, so there is nothing to resume")
    if last.status.exit_code == 0 and not message:
        raise HealError(f"run {folder.id} has ended as {last.status}, so there is nothing to resume: add a MESSAGE")
    turn = NextTurn.after(last, message)
    if last.applied and not turn.earlier:
        raise HealError(f"the patch of run {folder.id} is applied: `heal undo {folder.id}` first, or start a new run")
    given = {k: v for k, v in options.items() if context.get_parameter_source(k) is ParameterSource.COMMANDLINE}
    stored: dict[str, Any] = last.settings | {"repo": Path(last.settings["repo"]), "task": turn.task}
    stored |= {"no_apply": False} if last.applied else {}
    return carry_out(_repairing(turn.message), "run", Settings(**stored | given), folder, context.obj, turn.earlier)


def _words(name: str, text: str | None) -> str | None:
    if text and len(text) > LONGEST_TASK:
        raise HealError(
            f"the {name} is longer than {LONGEST_TASK:,} characters: put the details in a file, and name it"
        )
    return (text or "").strip() or None


def _repairing(message: str | None = None) -> "Callable[[Session], None]":
    from heal.loop.repair import repair

    at_terminal = sys.stdin and sys.stdin.isatty() and sys.stderr.isatty()
    return functools.partial(repair, approve=_hears_yes if at_terminal else None, message=message)


def _hears_yes(seconds: float) -> bool:
    return bool(select.select([sys.stdin], [], [], seconds)[0]) and sys.stdin.readline().strip().lower() in ("y", "yes")


def carry_out(
    work: "Callable[[Session], None]",
    command: str,
    settings: Settings,
    folder: "RunFolder",
    invocation: Invocation,
    earlier: "Sequence[Earlier]" = (),
) -> int:
    from heal.cli.terminal import open_terminal
    from heal.loop.preload import SANDBOX_SECONDS, preload
    from heal.loop.session import carry_through, open_session

    preload(("heal.report.files",), SANDBOX_SECONDS)
    with open_terminal() as terminal, open_session(command, settings, folder, [terminal.on_event], earlier) as session:
        result = carry_through(work, session)
        from heal.report.files import write_reports

        write_reports(result, folder)
        terminal.close_with(result, folder.report, show_diff=not invocation.json)
    if session.unheard and result.status.exit_code == 0:  # The journal's replies were enough, so no model saw these.
        from heal.loop.follow_ups import NextTurn

        turn = NextTurn.after(result, "\n\n".join(session.unheard))
        return carry_out(_repairing(), command, replace(settings, task=turn.task), folder, invocation, turn.earlier)
    start_sinks()
    if invocation.json:
        click.echo(json.dumps(answer(result, folder)))
    return result.status.exit_code


def answer(result: "Result", folder: "RunFolder") -> dict[str, Any]:
    """The JSON object of the contract."""
    paths = {"patch": folder.patch, "report": folder.report, "events": folder.events, "provenance": folder.provenance}
    return {
        **{name: value for name, value in result.as_json().items() if name in EMPTY_ANSWER},
        "findings": [
            {"rule": d.rule, "code": d.code, "file": d.path, "line": d.line, "test": d.test, "message": d.message}
            for d in result.findings
        ],
        "iterations": result.repairs,
        "unverified": list(result.unverified),
        **{name: str(path) if path.exists() else None for name, path in paths.items()},
    }


COMMANDS = (run, resume)
