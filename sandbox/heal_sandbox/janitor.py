"""Removes heal's containers if heal is killed before it can. Run as a script, it does so at once."""

import contextlib
import subprocess
import sys
import time
from collections.abc import Generator
from typing import Any

LABEL = "heal.cell"


@contextlib.contextmanager
def janitor(cell: str) -> Generator[None]:
    """Watch over whatever carries the label `heal.cell=<cell>`, until the context ends in good order."""
    quiet = subprocess.DEVNULL
    # The shell waits for its input to close, so that Python starts only if it is needed.
    command = ["/bin/sh", "-c", 'read _; exec "$@"', "janitor", sys.executable, "-P", __file__, cell]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, start_new_session=True) as child:
        try:
            yield
        finally:
            child.kill()


def _sweep(cell: str) -> None:
    import docker
    from docker.errors import APIError

    api: Any = docker.from_env().api
    for _ in range(3):  # the engine may still be creating what heal last asked for
        for container in api.containers(all=True, filters={"label": f"{LABEL}={cell}"}):
            with contextlib.suppress(APIError):
                api.remove_container(container["Id"], force=True, v=True)
        time.sleep(0.5)


if __name__ == "__main__":
    _sweep(sys.argv[1])
