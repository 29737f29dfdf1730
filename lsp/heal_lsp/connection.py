"""Blocking JSON-RPC calls to a server process, through pygls, each with a deadline."""

import io
import logging
import subprocess
import threading
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import suppress
from queue import SimpleQueue
from typing import Any, cast

from cattrs import Converter
from lsprotocol import types
from pygls import io_
from pygls.client import JsonRPCClient
from pygls.exceptions import JsonRpcException
from pygls.protocol.json_rpc import MsgId

from heal_lsp.errors import LspError, ServerDied

# What pyright sends unasked. Requests among them must be answered, and pygls would log the rest.
_ACKNOWLEDGED = (
    types.CLIENT_REGISTER_CAPABILITY,
    types.CLIENT_UNREGISTER_CAPABILITY,
    types.WORKSPACE_DIAGNOSTIC_REFRESH,
    types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS,
    types.WINDOW_LOG_MESSAGE,
    types.WINDOW_SHOW_MESSAGE,
    types.WINDOW_SHOW_MESSAGE_REQUEST,
    "pyright/beginProgress",
    "pyright/reportProgress",
    "pyright/endProgress",
)

# A death is reported as an LspError, not by pygls on the terminal.
logging.getLogger("pygls").addHandler(logging.NullHandler())


class Connection:
    """Its two threads end with the process. Writes are queued, so a full pipe blocks no caller."""

    def __init__(self, process: subprocess.Popen[bytes], timeout: float) -> None:
        self._process = process
        self._timeout = timeout
        self._outbox: SimpleQueue[bytes] = SimpleQueue()
        self._ended: Future[None] = Future()
        client = JsonRPCClient(converter_factory=_plain_converter)
        for method in _ACKNOWLEDGED:
            client.feature(method)(_acknowledger())
        self._protocol = client.protocol
        self._protocol.set_writer(self)
        for work in (self._receive, self._send):
            threading.Thread(target=work, name="pyright", daemon=True).start()

    def notify(self, method: str, params: object) -> None:
        self._protocol.notify(method, params)

    def request(self, method: str, params: object) -> Any:
        reply = self._protocol.send_request(method, params)
        wait([reply, self._ended], self._timeout, FIRST_COMPLETED)
        if reply.done():
            try:
                return reply.result()
            except JsonRpcException as error:
                raise LspError(f"pyright failed on {method}: {error}") from error
        if self._ended.done():
            raise ServerDied(f"pyright ended before it answered {method}.")
        raise LspError(f"pyright did not answer {method} within {self._timeout:g} s.")

    def write(self, data: bytes) -> None:
        self._outbox.put(data)

    def close(self) -> None:
        self._outbox.put(b"")

    def _receive(self) -> None:
        with suppress(OSError, ValueError):  # The pipe was closed under the reader.
            reader = io.BufferedReader(cast("io.RawIOBase", self._process.stdout))
            io_.run(threading.Event(), cast("io_.Reader", reader), self._protocol)
        self._ended.set_result(None)
        self.close()

    def _send(self) -> None:
        pipe = cast("io.RawIOBase", self._process.stdin)
        with suppress(OSError, ValueError):
            while data := self._outbox.get():
                while data:
                    data = data[pipe.write(data) :]


def _acknowledger() -> Callable[[object], None]:
    """A new function each time, since pygls marks a handler with its method."""
    return lambda _params: None


def _plain_converter() -> Converter:
    """Leaves payloads as JSON: generating converters for lsprotocol's classes takes longer than a check."""
    converter = Converter()
    converter.register_structure_hook_func(lambda kind: kind in (MsgId, MsgId | None), lambda value, _: value)
    return converter
