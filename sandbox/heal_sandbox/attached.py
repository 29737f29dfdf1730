"""A container's attached stream, which carries stdout and stderr in frames."""

import contextlib
import select
import socket
import struct
from collections.abc import Sequence
from typing import Any

from heal_sandbox.isolation import SEND_SECONDS, SandboxError

_STDOUT = 1


class Attached:
    def __init__(self, api: Any, container: str, channels: Sequence[str] = ("stdin", "stdout", "stderr")) -> None:
        self._stream = api.attach_socket(container, dict.fromkeys([*channels, "stream"], 1))
        self._socket: socket.socket = getattr(self._stream, "_sock", self._stream)
        self._socket.settimeout(SEND_SECONDS)
        self._complaint = b""

    def send(self, data: bytes) -> None:
        try:
            with contextlib.suppress(ConnectionError):  # the next receive says why
                self._socket.sendall(data)
        except OSError:
            raise SandboxError("the sandbox stopped listening") from None

    def receive(self, timeout: float) -> bytes:
        while True:
            channel, size = struct.unpack(">BxxxL", self._read(8, timeout))
            data = self._read(size, timeout)
            if channel == _STDOUT:
                return data
            self._complaint = (self._complaint + data)[-400:]

    def _read(self, size: int, timeout: float) -> bytes:
        data = b""
        while len(data) < size:
            buffered = getattr(self._socket, "pending", int)()  # TLS, to a remote engine
            if not buffered and not select.select([self._socket], [], [], timeout)[0]:
                raise SandboxError("the sandbox stopped answering")
            try:
                chunk = self._socket.recv(size - len(data))
            except OSError:
                chunk = b""
            if not chunk:
                complaint = self._complaint.decode(errors="replace").strip()
                raise SandboxError(f"the container ended: {complaint or 'it was killed'}")
            data += chunk
        return data

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
        self._stream.close()
