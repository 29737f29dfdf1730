"""The commands of `heal`. Each imports what it needs only when it runs, so that `heal --help` is instant."""

import json
import logging
from collections.abc import Sequence

import click

from heal import __version__
from heal.cli import (
    analyze,
    audit,
    blame,
    ci,
    collect,
    dashboard,
    doctor,
    export,
    history,
    memory,
    run,
    service,
    sql,
    stats,
    verify,
)
from heal.cli.options import Invocation, user_defaults
from heal.errors import HealError


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, prog_name="heal")
def heal() -> None:
    """Repair failing Python tests with a model, and prove the patch before handing it over."""


_MODULES = (run, verify, ci, history, memory, collect, sql, export, stats, dashboard, analyze, audit, service)
for command in (*(command for module in _MODULES for command in module.COMMANDS), blame.blame, doctor.doctor):
    heal.add_command(command)


def invoke(arguments: Sequence[str]) -> int:
    own, pytest_args = list(arguments), list[str]()
    if "--" in own:
        own, pytest_args = own[: own.index("--")], own[own.index("--") + 1 :]
    invocation = Invocation(tuple(pytest_args), json="--json" in own)
    try:
        defaults = dict.fromkeys(heal.commands, user_defaults(heal))
        return heal.main(own or ["--help"], "heal", standalone_mode=False, obj=invocation, default_map=defaults) or 0
    except click.ClickException as error:
        reason = error.format_message()
    except HealError as error:
        reason = str(error)
    except (click.Abort, KeyboardInterrupt):
        reason = "interrupted"
    except OSError as error:
        reason = f"{error.strerror or error}{f': {error.filename}' if error.filename else ''}"
    except Exception as error:  # exit code 1 would read as a verdict
        logging.getLogger("heal").exception("This is a bug in heal.")
        reason = f"heal itself failed: {type(error).__name__}"
    click.echo(f"heal: {reason}", err=True)
    if invocation.json:
        click.echo(json.dumps(run.EMPTY_ANSWER | {"status": "error", "reason": reason}))
    return 2
