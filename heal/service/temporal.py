"""The way to Temporal, and the server that `heal serve` runs where it is given none."""

import asyncio
import contextlib
import os
import shutil
import socket
import subprocess
import time
from collections.abc import AsyncGenerator
from pathlib import Path

from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest
from temporalio.client import Client
from temporalio.converter import DataConverter
from temporalio.service import RPCError

from heal.errors import HealError
from heal.loop.home import heal_home
from heal.loop.runs import write_private
from heal.service.configuration import TemporalSettings
from heal.service.sealing import KEY_BYTES, Seal
from heal_observe.locks import try_lock

STARTING_SECONDS = 30
# The server takes the shell's place, and is told to stop when heal's end of the pipe closes, also by kill -9.
_TETHER = 'exec 3<&0; (read _ <&3; kill $$) & exec "$@" </dev/null 3<&-'


def _state() -> Path:
    return heal_home() / "service" / "temporal"


async def connect(settings: TemporalSettings) -> Client:
    """With no address, to the server that `heal serve` runs from this home. It waits for one that is starting."""
    own = (_state() / "address").read_text() if (_state() / "address").exists() else None
    if not (address := settings.address or own):
        raise HealError("no Temporal server is known: set temporal.address, or start `heal serve` on this machine")
    seal = Seal((_state() / "key").read_bytes()) if address.replace("localhost:", "127.0.0.1:") == own else None
    key = settings.api_key_env.read() if settings.api_key_env else None
    namespace, deadline = settings.namespace, time.monotonic() + STARTING_SECONDS
    while True:
        try:
            client = await Client.connect(
                address,
                namespace=namespace,
                api_key=key,
                tls=settings.tls or None,
                data_converter=DataConverter(payload_codec=seal),
            )
            await client.workflow_service.describe_namespace(DescribeNamespaceRequest(namespace=namespace))
        except (RuntimeError, ValueError, RPCError) as error:
            if time.monotonic() > deadline:
                advice = "check that it runs, and the table [temporal]" if settings.address else "start `heal serve`"
                raise HealError(f"Temporal at {address} cannot be used ({str(error)[:300]}): {advice}") from None
            await asyncio.sleep(0.1)
        else:
            return client


@contextlib.asynccontextmanager
async def open_temporal(settings: TemporalSettings) -> AsyncGenerator[Client]:
    if settings.address:
        yield await connect(settings)
        return
    if not (program := shutil.which("temporal")):
        raise HealError(
            "the program `temporal` is not on PATH: install Temporal's command line (the package temporalio-cli "
            "for conda, temporal for Homebrew), or set temporal.address"
        )
    folder = _state()
    folder.mkdir(0o700, parents=True, exist_ok=True)
    with (folder / "serve.lock").open("ab") as claim, (folder / "server.log").open("ab") as log:
        if not try_lock(claim.fileno()):
            raise HealError(f"another `heal serve` is using {folder}: stop it, or set HEAL_HOME")
        deadline = time.monotonic() + STARTING_SECONDS
        while not try_lock(log.fileno()):  # A server shares it, and outlives a killed `heal serve` by a moment.
            if time.monotonic() > deadline:
                raise HealError(f"an earlier Temporal server is still using {folder}: stop it")
            await asyncio.sleep(0.1)
        if not (folder / "key").exists():
            write_private(folder / "key", os.urandom(KEY_BYTES))
        port = _port(folder / "address")
        command = ["/bin/sh", "-c", _TETHER, "sh", program, "server", "start-dev", "--headless", "--log-level=error"]
        command += ["--ip=127.0.0.1", f"--port={port}", f"--namespace={settings.namespace}"]
        command += [f"--db-filename={folder / 'state.db'}", "--sqlite-pragma=journal_mode=wal"]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=log, stderr=log, env={}, start_new_session=True):
            try:
                client = await connect(TemporalSettings(namespace=settings.namespace))
            except HealError:
                raise HealError(f"Temporal did not start: see {log.name}") from None
            yield client


def _port(address: Path) -> int:
    """The same as last time if that is free, so that other workers find the server again."""
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind(("127.0.0.1", int(address.read_text().partition(":")[2])))
        except (OSError, ValueError):
            probe.bind(("127.0.0.1", 0))
        port: int = probe.getsockname()[1]
    address.write_text(f"127.0.0.1:{port}")
    return port
