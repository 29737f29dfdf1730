"""The real `heal dashboard`, on a free port."""

import contextlib
import os
import select
import subprocess
import sys


@contextlib.contextmanager
def running_dashboard(home, *arguments, **variables):
    """Yields its address, without the last slash."""
    command = [sys.executable, "-P", "-m", "heal", "dashboard", "--port", "0", *arguments]
    own = {"PATH": os.environ["PATH"], "HEAL_HOME": str(home), "XDG_CONFIG_HOME": str(home / "config")}
    with subprocess.Popen(command, env=own | variables, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert select.select([server.stdout], [], [], 60)[0], "the dashboard did not start"
            yield server.stdout.readline().split()[-1].removesuffix("/")
        finally:
            server.terminate()
            server.wait(30)
