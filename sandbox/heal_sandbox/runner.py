"""One warm sandbox that runs pytest on a copy of the project, again and again."""

import contextlib
import importlib.util
import json
import re
import stat
import time
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Protocol, Self

from heal_sandbox.environment import Environment
from heal_sandbox.facade import facade
from heal_sandbox.isolation import HOME, Cell, Limits, Sandbox, SandboxError
from heal_sandbox.results import Result, TestRun
from heal_sandbox.services import Service
from heal_sandbox.stream import STARTUP, RunReader

SCRATCH = ("/heal", "/tmp", "/var/tmp")
_GUEST = Path(__file__).with_name("guest")
_SUPERVISOR = ("heal_inotify", "heal_scratch", "heal_watch", "heal_services", "heal_supervisor")
_BOOT = """
import json, sys
for name, source in json.loads(sys.stdin.buffer.readline()).items():
    module = sys.modules[name] = type(sys)(name)
    exec(compile(source, name, "exec"), vars(module))
module.main()
"""
_MOST_CRASHES = 5
_WORTH_COMPILING = range(8_000, 1_000_000)
_LONGEST_LINE, _MOST_BYTES = 64 << 20, 512 << 20


class Entry(Protocol):
    """A file, link or folder. Equal entries have equal content."""

    @property
    def mode(self) -> int: ...

    @property
    def modified(self) -> float: ...

    def read(self) -> bytes: ...


@dataclass(frozen=True)
class Blob:
    content: bytes
    mode: int = stat.S_IFREG | 0o644
    modified: float = 1e9

    def read(self) -> bytes:
        return self.content


FOLDER = Blob(b"", stat.S_IFDIR | 0o755)


@dataclass(frozen=True)
class Project:
    """What stays the same from run to run."""

    root: str
    files: Mapping[str, Entry]
    """By path from the root, each folder before what it holds."""
    linked: Mapping[str, str]
    """Paths from the root that are too large to copy, and their host paths. Their bulk is shown read-only."""
    environment: Environment
    folder: str
    """Where pytest is called."""
    arguments: Sequence[str] = ()
    services: Sequence[Service] = ()
    installation: Mapping[str, Entry] = field(default_factory=dict[str, Entry])
    """By absolute path under /heal, what installing the project would have made."""


@dataclass(frozen=True)
class Job:
    select: Sequence[str] | None = None
    """Ids of tests, classes, files or folders; None for the whole suite."""
    seed: int = 1
    next_seeds: Sequence[int] = ()
    """A long run gets interpreters with these seeds ready, whenever a core is idle."""
    timeout: float = 60
    """For one test."""
    seconds: float = 3600
    """For the whole run."""
    probes: Mapping[str, Any] = field(default_factory=dict[str, Any])
    """Options for each guest/heal_probe_<name>.py to load. What they note is in TestRun.notes."""
    collect_only: bool = False
    script: str | None = None
    """Python source to run instead of pytest."""
    quiet: float = 10
    """Outside any test, silence for this long, and for three times `timeout`, is a hang. Imports can be slow."""


