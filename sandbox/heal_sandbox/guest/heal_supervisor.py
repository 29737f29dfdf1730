"""Process 1 of the sandbox. It serves the host's requests, and when the host's end closes, the sandbox ends with it."""

from __future__ import annotations

import contextlib
import json
import os
import re
import resource
import signal
import socket
import sys
import time
from typing import Any

from heal_inotify import libc
from heal_scratch import Scratch
from heal_services import listening_ports, start
from heal_watch import Watch, has_idle_core, processes, reply, send_signal

PR_SET_DUMPABLE = 4
WARM_AFTER_SECONDS = 0.25


class Zygote:
    """A warm pytest, one for each hash seed, since a seed is fixed when the interpreter starts."""

    def __init__(self, setup: dict[str, Any], seed: int) -> None:
        self.control, theirs = socket.socketpair()
        self.output, their_output = os.pipe()
        self.pid = os.fork()
        if self.pid == 0:
            try:
                for source, target in ((theirs.fileno(), 0), (their_output, 1), (their_output, 2)):
                    os.dup2(source, target)
                os.setsid()  # a test that signals its process group reaches no other
                os.chdir(setup["folder"])  # a relative PYTHONPATH is read from here
                _limit(setup["limits"])
                variables = {**os.environ, **setup["variables"], "PYTHONHASHSEED": str(seed)}
                os.execvpe(setup["python"], [setup["python"], "/heal/code/heal_zygote.py"], variables)
            except OSError as error:
                print(f"{setup['python']}: {error}", file=sys.stderr)
            os._exit(127)
        theirs.close()
        os.close(their_output)

    def close(self) -> None:
        self.control.close()
        os.close(self.output)


def _limit(limits: dict[str, int]) -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    # Unlike the kernel's out-of-memory kill, this limit ends in a MemoryError with a traceback.
    resource.setrlimit(resource.RLIMIT_DATA, (limits["memory"], limits["memory"]))
    if _counts_processes_apart():
        with contextlib.suppress(ValueError):  # the user's own limit is lower
            resource.setrlimit(resource.RLIMIT_NPROC, (limits["processes"], limits["processes"]))
    with contextlib.suppress(OSError), open("/proc/self/oom_score_adj", "w") as score:
        score.write("1000")


def _counts_processes_apart() -> bool:
    """From Linux 5.14, a user namespace has its own count. Elsewhere all of the user's processes would count."""
    with open("/proc/self/uid_map") as users:
        alone = users.read().split()[2:] == ["1"]
    return alone and tuple(map(int, re.findall(r"\d+", os.uname().release)[:2])) >= (5, 14)


def _remove_shared_memory() -> None:
    """System V's segments, semaphores and queues outlive their processes. A killed PostgreSQL leaves some."""
    for kind in ("shm", "sem", "msg"):
        with contextlib.suppress(OSError, ImportError), open(f"/proc/sysvipc/{kind}") as table:
            for row in table.readlines()[1:]:
                getattr(libc(), f"{kind}ctl")(int(row.split()[1]), 0, 0, 0)  # IPC_RMID is 0


class Supervisor:
    def __init__(self, setup: dict[str, Any]) -> None:
        self.setup = setup
        self.scratch = Scratch(
            setup["root"], [*setup["scratch"], *filter(os.path.isdir, ["/dev/mqueue"])], setup["mounts"]
        )
        self.zygotes: dict[int, Zygote] = {}

    def put(self, path: str, mode: int, modified: float, size: int) -> None:
        self.scratch.put(path, mode, modified, sys.stdin.buffer.read(size))

    def remove(self, path: str) -> None:
        self.scratch.remove(path)

    def compile(self, path: str) -> None:
        self.scratch.compile(path)

    def warm(self, seed: int) -> None:
        if seed not in self.zygotes:
            self.zygotes[seed] = Zygote(self.setup, seed)

    def ports(self) -> None:
        reply({"ports": sorted(listening_ports())})

    def run(self, job: dict[str, Any]) -> None:
        self.scratch.begin()
        self.warm(job["seed"])
        ending = self._start_services(job["folder"]) or self._test(job)
        self._end_strays()
        _remove_shared_memory()
        reply({**ending, "lost": self.scratch.reset(job["keep_bytecode"] and ending["code"] in (0, 1))})

    def _start_services(self, folder: str) -> dict[str, Any] | None:
        """Returns the run's ending, if one does not start."""
        variables = {**os.environ, **self.setup["variables"]}
        for service in self.setup["services"]:
            if trouble := start(service, folder, variables, lambda: _limit(self.setup["limits"])):
                said = f"the service {service['name']} {trouble}"
                return {"kind": "exit", "code": None, "stopped": "service", "output": said}
        return None

    def _test(self, job: dict[str, Any]) -> dict[str, Any]:
        with open("/heal/run/job.json", "w") as file:
            json.dump(job, file)
        watch = Watch(job, self.setup["limits"])
        zygote = self.zygotes[job["seed"]]
        with contextlib.suppress(OSError):  # a zygote that could not start has said why in its output
            zygote.control.send(b"!")
        later = list(job["next_seeds"])

        def warm_the_next() -> None:
            """They may never be needed, so they take no time from this run, and a short one starts none."""
            if later and time.monotonic() - watch.began > WARM_AFTER_SECONDS and has_idle_core():
                self.warm(later.pop(0))

        ending = watch.follow(zygote.control, zygote.output, warm_the_next)
        if watch.zygote_ended:  # its own exit code tells an interpreter that cannot start from one that was killed
            send_signal(zygote.pid, signal.SIGKILL)
            ending["code"] = os.waitstatus_to_exitcode(os.waitpid(zygote.pid, 0)[1])
        if watch.zygote_ended or ending["code"] is None:
            self.zygotes.pop(job["seed"]).close()
        return ending

    def _end_strays(self) -> None:
        while True:
            with contextlib.suppress(ChildProcessError):
                while os.waitpid(-1, os.WNOHANG)[0]:
                    pass
            alive = set(processes())
            for seed in [seed for seed, zygote in self.zygotes.items() if zygote.pid not in alive]:
                self.zygotes.pop(seed).close()
            strays = alive - {os.getpid(), *(zygote.pid for zygote in self.zygotes.values())}
            if not strays:
                return
            for pid in strays:
                send_signal(pid, signal.SIGKILL)
            time.sleep(0.002)


def main() -> None:
    if os.getpid() != 1:
        sys.exit("the supervisor ends every process it sees, so it runs only as process 1 of a sandbox")
    # Tests share this user. Process 1 ignores the signals it has no handler for, and this keeps them out of its pipes.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    with contextlib.suppress(ImportError):
        libc().prctl(PR_SET_DUMPABLE, 0)
    supervisor = Supervisor(json.loads(sys.stdin.buffer.readline()))
    signal.signal(signal.SIGALRM, lambda _number, _frame: os._exit(0))
    signal.alarm(supervisor.setup["limits"]["lifetime"])
    for line in sys.stdin.buffer:
        request, *arguments = json.loads(line)
        getattr(supervisor, request)(*arguments)
