"""The life of a thread's process: it takes on its tenant's variables, does jobs, and ends with its worker."""

import contextlib
import logging
import multiprocessing
import os
import signal
import threading
from collections.abc import Generator
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from heal.ci.forge import Busy
from heal.errors import HealError
from heal.service.turn.protocol import Failed


def main(line: "Connection[Any, Any]", workspace: Path, variables: dict[str, str]) -> None:
    from heal.service.turn.session import ThreadSession  # The fork server has it, and the worker need not.

    os.environ.clear()
    os.environ.update(variables)
    os.chdir(workspace)
    # Ctrl-C is for the worker, which knows what to finish first. In a session of its own, Linux would ignore the nice.
    os.setpgid(0, 0)
    threading.Thread(target=_end_with_the_worker, daemon=True).start()

    def ask(question: object) -> Any:
        try:
            line.send(question)
            return line.recv()
        except (EOFError, OSError):
            raise KeyboardInterrupt from None

    with contextlib.suppress(KeyboardInterrupt, EOFError, OSError), ThreadSession(workspace, ask) as session:
        while True:
            job = line.recv()
            try:
                with _interruptible():
                    outcome = session.take_turn(job)
            except HealError as error:
                outcome = Failed(str(error), may_pass=isinstance(error, Busy))
            except Exception as error:
                logging.getLogger("heal.service").exception("This is a bug in heal.")
                outcome = Failed(f"heal itself failed: {type(error).__name__}", may_pass=True)
            line.send(outcome)


@contextlib.contextmanager
def _interruptible() -> Generator[None]:
    """Only a turn is, and not the clearing up after it."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, lambda _number, _frame: None)


def _end_with_the_worker() -> None:
    """At once, since its turn is about to be another's. The sandbox's janitor removes the containers."""
    if worker := multiprocessing.parent_process():
        worker.join()
        os.killpg(0, signal.SIGKILL)
