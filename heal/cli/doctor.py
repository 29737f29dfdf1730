"""`heal doctor`: tries each part that a run needs, and says how to mend what fails."""

from typing import Any

import click

from heal.cli.options import model_options, project_options
from heal.loop.settings import Settings


@click.command()
@project_options
@model_options
def doctor(**options: Any) -> int:
    """Check the sandbox, interpreter, pyright and model. A hosted model is asked for a few tokens."""
    from heal.loop.checkup import check_up
    from heal_observe.controls import printable

    well = True
    for check in check_up(Settings(**options)):
        mark = click.style("ok  ", fg="green") if check.well else click.style("FAIL", fg="red")
        click.echo(f"{mark} {check.part:<12} {printable(check.detail)}")
        well &= check.well
    return 0 if well else 2
