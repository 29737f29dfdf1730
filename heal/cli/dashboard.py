"""`heal dashboard`: serves the statistics to a browser, and takes events from CI jobs."""

import gc

import click

from heal.cli.options import option
from heal.errors import HealError


@click.command()
@option("--host", "The address to listen on.", default="127.0.0.1", show_default=True, metavar="ADDRESS")
@option("--port", "0 takes a free one.", type=click.IntRange(0, 65535), default=8377, show_default=True, metavar="N")
@option("--token", "What every request must show. Needed off loopback; best given as HEAL_TOKEN.", metavar="SECRET")
def dashboard(host: str, port: int, token: str | None) -> None:
    """Serve charts, the review queue, replays, waste, risks and /metrics, until Ctrl-C."""
    from heal.loop.home import heal_home
    from heal.report.local import local_report
    from heal_observe.configuration import ConfigurationError
    from heal_observe.dashboard.guard import Unsafe
    from heal_observe.dashboard.server import application, serve
    from heal_observe.store import Store, StoreError

    gc.set_threshold(700, 10, 10)  # Python's own: unlike the other commands, this one lives for weeks.
    try:
        app = application(Store(heal_home()), local_report, host, token)
        serve(app, host, port, lambda address: click.echo(f"The dashboard is at {address}"))
    except (Unsafe, StoreError, ConfigurationError) as error:
        raise HealError(str(error)) from None


COMMANDS = (dashboard,)
