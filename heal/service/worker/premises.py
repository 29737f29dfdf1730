"""A worker's folder, with a home in it for each tenant, and the variables that a tenant's process gets."""

import contextlib
import itertools
import os
import re
from collections.abc import Generator
from dataclasses import dataclass
from pathlib import Path

from heal.loop.home import heal_home
from heal_observe.locks import try_lock

_OF_THE_MACHINE = re.compile(
    r"PATH|LANG|LC_\w+|TZ|TMPDIR|DOCKER_(HOST|TLS_VERIFY|CERT_PATH)|SSL_CERT_(FILE|DIR)|REQUESTS_CA_BUNDLE"
    r"|GIT_SSL_\w+|PIP_\w+|(?i:(https?|no)_proxy)"
)


def machine_variables() -> dict[str, str]:
    """How to reach Docker, the network and the package index. Every tenant's process gets these, and no others."""
    return {name: value for name, value in os.environ.items() if _OF_THE_MACHINE.fullmatch(name)}


@dataclass(frozen=True)
class Premises:
    folder: Path

    def home(self, tenant: str) -> Path:
        return self.folder / "tenants" / tenant

    def variables(self, tenant: str) -> dict[str, str]:
        home = self.home(tenant)
        return machine_variables() | {"HOME": str(home), "HEAL_HOME": str(home), "XDG_CACHE_HOME": str(home / "cache")}

    def workspace(self, tenant: str, thread: str) -> Path:
        """It lasts only as long as the thread's process."""
        return self.home(tenant) / "threads" / thread

    def workspaces(self) -> list[Path]:
        return list(self.folder.glob("tenants/*/threads/*"))


@contextlib.contextmanager
def open_premises() -> Generator[Premises]:
    """The first folder that no other worker on this machine is using, so that a restart finds its memory again."""
    workers = heal_home() / "service" / "workers"
    workers.mkdir(0o700, parents=True, exist_ok=True)
    for number in itertools.count(1):
        with (workers / f"{number}.claim").open("w") as claim:
            if try_lock(claim.fileno()):
                yield Premises(workers / str(number))
                return
