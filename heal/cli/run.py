"""The commands that judge: run and resume."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from heal.cli.options import Invocation, json_option, model_options, project_options, repair_options, test_options
from heal.errors import HealError
from heal.loop.settings import Settings

if TYPE_CHECKING:
    from heal.loop.result import Result
    from heal.loop.runs import RunFolder
    from heal.loop.session import Session

LONGEST_TASK = 50_000
EMPTY_ANSWER: dict[str, Any] = {
    "status": None,
    "reason": None,
    "run_id": None,
    "iterations": 0,
    "sandbox": None,
    "fixed": [],
    "flaky": [],
    "unverified": [],
    "patch": None,
    "report": None,
    "events": None,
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
    from heal.loop.repair import repair
    from heal.loop.runs import RunFolder

    if task and len(task) > LONGEST_TASK:
        raise HealError(f"the TASK is longer than {LONGEST_TASK:,} characters: put the details in a file, and name it")
    settings = Settings(task=(task or "").strip() or None, pytest_args=invocation.pytest_args, **options)
    return carry_out(repair, "run", settings, RunFolder.create(), invocation)


@click.command()
@click.argument("name", metavar="RUN")
@model_options
@test_options
@repair_options
@json_option
@click.pass_context
def resume(context: click.Context, name: str, **options: Any) -> int:
    """Go on with a run that was stopped. Its finished model calls are not paid for again."""
    from heal.loop.repair import repair
    from heal.loop.runs import RunFolder

    folder = RunFolder.find(name)
    earlier = folder.load()
    if earlier.command != "run" or earlier.status.exit_code == 0:
        raise HealError(f"run {folder.id} has ended as {earlier.status}, so there is nothing to resume")
    given = {k: v for k, v in options.items() if context.get_parameter_source(k) is ParameterSource.COMMANDLINE}
    stored: dict[str, Any] = earlier.settings | {"repo": Path(earlier.settings["repo"])}
    return carry_out(repair, "run", Settings(**stored | given), folder, context.obj)


def carry_out(
    work: "Callable[[Session], None]", command: str, settings: Settings, folder: "RunFolder", invocation: Invocation
) -> int:
    from heal.cli.terminal import open_terminal
    from heal.loop.runs import write_private
    from heal.loop.session import carry_through, open_session
    from heal.report.markdown import render_report

    with open_terminal() as terminal, open_session(command, settings, folder, [terminal.on_event]) as session:
        result = carry_through(work, session)
        write_private(folder.report, render_report(result).encode())
        terminal.close_with(result, folder.report, show_diff=not invocation.json)
    if invocation.json:
        click.echo(json.dumps(answer(result, folder)))
    return result.status.exit_code


def answer(result: "Result", folder: "RunFolder") -> dict[str, Any]:
    """The JSON object of the contract."""
    paths = {"patch": folder.patch, "report": folder.report, "events": folder.events}
    return {
        **result.model_dump(mode="json", include={"status", "reason", "run_id", "sandbox", "fixed", "flaky"}),
        "iterations": len(result.iterations),
        "unverified": list(result.unverified),
        **{name: str(path) if path.exists() else None for name, path in paths.items()},
    }


COMMANDS = (run, resume)
