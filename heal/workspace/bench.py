"""The test bench: warm sandboxes that run any version of the project, and a fresh one when the verdict needs it."""

import contextlib
import dataclasses
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Self

from heal.workspace.tree import Tree
from heal_observe.recorder import Recorder
from heal_sandbox.isolation import Limits, Sandbox, SandboxError
from heal_sandbox.results import Outcome, Result, TestRun
from heal_sandbox.runner import Job, Project, Runner

COMPILING_SECONDS = 10
RESTING_SECONDS = 0.25


class OutOfTime(Exception):
    """The cap on wall time was reached."""


class Bench(contextlib.ExitStack):
    def __init__(
        self, sandbox: Sandbox, project: Project, limits: Limits, recorder: Recorder, timeout: float, deadline: float
    ) -> None:
        super().__init__()
        self._new_runner = lambda: Runner(sandbox, project, limits).__enter__()
        self._recorder, self._deadline = recorder, deadline
        self.sandbox, self.project, self.timeout = sandbox, project, timeout
        self.on_failure: Callable[[], None] = lambda: None
        """Called as soon as any test fails, so that what a repair needs can start early."""
        self.targets: Sequence[str] = ()
        """The tests that a verdict will rerun."""
        self._spare: Future[Runner] | None = None
        self._wants_spare = False
        self._rest: threading.Timer | None = None
        self._touched = False

    def __enter__(self) -> Self:
        self.callback(self._close_runners)
        self._background = self.enter_context(ThreadPoolExecutor(1))
        self.callback(self._end_rest)
        self._runner = self._background.submit(self._new_runner)
        return self

    def begin_turn(self, recorder: Recorder, deadline: float) -> None:
        self._recorder, self._deadline = recorder, deadline

    def run(self, purpose: str, tree: Tree, job: Job) -> TestRun:
        """`purpose` is for people: it names the run in the events and on the terminal."""
        seconds = min(job.seconds, self._deadline - time.monotonic())
        if seconds <= 0:
            raise OutOfTime
        job = dataclasses.replace(job, timeout=min(job.timeout, self.timeout), seconds=seconds)
        asked = {"tests": "all" if job.select is None else list(job.select[:20]), "hash_seed": job.seed}
        self._end_rest()
        with self._recorder.tool("pytest", asked, {"heal.purpose": purpose}) as call:
            self._touched |= bool(tree.changes) or job.script is not None
            try:
                run = self._runner.result().run(tree.overlay(), job, self._on_result)
            except SandboxError:  # once may be an accident, such as a restarted engine
                self._replace_runner()
                self._touched = True
                run = self._runner.result().run(tree.overlay(), job, self._on_result)
            call.result = {outcome.value: n for outcome in Outcome if (n := len(run.with_outcome(outcome)))}
        if self._wants_spare:
            self.prepare_fresh()
        if run.stopped == "deadline" and time.monotonic() >= self._deadline:
            raise OutOfTime
        return run

    def record_trace(self, test: str, spans: Sequence[object]) -> None:
        self._recorder.emit("other", {"heal.event": "trace", "heal.test": test, "heal.spans": spans})

    def warm(self, seeds: Iterable[int]) -> None:
        for seed in seeds:
            self._runner.result().warm(seed)

    @property
    def untouched(self) -> bool:
        """No candidate's code, and none of the model's, has run in the present sandbox."""
        return not self._touched

    def prepare_fresh(self) -> None:
        """Start the next sandbox once this one rests, as it does while a model thinks, so that no run is slowed."""
        self._end_rest()
        self._wants_spare, self._rest = True, threading.Timer(RESTING_SECONDS, self._start_spare)
        self._rest.start()

    def take_fresh(self) -> None:
        if self._touched:
            self._end_rest()
            self._start_spare()
            self._replace_runner()

    def _start_spare(self) -> None:
        self._spare = self._spare or self._background.submit(self._compiled_runner)

    def _end_rest(self) -> None:
        if self._rest:
            self._rest.cancel()
            self._rest.join()

    def _compiled_runner(self) -> Runner:
        """Only the project as it came may leave bytecode, and without any, each rerun would compile it again."""
        runner = self._new_runner()
        if self.targets:
            runner.run({}, Job(self.targets, seconds=COMPILING_SECONDS, collect_only=True))
        return runner

    def _replace_runner(self) -> None:
        old, self._runner = self._runner, self._spare or self._background.submit(self._new_runner)
        self._spare, self._wants_spare, self._touched = None, False, False
        _close(old)

    def _on_result(self, result: Result) -> None:
        if result.failure:
            self.on_failure()

    def _close_runners(self) -> None:
        for runner in filter(None, (self._runner, self._spare)):
            _close(runner)


def _close(runner: Future[Runner]) -> None:
    if runner.exception() is None:
        runner.result().close()
