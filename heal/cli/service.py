"""The team service's commands: serve and worker, and submit from its own file."""

import re
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

import click

from heal.cli.options import option, together
from heal.cli.submit import submit
from heal.errors import HealError

if TYPE_CHECKING:
    from heal.service.configuration import Configuration

_shared_options = together(
    option(
        "--service-file",
        "Tenants, channels and limits.  [default: service.toml beside heal's configuration]",
        type=click.Path(dir_okay=False, path_type=Path),
        metavar="FILE",
    ),
    option("--temporal", "Temporal's address, in place of the file's.", metavar="HOST:PORT"),
    option("--worker-port", "For the worker's health and metrics.", type=click.IntRange(0, 65535), metavar="N"),
)


@click.command()
@_shared_options
@option("--gateway-host", "Where the gateway listens, in place of the file's host.", metavar="HOST")
@option("--no-worker", "Leave all turns to `heal worker`.", is_flag=True)
def serve(
    service_file: Path | None, temporal: str | None, worker_port: int | None, gateway_host: str | None, no_worker: bool
) -> None:
    """Take the team's mentions, and answer with draft pull requests.

    It runs the gateway and one worker. With no address for Temporal it runs that too.
    """
    _serving().serve(_configuration(service_file, temporal, worker_port, gateway_host), with_worker=not no_worker)


@click.command()
@_shared_options
def worker(service_file: Path | None, temporal: str | None, worker_port: int | None) -> None:
    """Do the team service's turns on this machine."""
    _serving().work(_configuration(service_file, temporal, worker_port))


def _serving() -> ModuleType:
    try:
        from heal.service import serving
    except ModuleNotFoundError as error:
        raise HealError(f"the team service needs {error.name}: pip install 'heal[service]'") from None
    return serving


def _configuration(
    path: Path | None, address: str | None, port: int | None, host: str | None = None
) -> "Configuration":
    from heal.service.configuration import HOST_AND_PORT, load_configuration

    if address and not re.fullmatch(HOST_AND_PORT, address):
        raise HealError("--temporal must be HOST:PORT, with no http:// before it")
    found = load_configuration(path)
    temporal = found.temporal.model_copy(update={"address": address or found.temporal.address})
    settings = found.worker.model_copy(update={"port": found.worker.port if port is None else port})
    gateway = found.gateway.model_copy(update={"host": host or found.gateway.host})
    return found.model_copy(update={"gateway": gateway, "temporal": temporal, "worker": settings})


COMMANDS = (serve, worker, submit)
