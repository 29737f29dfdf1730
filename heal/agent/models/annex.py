"""A second process, in which litellm loads and runs.

Its import holds the interpreter's lock for seconds. Here that happens on another core, beside heal's own start.
"""

import gc
import importlib
import os
import pickle
import socket
import subprocess
import sys
import traceback
from collections.abc import Callable
from functools import partial
from typing import TypeVar

from heal.agent.models.background import in_background
from heal.agent.models.chat import ModelUnavailable
from heal.agent.models.library import defer_validators

_Result = TypeVar("_Result")
_BOOT = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve()"
# A third of litellm's import. The rest waits for a failure, since a green suite has no use for it.
_DEPENDENCIES = ("openai", "aiohttp", "httpx", "httpcore", "h2.connection", "pydantic_settings", "tiktoken", "filelock")

_annex: tuple[socket.socket, subprocess.Popen[bytes]] | None = None


def open_annex() -> None:
    """It ends when this process does, however that ends."""
    global _annex
    door, theirs = socket.socketpair()
    with theirs:
        command = [sys.executable, "-P", "-c", _BOOT, *sys.path]
        process = subprocess.Popen(command, stdin=theirs.fileno(), stdout=subprocess.DEVNULL, start_new_session=True)
    _annex = door, process


def in_annex(work: Callable[[], _Result]) -> _Result:
    """`work` and its result are pickled. With no annex open, it is done here."""
    if _annex is None:
        return work()
    ours, theirs = socket.socketpair()
    try:
        with ours, ours.makefile("rb") as answer:
            with theirs:
                socket.send_fds(_annex[0], [b"!"], [theirs.fileno()])
            ours.sendall(pickle.dumps(work))
            result = pickle.load(answer)
    except (EOFError, OSError):
        raise ModelUnavailable("the process that calls the model has ended.") from None
    if isinstance(result, Exception):
        raise result
    return result


def serve() -> None:
    gc.set_threshold(1_000_000)
    defer_validators()
    in_background(lambda: list(map(importlib.import_module, _DEPENDENCIES)))
    door = socket.socket(fileno=sys.stdin.fileno())
    try:
        while callers := socket.recv_fds(door, 1, 1)[1]:
            in_background(partial(_answer, socket.socket(fileno=callers[0])))
    finally:
        os._exit(0)


def _answer(caller: socket.socket) -> None:
    with caller, caller.makefile("rb") as question:
        try:
            result = pickle.load(question)()
        except Exception as error:
            # To read one of litellm's own errors, the caller would have to import it.
            is_known = type(error).__module__.partition(".")[0] in ("heal", "builtins")
            result = error if is_known else RuntimeError(traceback.format_exc())
        caller.sendall(pickle.dumps(result))
