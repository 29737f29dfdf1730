"""The Docker sandbox. With no image named, it runs the host's own interpreter in an empty one."""

import contextlib
import hashlib
import io
import os
import stat
import sys
import tarfile
import time
import uuid
from collections.abc import Callable, Generator, Iterator, Mapping
from pathlib import Path
from typing import Any

import docker
from docker.errors import DockerException, ImageNotFound
from docker.types import LogConfig, Mount
from requests import RequestException

from heal_sandbox.attached import Attached
from heal_sandbox.isolation import HOSTS, SYSTEM_FILES, USER_ID, Cell, Limits, Process, SandboxError
from heal_sandbox.janitor import LABEL, janitor
from heal_sandbox.services import Service

NO_HEALTH_CHECK = {"test": ["NONE"]}
# What an entry point needs to prepare a data folder as root, and then become the server's user.
SETUP_CAPABILITIES = ["CHOWN", "DAC_OVERRIDE", "FOWNER", "SETGID", "SETUID", "NET_BIND_SERVICE"]


@contextlib.contextmanager
def engine_errors() -> Generator[None]:
    try:
        yield
    except (DockerException, RequestException) as error:
        raise SandboxError(f"Docker failed: {getattr(error, 'explanation', None) or error}") from error


class Docker:
    name = "docker"

    def __init__(self) -> None:
        with engine_errors():
            self.api: Any = docker.from_env(timeout=60).api

    @property
    def is_local(self) -> bool:
        return self.api.base_url == "http+docker://localhost"

    @property
    def can_borrow(self) -> bool:
        """Whether its containers can run this machine's programs."""
        return self.is_local and sys.platform == "linux"

    def inspect(self, image: str) -> dict[str, Any]:
        with engine_errors():
            try:
                return self.api.inspect_image(image)
            except ImageNotFound:
                raise SandboxError(f"Docker has no image {image}: get it first, with docker pull {image}") from None

    @contextlib.contextmanager
    def start(self, cell: Cell) -> Generator[Process]:
        label = uuid.uuid4().hex
        with janitor(label), contextlib.ExitStack() as stack:
            with engine_errors():
                container = self._create(cell, label)
                never_started = stack.enter_context(contextlib.ExitStack())
                never_started.callback(self.remove, container)
                process = stack.enter_context(contextlib.closing(_Container(self, container, label, cell.limits)))
                self.api.start(container)
                never_started.pop_all()  # from here on the engine removes it, however it ends
            try:
                yield process
            except SandboxError:  # then it cannot be relied on to end when its input closes
                self.remove(container)
                raise

    def remove(self, container: str) -> None:
        with contextlib.suppress(DockerException, RequestException):  # it is gone or going, or the engine is
            self.api.remove_container(container, force=True, v=True)

    def last_words(self, container: str) -> str:
        return self.api.logs(container, tail=20).decode(errors="replace").strip()[-1500:]

    def _create(self, cell: Cell, label: str) -> str:
        limits = cell.limits
        # Without Docker's network set-up a container starts sooner, but its /etc/hosts is empty.
        bare = not (cell.image or cell.has_neighbours)
        read_only = {**cell.read_only, "/etc/hosts": str(HOSTS)} if bare else cell.read_only
        scratch = f"rw,exec,nosuid,nodev,size={limits.disk},mode=755,uid={USER_ID},gid={USER_ID}"
        walls = self.api.create_host_config(
            auto_remove=True,
            network_mode="none",
            extra_hosts={"heal": "127.0.0.1"},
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
            mounts=[Mount(path, source, type="bind", read_only=True) for path, source in _readable(read_only)],
            log_config=LogConfig(type="none"),
        )
        return self.api.create_container(
            cell.image or self._empty_image(),
            entrypoint=list(cell.command),
            user=f"{USER_ID}:{USER_ID}",
            hostname="heal",
            working_dir="/",
            stdin_open=True,
            network_disabled=bare,
            healthcheck=NO_HEALTH_CHECK,
            use_config_proxy=False,
            labels={LABEL: label},
            host_config=walls,
        )["Id"]

    def _empty_image(self) -> str:
        """An image of a few files in /etc, made here, so that nothing is pulled."""
        tag = hashlib.sha256(repr(SYSTEM_FILES).encode()).hexdigest()[:12]
        try:
            self.api.inspect_image(f"heal-empty:{tag}")
        except ImageNotFound:
            archive = io.BytesIO()
            with tarfile.open(fileobj=archive, mode="w") as tar:
                for path, text in SYSTEM_FILES.items():
                    entry = tarfile.TarInfo(path.lstrip("/"))
                    entry.size = len(text)
                    tar.addfile(entry, io.BytesIO(text.encode()))
            self.api.import_image_from_data(archive.getvalue(), repository="heal-empty", tag=tag)
        return f"heal-empty:{tag}"


def _readable(mounts: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """Root's private folder, as mktemp makes it, is closed to the cell's user. What it holds is shown instead."""
    for path, source in mounts.items():
        folder = Path(source)
        if os.getuid() != USER_ID and folder.is_dir() and not folder.stat().st_mode & stat.S_IXOTH:
            inside = (entry for entry in folder.iterdir() if entry.resolve().is_relative_to(folder) and entry.exists())
            yield from ((f"{path}/{entry.name}", str(entry)) for entry in inside)
        else:
            yield path, source


class _Container(Attached):
    def __init__(self, engine: Docker, container: str, label: str, limits: Limits) -> None:
        super().__init__(engine.api, container)
        self._engine, self._container, self._label, self._limits = engine, container, label, limits

    @contextlib.contextmanager
    def beside(self, service: Service, listening: Callable[[], set[int]]) -> Generator[None]:
        exposed: dict[str, Any] = self._engine.inspect(service.image or "")["Config"].get("ExposedPorts") or {}
        ports = {service.port} if service.port else {int(port[:-4]) for port in exposed if port.endswith("/tcp")}
        if not ports:
            raise SandboxError(f"the image {service.name} exposes no port: say which to wait for, with port=N")
        if ports & listening():
            raise SandboxError(f"the service {service.name} wants a port that another service has")
        name = f"heal-service-{uuid.uuid4().hex[:12]}"
        try:
            with engine_errors():
                self._start_service(service, name)
                self._wait(service, name, lambda: bool(ports & listening()))
            yield
        finally:
            self._engine.remove(name)

    def _start_service(self, service: Service, name: str) -> None:
        api = self._engine.api
        walls = api.create_host_config(
            network_mode=f"container:{self._container}",
            cap_drop=["ALL"],
            cap_add=SETUP_CAPABILITIES,
            security_opt=["no-new-privileges"],
            mem_limit=self._limits.memory,
            pids_limit=self._limits.processes,
            log_config=LogConfig(type="json-file", config={"max-size": "1m"}),
        )
        api.create_container(
            service.image,
            list(service.command) or None,
            name=name,
            environment=service.variables,
            healthcheck=NO_HEALTH_CHECK,
            use_config_proxy=False,
            labels={LABEL: self._label},
            host_config=walls,
        )
        api.start(name)

    def _wait(self, service: Service, name: str, is_ready: Callable[[], bool]) -> None:
        deadline = time.monotonic() + service.wait
        while not is_ready():
            running = self._engine.api.inspect_container(name)["State"]["Running"]
            if not running or time.monotonic() > deadline:
                what = f"did not listen within {service.wait:g} s" if running else "ended before it listened"
                raise SandboxError(f"the service {service.name} {what}: {self._engine.last_words(name)}")
            time.sleep(0.03)
