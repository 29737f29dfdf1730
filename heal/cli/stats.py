"""`heal stats`: the dashboard's figures, in the terminal."""

import click

from heal.cli.options import Invocation, json_option, option
from heal.errors import HealError


@click.command()
@option("--last", "Count only the last so many days.", type=click.IntRange(min=1), metavar="DAYS")
@json_option
@click.pass_obj
def stats(invocation: Invocation, last: int | None) -> None:
    """Show how often heal succeeds, what it costs, where it fails, and how other agents compare."""
    from heal.loop.home import heal_home
    from heal_observe.stats.summary import summarise
    from heal_observe.stats.terminal import tables
    from heal_observe.store import Store, StoreError

    try:
        summary = summarise(Store(heal_home()), last)
    except StoreError as error:
        raise HealError(str(error)) from None
    if invocation.json:
        click.echo(summary.as_json())
        return
    shown = ["\n".join([click.style(heading, bold=True), *rows]) for heading, *rows in tables(summary)]
    nothing = "No events in this period." if last else "No events yet. `heal run` and `heal collect` make them."
    click.echo("\n\n".join(shown) or nothing)


COMMANDS = (stats,)