class Runner(contextlib.ExitStack):
    def __init__(self, sandbox: Sandbox, project: Project, limits: Limits) -> None:
        super().__init__()
        self._sandbox, self._project, self._limits = sandbox, project, limits
        self._mounts = {path: f"/heal-mounts/{number}/{Path(path).name}" for number, path in enumerate(project.linked)}
        self._base = _guest_files() | dict(project.installation)
        self._base |= {f"{project.root}/{path}": entry for path, entry in project.files.items()}
        for path, mount in self._mounts.items():
            # Links, since Docker would make the folders above a mount point root's.
            for place, content, mode in facade(path, Path(project.linked[path]), mount):
                self._base[f"{project.root}/{place}"] = Blob(content, mode)
        self._overlay: dict[str, Entry | None] = {}
        self._missing = set(self._base)
        self._unread = bytearray()
        self._neighbours = [service for service in project.services if service.image]

    def __enter__(self) -> Self:
        with self._closing_on_error():
            self._start()
        return self

    def _start(self) -> None:
        project, environment = self._project, self._project.environment
        read_only = environment.read_only | {mount: project.linked[path] for path, mount in self._mounts.items()}
        scratch = list(dict.fromkeys([*SCRATCH, project.root, *environment.volumes]))
        command = [self._boot_python(), "-I", "-S", "-c", _BOOT]
        cell = Cell(command, read_only, scratch, self._limits, environment.image, bool(self._neighbours))
        self._process = self.enter_context(self._sandbox.start(cell))
        self._send({name: (_GUEST / f"{name}.py").read_text() for name in _SUPERVISOR})
        variables = {"HOME": HOME, "USER": "heal", "LOGNAME": "heal", "LANG": "C.UTF-8", "SHELL": "/bin/sh"}
        self._send(
            {
                "python": environment.python,
                "root": project.root,
                "folder": project.folder,
                "variables": variables | environment.variables,
                "scratch": [*scratch, "/dev/shm"],
                "mounts": list(read_only),
                "limits": asdict(self._limits),
                "services": [asdict(each) | {"name": each.name} for each in project.services if not each.image],
            }
        )
        self._sync({})

    def _boot_python(self) -> str:
        """The supervisor starts before the project is there, so it needs the interpreter by its place in the cell."""
        environment = self._project.environment
        if environment.image:
            return environment.python
        real = Path(environment.python).resolve()
        for path, mount in self._mounts.items():
            if real.is_relative_to(self._project.linked[path]):
                return str(mount / real.relative_to(self._project.linked[path]))
        return str(real)

    def warm(self, seed: int) -> None:
        """Have an interpreter with this hash seed ready."""
        self._send(["warm", seed])

    def run(
        self, overlay: Mapping[str, Entry | None], job: Job, on_result: Callable[[Result], None] = lambda _: None
    ) -> TestRun:
        """Run pytest on the project with `overlay` laid over it (None deletes). After a crash, the rest still runs."""
        with self._closing_on_error():
            return self._run(overlay, job, on_result)

    @contextlib.contextmanager
    def _closing_on_error(self) -> Generator[None]:
        try:
            yield
        except SandboxError as error:
            self.__exit__(type(error), error, error.__traceback__)
            raise

    def _run(self, overlay: Mapping[str, Entry | None], job: Job, on_result: Callable[[Result], None]) -> TestRun:
        project, run, began = self._project, TestRun(), time.monotonic()
        for _ in range(_MOST_CRASHES):
            self._sync(overlay)
            seconds = job.seconds - (time.monotonic() - began)
            place = {"root": project.root, "folder": project.folder, "arguments": project.arguments}
            # Only the project as it came may leave its bytecode for later runs.
            progress = {"leave_out": list(run.results), "keep_bytecode": not overlay and job.script is None}
            reader = RunReader(run, project.root, job.timeout, on_result)
            with contextlib.ExitStack() as neighbours:
                for service in self._neighbours:
                    neighbours.enter_context(self._process.beside(service, self._listening_ports))
                self._send(["run", vars(job) | place | progress | {"seconds": seconds}])
                for line in self._lines(seconds + 60 + sum(service.wait for service in project.services)):
                    if not reader.read(line):
                        break
            self._missing.update(path for path in reader.lost_files if path in self._base or path in self._overlay)
            if run.stopped == "service" and not overlay:  # with an overlay, it may be the candidate's fault
                raise SandboxError(run.output)
            if run.finished or not reader.lost_tests or STARTUP in reader.lost_tests:
                break
            if run.stopped in ("deadline", "hangs"):
                break
        run.seconds = time.monotonic() - began
        return run

    def _listening_ports(self) -> set[int]:
        self._send(["ports"])
        return set(map(int, re.findall(rb"\d{1,5}", next(self._lines(60)))))

    def _sync(self, overlay: Mapping[str, Entry | None]) -> None:
        """Send only what differs from the last run, and what that run damaged."""
        wanted = {f"{self._project.root}/{path}": entry for path, entry in overlay.items()}
        stale = {path for path in wanted | self._overlay if wanted.get(path, ...) != self._overlay.get(path, ...)}
        batch = bytearray()
        for path in sorted(stale | self._missing):
            entry = wanted[path] if path in wanted else self._base.get(path)
            if entry is None:
                batch += _line(["remove", path])
            else:
                content = entry.read()
                batch += _line(["put", path, entry.mode, entry.modified, len(content)]) + content
                if path in wanted and path.endswith(".py") and len(content) in _WORTH_COMPILING:
                    batch += _line(["compile", path])
            if len(batch) > 1 << 20:
                self._process.send(bytes(batch))
                batch.clear()
        self._process.send(bytes(batch))
        self._overlay, self._missing = wanted, set[str]()

    def _send(self, message: object) -> None:
        self._process.send(_line(message))

    def _lines(self, seconds: float) -> Iterator[bytes]:
        deadline, received = time.monotonic() + seconds, 0
        while (left := deadline - time.monotonic()) > 0:
            data = self._process.receive(left)
            received += len(data)
            if received > _MOST_BYTES or len(self._unread) > _LONGEST_LINE:
                raise SandboxError("the sandbox sent more than any test run can say")
            self._unread += data
            if b"\n" in data:
                *lines, rest = bytes(self._unread).split(b"\n")
                self._unread = bytearray(rest)
                yield from lines
        raise SandboxError("the sandbox stopped answering")


def _line(message: object) -> bytes:
    return json.dumps(message).encode() + b"\n"


def _guest_files() -> dict[str, Entry]:
    json_report = importlib.util.find_spec("pytest_jsonreport")
    assert json_report and json_report.origin
    sources = {file.name: file for file in _GUEST.glob("heal_*.py")}
    sources["heal_json_report.py"] = Path(json_report.origin).with_name("serialize.py")
    # An interpreter of heal's own version need not compile them again. Any other ignores these.
    sources |= {f"__pycache__/{file.name}": file for file in _GUEST.glob("__pycache__/heal_*.pyc")}
    files: dict[str, Entry] = dict.fromkeys(["/heal/code", "/heal/code/__pycache__", "/heal/run", HOME], FOLDER)
    files[f"{HOME}/.gitconfig"] = Blob(b"[user]\n\tname = heal\n\temail = heal@localhost\n")  # for tests that commit
    for name, file in sources.items():
        files[f"/heal/code/{name}"] = Blob(file.read_bytes(), modified=file.stat().st_mtime)
    return files
