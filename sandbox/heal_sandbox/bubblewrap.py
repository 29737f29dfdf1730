"""The sandbox for Linux machines without a Docker engine."""

import contextlib
import os
import select
import signal
import socket
import subprocess
from collections.abc import Callable, Generator
from dataclasses import dataclass

from heal_sandbox.isolation import SEND_SECONDS, SYSTEM_FILES, USER_ID, Cell, Process, SandboxError
from heal_sandbox.services import Service


class Bubblewrap:
    name = "bubblewrap"

    @contextlib.contextmanager
    def start(self, cell: Cell) -> Generator[Process]:
        ours, theirs = socket.socketpair()
        ours.settimeout(SEND_SECONDS)
        with theirs, contextlib.ExitStack() as stack:
            files = {path: stack.enter_context(_in_memory(text)) for path, text in SYSTEM_FILES.items()}
            # No --die-with-parent: it follows the starting thread. The cell ends when its input closes.
            child = subprocess.Popen(
                ["bwrap", *_options(cell, files), "--", *cell.command],
                stdin=theirs.fileno(),
                stdout=theirs.fileno(),
                stderr=subprocess.PIPE,
                pass_fds=list(files.values()),
                env={"PATH": os.environ.get("PATH", os.defpath)},
                start_new_session=True,  # so it has no terminal to type into
            )
        with child, ours:
            try:
                yield _Pipes(ours, child)
            finally:
                ours.shutdown(socket.SHUT_RDWR)
                try:
                    child.wait(10)
                except subprocess.TimeoutExpired:  # an interpreter that is none, and ignores its input
                    os.killpg(child.pid, signal.SIGKILL)


@contextlib.contextmanager
def _in_memory(text: str) -> Generator[int]:
    with os.fdopen(os.memfd_create("file"), "w") as file:
        file.write(text)
        file.seek(0)
        yield file.fileno()


def _options(cell: Cell, files: dict[str, int]) -> list[str]:
    options = ["--unshare-all", "--unshare-user", "--as-pid-1", "--clearenv", "--cap-drop", "ALL"]
    options += ["--uid", str(USER_ID), "--gid", str(USER_ID), "--hostname", "heal", "--dev", "/dev", "--proc", "/proc"]
    # Started by root, the cell's user is root to the kernel, and could write the host's settings under /proc/sys.
    options += ["--ro-bind", "/proc/sys", "/proc/sys", "--ro-bind-try", *["/proc/sysrq-trigger"] * 2]
    mounts = {path: ["--ro-bind", source, path] for path, source in cell.read_only.items()}
    mounts |= {path: ["--size", str(cell.limits.disk), "--tmpfs", path] for path in (*cell.scratch, "/dev/shm")}
    mounts |= {path: ["--perms", "0644", "--ro-bind-data", str(number), path] for path, number in files.items()}
    for path in sorted(mounts):
        options += mounts[path]
    return [*options, "--remount-ro", "/dev", "--remount-ro", "/", "--chdir", "/"]


@dataclass(frozen=True)
class _Pipes:
    connection: socket.socket
    child: subprocess.Popen[bytes]

    def send(self, data: bytes) -> None:
        try:
            with contextlib.suppress(ConnectionError):  # the next receive says why
                self.connection.sendall(data)
        except OSError:
            raise SandboxError("the sandbox stopped listening") from None

    def beside(self, service: Service, listening: Callable[[], set[int]]) -> contextlib.AbstractContextManager[None]:
        raise SandboxError(f"bubblewrap cannot run the image {service.image}")

    def receive(self, timeout: float) -> bytes:
        if not select.select([self.connection], [], [], timeout)[0]:
            raise SandboxError("the sandbox stopped answering")
        with contextlib.suppress(ConnectionError):
            if data := self.connection.recv(1 << 18):
                return data
        complaint = self.child.communicate(timeout=10)[1].decode(errors="replace")
        raise SandboxError(f"the bubblewrap sandbox ended: {complaint.strip()[-400:] or 'it was killed'}")
