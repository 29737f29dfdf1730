"""The seam between heal and a kind of sandbox: start one process in a cell, and talk to it over its pipes."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from heal_sandbox.services import Service

GIB = 1 << 30
SEND_SECONDS = 300
HOME = "/heal/home"
HOSTS = Path(__file__).with_name("guest") / "hosts"
# Files that only their owner can read must stay readable, so an ordinary user keeps their id.
USER_ID = os.getuid() or 1000
SYSTEM_FILES = {
    "/etc/passwd": f"root:x:0:0::/root:/bin/sh\nheal:x:{USER_ID}:{USER_ID}::{HOME}:/bin/sh\n",
    "/etc/group": f"root:x:0:\nheal:x:{USER_ID}:\n",
    "/etc/hosts": HOSTS.read_text(),
    "/etc/nsswitch.conf": "passwd: files\ngroup: files\nhosts: files dns\n",
}


class SandboxError(Exception):
    """The sandbox could not start, or died."""


@dataclass(frozen=True)
class Limits:
    memory: int = 4 * GIB
    disk: int = 2 * GIB
    """For each writable folder."""
    processes: int = 1024
    """Threads count, and a run is stopped at half as many processes."""
    output: int = 64 << 20
    lifetime: int = 6 * 3600
    """Seconds after which the sandbox ends itself, whatever became of heal."""


@dataclass(frozen=True)
class Cell:
    """All that a sandboxed process can see. It has no network, no capabilities and a read-only root."""

    command: Sequence[str]
    read_only: Mapping[str, str]
    """For each path inside, the host's path."""
    scratch: Sequence[str]
    """Writable folders that start empty, besides /dev/shm."""
    limits: Limits = field(default_factory=Limits)
    image: str | None = None
    """The root folder. None for an empty one."""
    has_neighbours: bool = False
    """Containers will join its network."""


class Process(Protocol):
    def send(self, data: bytes) -> None: ...

    def receive(self, timeout: float) -> bytes:
        """The next bytes of its output. Raises SandboxError if it ended, or said nothing in time."""
        ...

    def beside(self, service: Service, listening: Callable[[], set[int]]) -> AbstractContextManager[None]:
        """Run a service's image on the cell's network, and wait until `listening` shows its port."""
        ...


class Sandbox(Protocol):
    name: str

    def start(self, cell: Cell) -> AbstractContextManager[Process]:
        """Start the command as process 1. Leaving the context ends the cell."""
        ...
