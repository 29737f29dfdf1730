"""The `heal` process, from its start to its exit."""

import gc
import os
import signal
import sys
from typing import NoReturn


def main() -> NoReturn:
    # heal's objects live until it exits, so looking for garbage among them is mostly wasted.
    gc.set_threshold(200_000, 50, 50)
    # While a thread is importing, each answer from the sandbox would otherwise wait 5 ms for its turn.
    sys.setswitchinterval(0.0005)
    if sys.argv[1:2] in (["run"], ["resume"], ["ci"]):
        from heal.agent.models.annex import open_annex

        open_annex()
        gc.set_threshold(1_000_000)  # Syntax trees are many objects, and a first look would stall an iteration.
    from heal.cli.commands import invoke

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    code = invoke(sys.argv[1:])
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            code = code or 2
    # All is closed by now. Unloading the libraries, or waiting for an import to end, would only add time.
    os._exit(code)
