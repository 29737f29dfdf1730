"""`heal export`, and the start of the sinks after a run or a collect."""

import dataclasses
import json

import click

from heal.cli.options import AMOUNT, Invocation, json_option, option
from heal.errors import HealError
from heal_observe.configuration import Configuration, ConfigurationError


@click.command()
@option("--final", "Also send the turns that have not ended, as a CI job's last step should.", is_flag=True)
@option("--wait", "How long the sinks may take.", type=AMOUNT, default=120, show_default=True, metavar="SECONDS")
@json_option
@click.pass_obj
def export(invocation: Invocation, final: bool, wait: float) -> int:
    """Send the sinks what they still lack, and wait for them. Exits with 1 if one of them failed."""
    from heal.loop.home import heal_home
    from heal_observe.controls import printable
    from heal_observe.sinks import delivery
    from heal_observe.store import StoreError

    try:
        sinks = delivery.export(heal_home(), Configuration.load(), wait, final)
    except (ConfigurationError, StoreError) as error:
        raise HealError(str(error)) from None
    if invocation.json:
        shown = ("name", "events", "pending", "error")
        click.echo(json.dumps({"sinks": [{key: dataclasses.asdict(sink)[key] for key in shown} for sink in sinks]}))
    elif not sinks:
        click.echo("No sink is configured. Set OTEL_EXPORTER_OTLP_ENDPOINT, HEAL_HTTP_URL or HEAL_JSONL_DIR.")
    else:
        for sink in sinks:
            state = sink.error or ("their turns have not ended: --final sends them" if sink.pending else "up to date")
            waiting = f", {sink.pending:,} waiting" if sink.pending else ""
            click.echo(printable(f"{sink.name}: {sink.events:,} sent in all{waiting}; {state}"))
    return int(any(sink.error for sink in sinks))


def start_sinks() -> None:
    """Returns at once. Telemetry never changes a command's result, so a fault is only mentioned."""
    from heal.loop.home import heal_home
    from heal_observe.sinks.background import export_in_background

    try:
        export_in_background(heal_home())
    except (ConfigurationError, OSError) as error:
        click.echo(f"heal: nothing was exported, and `heal export` will catch up: {error}", err=True)


COMMANDS = (export,)
