"""`heal analyze` and `heal compress`: a long session as a DAG of steps, or as a short transcript."""

import gc
import os
import shutil
import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click
from click.core import ParameterSource

from heal.cli.options import json_option, option, together
from heal.errors import HealError

if TYPE_CHECKING:
    from heal_observe.trajectory.turns import Trajectory

_which = together(
    click.argument("name", metavar="SESSION_OR_FILE"),
    click.option("--session", "wanted", help="Of a file's several sessions.  [default: the last]", metavar="ID"),
)


@click.command()
@_which
@click.option("--model", "editor", help="Have this model improve the titles, and give scores.", metavar="NAME")
@option("--api-base", "The address of the model's server.", metavar="URL")
@json_option
@click.pass_context
def analyze(context: click.Context, name: str, wanted: str | None, editor: str | None, api_base: str | None) -> None:
    """Show a run, a collected session or an agent's log as a DAG of steps, with the tokens that were wasted."""
    import orjson

    from heal_observe.trajectory import analysis, terminal

    # The model that is set for repairs is never called unasked: `editor` is no key of the configuration.
    if not editor and context.get_parameter_source("api_base") is ParameterSource.COMMANDLINE:
        raise HealError("--api-base needs --model")
    found = analysis.analyze(_load(name, wanted))
    if editor:
        from heal.agent.commentary import comment_on
        from heal.agent.models.choice import open_model

        gc.enable()
        found = comment_on(found, open_model(editor, api_base, _note), _note)
    if context.obj.json:
        for step in found.as_json():
            sys.stdout.buffer.write((b",\n" if step["id"] > 1 else b"[") + orjson.dumps(step))
        sys.stdout.buffer.write(b"]\n")
    else:
        width = shutil.get_terminal_size((160, 0)).columns
        click.echo("\n".join(terminal.lines(found, width, partial(_paint, sys.stdout.isatty()))))


@click.command()
@_which
@option("--budget", "Fit into this many tokens (cl100k).", type=click.IntRange(min=1), metavar="TOKENS")
def compress(name: str, wanted: str | None, budget: int | None) -> None:
    """Print a session's reasoning, code and tool calls, with the results cut to their telling parts."""
    from heal_observe.trajectory import compression

    if not (text := compression.compress(_load(name, wanted), budget)):
        _note(f"Every turn was left out: not even a note of that fits into --budget {budget}.")
    sys.stdout.buffer.write(text.encode())


def _load(name: str, wanted: str | None) -> "Trajectory":
    from heal.loop.home import heal_home
    from heal_observe.collect.declarations import CollectError
    from heal_observe.configuration import ConfigurationError
    from heal_observe.controls import plain
    from heal_observe.store import Store, StoreError
    from heal_observe.trajectory.files import load_file
    from heal_observe.trajectory.runs import load_run
    from heal_observe.trajectory.stored import load_session
    from heal_observe.trajectory.turns import TrajectoryError

    if not (name := name.strip()):
        raise HealError("name a run, a session or a file")
    gc.disable()  # Millions of small objects are made, and all stay in use.
    path, home = Path(os.path.expanduser(name)), heal_home()  # noqa: PTH111  # Path's own raises on an unknown user.
    try:
        if os.path.exists(path):  # noqa: PTH110  # Likewise on a name that is too long.
            trajectory = load_file(path, wanted)
        elif wanted:
            raise HealError(f"--session chooses within a file, and {name!r} is none")
        elif events := _events_of_run(name, home):
            trajectory = load_run(events)
        else:
            trajectory = load_session(Store(home), name)
    except (TrajectoryError, StoreError, CollectError, ConfigurationError) as error:
        raise HealError(plain(str(error))) from None
    for note in trajectory.notes:
        _note(note)
    return trajectory


def _events_of_run(name: str, home: Path) -> Path | None:
    """As in `heal show`, a run may go by the random end of its id."""
    runs = [run for run in home.glob("runs/*") if name in (run.name, run.name.rpartition("-")[2])]
    return events if len(runs) == 1 and (events := runs[0] / "events.jsonl").exists() else None


def _note(text: str) -> None:
    from heal_observe.controls import plain

    click.echo(f"heal: {plain(text)}", err=True)


def _paint(is_terminal: bool, text: str, style: str) -> str:
    if not is_terminal or os.environ.get("NO_COLOR"):
        return text
    return click.style(text, bold=style == "bold", dim=style == "dim", fg=None if style in ("bold", "dim") else style)


COMMANDS = (analyze, compress)
