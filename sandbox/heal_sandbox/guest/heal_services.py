"""Starts a command that tests need, and waits until it listens."""

from __future__ import annotations

import contextlib
import os
import time
from typing import Any, Callable

from heal_watch import processes

_LOG = "/heal/run/service.log"
_LISTENING = "0A"


def listening_ports() -> set[int]:
    """Read from the kernel's table: a trial connection would use up a mock server's scripted answer."""
    ports: set[int] = set()
    for table in ("tcp", "tcp6"):
        with contextlib.suppress(FileNotFoundError), open(f"/proc/net/{table}") as rows:
            ports |= {int(row[1].rpartition(":")[2], 16) for row in map(str.split, rows) if row[3] == _LISTENING}
    return ports


def start(service: dict[str, Any], folder: str, variables: dict[str, str], limit: Callable[[], None]) -> str | None:
    """Returns what went wrong, if anything. The service ends with the run's other strays."""
    import subprocess  # most sandboxes have no services, and start sooner without it

    ports, pids, deadline = listening_ports(), set(processes()), time.monotonic() + service["wait"]
    if service["port"] in ports:
        return f"wants port {service['port']}, which another service has"
    with open(_LOG, "wb") as log:
        try:
            child = subprocess.Popen(
                service["command"],
                cwd=folder,
                env=variables | service["variables"],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                preexec_fn=limit,
            )
        except OSError as error:
            return f"cannot be started: {error}"
    while not (service["port"] in listening_ports() if service["port"] else listening_ports() - ports):
        # A daemon's first process ends at once, and leaves another.
        if child.poll() is not None and (child.returncode or set(processes()) <= pids):
            return f"ended with exit code {child.returncode} before it listened{_last_words()}"
        if time.monotonic() > deadline:
            return f"did not listen on {service['port'] or 'any port'} within {service['wait']:g} s{_last_words()}"
        time.sleep(0.005)
    return None


def _last_words() -> str:
    with open(_LOG, "rb") as log:
        log.seek(max(os.path.getsize(_LOG) - 1000, 0))
        said = log.read(1000).decode(errors="replace").strip()
    return said and f": {said}"
