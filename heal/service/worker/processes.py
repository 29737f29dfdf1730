"""The threads' processes. Each is forked from a server that has imported all that is slow, and holds no credential."""

import asyncio
import contextlib
import multiprocessing
import multiprocessing.forkserver
import multiprocessing.util
import os
import shutil
import signal
from collections.abc import AsyncGenerator, Generator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from heal.service.messages import Thread
from heal.service.turn.process import main
from heal.service.worker.events import Outbox
from heal.service.worker.premises import Premises, machine_variables
from heal.service.worker_settings import WorkerSettings
from heal.service.workflows.records import name_of

STOPPING_SECONDS = 10
_FORKS = multiprocessing.get_context("forkserver")


@contextlib.contextmanager
def fork_server() -> Generator[None]:
    """It ends with this process. Enter it before any thread runs: it hides this process's variables for a moment."""
    own, shared = dict(os.environ), machine_variables()
    _FORKS.set_forkserver_preload(["heal.service.turn.preloaded"])
    os.environ.clear()
    os.environ.update(shared | {"PYTHONSAFEPATH": "1"})
    on_ctrl_c = signal.signal(signal.SIGINT, signal.SIG_IGN)  # It inherits this, for the seconds of its imports.
    try:
        multiprocessing.forkserver.ensure_running()
    finally:
        signal.signal(signal.SIGINT, on_ctrl_c)
        os.environ.clear()
        os.environ.update(own)
    try:
        yield
    finally:  # heal exits without running the hook that would remove its socket.
        shutil.rmtree(multiprocessing.util.get_temp_dir(), ignore_errors=True)


class Died(Exception):
    """The thread's process is gone, as when memory ran out."""


class Process:
    def __init__(self, workspace: Path, variables: Mapping[str, str]) -> None:
        self.workspace = workspace
        self.is_warm = False
        self._line, far_end = _FORKS.Pipe()
        self._process = _FORKS.Process(target=main, args=(far_end, workspace, dict(variables)))
        with far_end:
            self._process.start()

    @property
    def is_alive(self) -> bool:
        return self._process.is_alive()

    def send(self, value: object) -> None:
        with contextlib.suppress(OSError):  # `receive` will tell
            self._line.send(value)

    async def receive(self) -> Any:
        await _readable(self._line.fileno())
        try:
            return self._line.recv()
        except (EOFError, OSError):
            raise Died("the turn's process died") from None

    async def stop(self) -> None:
        """It gets a moment to end its turn's log and remove its containers."""
        self._line.close()
        if not self.is_warm:
            self._process.terminate()
        try:
            await asyncio.wait_for(_readable(self._process.sentinel), STOPPING_SECONDS)
        except TimeoutError:
            self._process.kill()
        self._process.join()
        self._process.close()


async def _readable(descriptor: int) -> None:
    loop, ready = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(descriptor, ready.set)
    try:
        await ready.wait()
    finally:
        loop.remove_reader(descriptor)


_Idle = dict[Thread, tuple[Process, asyncio.TimerHandle]]


@dataclass
class Processes:
    premises: Premises
    settings: WorkerSettings
    outbox: Outbox
    _idle: _Idle = field(default_factory=_Idle)
    """The longest idle first."""
    _ending: set[asyncio.Task[None]] = field(default_factory=set[asyncio.Task[None]])
    _made: int = 0

    @property
    def idle(self) -> int:
        return len(self._idle)

    @contextlib.asynccontextmanager
    async def lend(self, thread: Thread, variables: Mapping[str, str]) -> AsyncGenerator[Process]:
        """The thread's live process, or a new one. It stays afterwards only if it was marked as warm."""
        process = self._wake(thread) or await self._start(thread, variables)
        process.is_warm = False
        try:
            yield process
        finally:
            if process.is_warm:
                self.outbox.take(process.workspace)
                timer = asyncio.get_running_loop().call_later(self.settings.idle_seconds, self._evict, thread)
                self._evict(thread)
                self._idle[thread] = process, timer
                while len(self._idle) > self.settings.live_sandboxes:
                    self._evict(next(iter(self._idle)))
            else:
                await asyncio.shield(self._retire(process))

    async def close(self) -> None:
        for thread in list(self._idle):
            self._evict(thread)
        await asyncio.gather(*self._ending)

    async def clear(self, workspace: Path) -> None:
        self.outbox.take(workspace)
        await asyncio.to_thread(shutil.rmtree, workspace, ignore_errors=True)

    def _wake(self, thread: Thread) -> Process | None:
        if thread in self._idle and self._idle[thread][0].is_alive:
            process, timer = self._idle.pop(thread)
            timer.cancel()
            return process
        self._evict(thread)
        return None

    async def _start(self, thread: Thread, variables: Mapping[str, str]) -> Process:
        self._made += 1  # An earlier process of the thread may still be leaving its own folder.
        workspace = self.premises.workspace(thread.tenant, f"{name_of(thread)}-{self._made}")
        workspace.mkdir(parents=True)
        return await asyncio.to_thread(Process, workspace, self.premises.variables(thread.tenant) | dict(variables))

    def _evict(self, thread: Thread) -> None:
        if thread in self._idle:
            process, timer = self._idle.pop(thread)
            timer.cancel()
            self._retire(process)

    def _retire(self, process: Process) -> asyncio.Task[None]:
        async def end() -> None:
            await process.stop()
            await self.clear(process.workspace)

        task = asyncio.create_task(end())
        self._ending.add(task)
        task.add_done_callback(self._ending.discard)
        return task


@contextlib.asynccontextmanager
async def open_processes(premises: Premises, settings: WorkerSettings, outbox: Outbox) -> AsyncGenerator[Processes]:
    processes = Processes(premises, settings, outbox)
    for left_by_a_kill in premises.workspaces():
        await processes.clear(left_by_a_kill)
    try:
        yield processes
    finally:
        await processes.close()
