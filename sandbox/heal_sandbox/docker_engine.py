"""The Docker sandbox. With no image named, it runs the host's own interpreter in an empty one."""

import contextlib
import hashlib
import io
import os
import select
import socket
import struct
import tarfile
import uuid
from collections.abc import Generator
from typing import Any

import docker
from docker.errors import DockerException, ImageNotFound
from docker.types import LogConfig, Mount
from requests import RequestException

from heal_sandbox.isolation import SYSTEM_FILES, USER_ID, Cell, Process, SandboxError
from heal_sandbox.janitor import LABEL, janitor

_STDOUT = 1


@contextlib.contextmanager
def engine_errors() -> Generator[None]:
    try:
        yield
    except (DockerException, RequestException) as error:
        raise SandboxError(f"Docker failed: {getattr(error, 'explanation', None) or error}") from error


class Docker:
    name = "docker"

    def __init__(self, image: str | None = None) -> None:
        with engine_errors():
            self._api: Any = docker.from_env(timeout=30).api
        self._image = image

    @contextlib.contextmanager
    def start(self, cell: Cell) -> Generator[Process]:
        label = uuid.uuid4().hex
        with janitor(label), contextlib.ExitStack() as stack:
            with engine_errors():
                container = self._create(cell, label)
                never_started = stack.enter_context(contextlib.ExitStack())
                never_started.callback(self._api.remove_container, container, force=True)
                stream = self._api.attach_socket(container, {"stdin": 1, "stdout": 1, "stderr": 1, "stream": 1})
                pipes = stack.enter_context(contextlib.closing(_Pipes(stream)))
                never_started.pop_all()  # from here on the engine removes it, however it ends
                self._api.start(container)
            yield pipes

    def _create(self, cell: Cell, label: str) -> str:
        limits = cell.limits
        scratch = f"rw,exec,nosuid,nodev,size={limits.disk},mode=755,uid={USER_ID},gid={USER_ID}"
        walls = self._api.create_host_config(
            auto_remove=True,
            network_mode="none",
            read_only=True,
            cap_drop=["ALL"],
            security_opt=["no-new-privileges"],
            # Scratch files count as memory. The supervisor stops a run before this limit does.
            mem_limit=limits.memory + limits.disk,
            memswap_limit=limits.memory + limits.disk,
            pids_limit=limits.processes,
            cpu_period=100_000,
            cpu_quota=100_000 * min(os.cpu_count() or 1, 8),
            shm_size=limits.disk,
            tmpfs=dict.fromkeys(cell.scratch, scratch),
            mounts=[Mount(path, source, type="bind", read_only=True) for path, source in cell.read_only.items()],
            log_config=LogConfig(type="none"),
        )
        return self._api.create_container(
            self._image or self._empty_image(),
            entrypoint=list(cell.command),
            user=f"{USER_ID}:{USER_ID}",
            hostname="heal",
            working_dir="/",
            stdin_open=True,
            network_disabled=self._image is None,  # starts faster, but leaves /etc/hosts to the image
            use_config_proxy=False,
            labels={LABEL: label},
            host_config=walls,
        )["Id"]

    def _empty_image(self) -> str:
        """An image of a few files in /etc, made here, so that nothing is pulled."""
        tag = hashlib.sha256(repr(SYSTEM_FILES).encode()).hexdigest()[:12]
        try:
            self._api.inspect_image(f"heal-empty:{tag}")
        except ImageNotFound:
            archive = io.BytesIO()
            with tarfile.open(fileobj=archive, mode="w") as tar:
                for path, text in SYSTEM_FILES.items():
                    entry = tarfile.TarInfo(path.lstrip("/"))
                    entry.size = len(text)
                    tar.addfile(entry, io.BytesIO(text.encode()))
            self._api.import_image_from_data(archive.getvalue(), repository="heal-empty", tag=tag)
        return f"heal-empty:{tag}"


class _Pipes:
    """A container's attached stream, which carries stdout and stderr in frames."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream
        self._socket: socket.socket = getattr(stream, "_sock", stream)
        self._socket.settimeout(None)
        self._complaint = b""

    def send(self, data: bytes) -> None:
        with contextlib.suppress(ConnectionError):  # the next receive says why
            self._socket.sendall(data)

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
            except ConnectionError:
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
