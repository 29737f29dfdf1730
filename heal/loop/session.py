"""What `run` and `verify` share: the run's folder and events, the snapshot, the bench, and a stored ending."""

import contextlib
import dataclasses
import os
import signal
import threading
import time
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from heal import __version__
from heal.errors import HealError
from heal.loop.caller import Caller
from heal.loop.closing import closing_event
from heal.loop.home import heal_home
from heal.loop.preload import FOR_A_MODEL, FOR_A_VERDICT, SHORT_SUITE_SECONDS, preload
from heal.loop.project_settings import with_project_settings
from heal.loop.provision import provision, secrets_in
from heal.loop.result import MOST_STORED_DIAGNOSTICS, Earlier, Result, Status
from heal.loop.runs import RunFolder, write_private
from heal.loop.settings import DEFAULT_TIMEOUT, Settings, out_of_time
from heal.verdict.baseline import Baseline, take_baseline
from heal.verdict.record import Verdict
from heal.workspace.apply import Conflict, apply_patch
from heal.workspace.bench import Bench, OutOfTime
from heal.workspace.dotenvs import dotenv_secrets
from heal.workspace.patch import Patch
from heal.workspace.project import find_root
from heal.workspace.snapshot import take_snapshot
from heal.workspace.tree import Tree
from heal_observe.masking import Masker, secret_values
from heal_observe.recorder import Listener, Recorder
from heal_sandbox.isolation import Limits, SandboxError
from heal_sandbox.results import Outcome

if TYPE_CHECKING:
    from heal.evidence.static import Checker
    from heal.verdict.judge import Judge


@dataclass
class Session:
    settings: Settings
    run: RunFolder
    result: Result
    """Filled in as the run goes, so that whatever ends it, the report has all that was learnt."""
    resources: contextlib.ExitStack
    masker: Masker
    recorder: Recorder
    caller: Caller = field(default_factory=Caller)
    began: float = field(default_factory=time.monotonic)
    ending: Result | None = None
    checker: "Checker | None" = None
    earlier_tree: Tree | None = None
    """In a follow-up, the project with the patch that is proven already."""
    handed_over: Verdict | None = None
    change: Patch | None = None
    """What that adds to the files as the turn found them."""
    heard: Sequence[str] = ()
    """The ids of the caller's messages that the loop took up."""
    unheard: Sequence[str] = ()
    """The last of the journal's messages, if the turn ended before their step came."""

    @property
    def deadline(self) -> float:
        return self.began + self.settings.max_seconds

    def say(self, message: str) -> None:
        self.recorder.emit("other", {"heal.event": "notice", "heal.message": message})

    def open_project(self, settings_from: Callable[[Tree], Tree] = lambda tree: tree) -> Tree:
        """`settings_from` gives the version of the project whose [tool.heal] counts."""
        root = find_root(self.settings.repo.resolve())
        self.result.root = str(root)
        tree = Tree(self.resources.enter_context(take_snapshot(root, leave_out=heal_home())))
        self.adopt(tree, settings_from)
        return tree

    def adopt(self, tree: Tree, settings_from: Callable[[Tree], Tree] = lambda tree: tree) -> None:
        self.result.root = str(tree.root)
        self.masker.learn(dotenv_secrets(tree.snapshot))
        self.settings = with_project_settings(
            self.settings, settings_from(tree), self.settings.repo.resolve(), self.say
        )

    def open_bench(self, tree: Tree) -> Bench:
        sandbox, project = provision(self.settings, tree, self.masker, self.say)
        self.result.sandbox = sandbox.name
        timeout = self.settings.timeout or DEFAULT_TIMEOUT
        return self.resources.enter_context(Bench(sandbox, project, Limits(), self.recorder, timeout, self.deadline))

    def take_baseline(self, bench: Bench, tree: Tree) -> Baseline:
        preload(FOR_A_VERDICT if self.result.command == "verify" else FOR_A_MODEL + FOR_A_VERDICT, SHORT_SUITE_SECONDS)
        baseline = take_baseline(bench, tree)
        self.note_baseline(tree, baseline)
        return baseline

    def note_baseline(self, tree: Tree, baseline: Baseline) -> None:
        before = Verdict.of_baseline(tree, baseline)
        self.result.failing = before.findings[:MOST_STORED_DIAGNOSTICS]
        self.note(before)
        self.result.passed = len(baseline.run.with_outcome(Outcome.PASSED))

    def open_judge(self, bench: Bench, tree: Tree, baseline: Baseline, needs_proof: bool = False) -> "Judge":
        from heal.evidence.static import Checker
        from heal.verdict.judge import Judge

        if self.checker is None:
            checker = Checker(tree, baseline.run.session, self.recorder, confined=bool(self.settings.tenant))
            self.checker = self.resources.enter_context(checker)
        return Judge(bench, self.checker, baseline, needs_proof, self.settings.allow_test_edits, self.settings.task)

    def note(self, verdict: Verdict) -> None:
        """Make this verdict, and its patch, the run's best."""
        result = self.result
        result.findings = verdict.findings[:MOST_STORED_DIAGNOSTICS]
        result.diff = verdict.tree.patch_from(self.earlier_tree).text if self.earlier_tree else verdict.tree.patch.text
        result.flaky, result.unverified = verdict.flaky, verdict.unverified
        result.changed_lines, result.test_edits = verdict.reach, verdict.test_edits
        if verdict.accepted and verdict.run:
            result.fixed, result.passed = verdict.fixed, len(verdict.run.with_outcome(Outcome.PASSED))
            if not result.earlier:  # The earlier patch stays on record until its successor is delivered.
                write_private(self.run.patch, verdict.tree.patch.diff)
                result.files = _stamps(verdict.tree)

    def end(self, status: Status, reason: str) -> None:
        self.result.status, self.result.reason = status, reason

    def deliver(self, verdict: Verdict, reason: str) -> None:
        """End as healed. The user's files and the run's record change together, even if heal is killed."""
        result, tree = self.result, verdict.tree
        missing = tree.patch_from(self.earlier_tree) if self.earlier_tree and result.applied else tree.patch
        with _uninterrupted():
            before = result.applied, result.files, result.diff
            result.applied, result.files, result.diff = not self.settings.no_apply, _stamps(tree), tree.patch.text
            self.end(Status.HEALED, reason)
            try:
                if result.applied or result.earlier:
                    records = (self.run.patch, tree.patch.diff), self.run.record(self._masked_result())
                    apply_patch(tree.root, missing if result.applied else Patch(()), *records)
                self.handed_over, self.change = verdict, missing
            except Conflict as conflict:
                result.applied, result.files, result.diff = before
                self.end(Status.DEGRADED, f"The patch passed the verdict, but was not applied: {conflict}.")

    def save(self) -> Result:
        """Returns the result as it is stored: masked."""
        masked = self._masked_result()
        self.run.save(masked)
        return masked

    def _masked_result(self) -> Result:
        self.result.seconds = time.monotonic() - self.began
        return Result.of_json(self.masker.mask_json(self.result.as_json()))


def _stamps(tree: Tree) -> dict[str, tuple[str | None, str | None]]:
    return {change.path: change.hashes for change in tree.patch.changes}


@contextlib.contextmanager
def _uninterrupted() -> Generator[None]:
    """Ctrl-C comes too late for what is done in a moment. Only the main thread is ever interrupted."""
    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    with contextlib.ExitStack() as handlers:
        for number in numbers:
            handlers.callback(signal.signal, number, signal.signal(number, signal.SIG_IGN))
        yield


@contextlib.contextmanager
def open_session(
    command: str,
    settings: Settings,
    run: RunFolder,
    listeners: Sequence[Listener] = (),
    earlier: Sequence[Earlier] = (),
    caller: Caller | None = None,
) -> Generator[Session]:
    """A new turn of the run. `earlier` makes it a follow-up."""
    caller = caller or Caller()
    with run.claimed():
        turn = caller.turn or (run.load().turn + 1 if run.events.exists() else 1)
        stored = dataclasses.asdict(settings) | {"repo": str(settings.repo.resolve())}
        result = Result(run_id=run.id, command=command, started=datetime.now(UTC), settings=stored, turn=turn)
        if earlier:
            last = run.load()
            result.earlier, result.root, result.files, result.applied = [*earlier], last.root, last.files, last.applied
            if len(earlier) > len(last.earlier):  # A kill may have left the journal of the request that is done.
                run.journal.unlink(missing_ok=True)
        masker = Masker([*secret_values(os.environ), *secrets_in(settings)])
        common = {"workspace.path": stored["repo"], "gen_ai.agent.name": "heal", "heal.version": __version__}
        recorder = Recorder(run.events, run.id, masker, {**common, **caller.labels}, turn, listeners)
        session = Session(settings, run, result, contextlib.ExitStack(), masker, recorder, caller)
        run.clear_results(but_the_patch=bool(result.files))
        session.save()
        with recorder:
            try:
                yield session
            finally:  # Only now, so that the event can carry the report that the caller wrote.
                if session.ending:
                    recorder.emit("other", closing_event(session.ending, run.report))


def carry_through(work: Callable[[Session], None], session: Session) -> Result:
    """Do the work, and store how it ended."""
    prompt = {"role": "user", "parts": [{"type": "text", "content": session.settings.task or session.result.command}]}
    opening = {"heal.event": "start", "gen_ai.turn.start": True, "gen_ai.input.messages_delta": [prompt]}
    session.recorder.emit("other", opening)
    _work_to_an_end(work, session)
    session.ending = session.save()
    return session.ending


def _work_to_an_end(work: Callable[[Session], None], session: Session) -> None:
    try:
        with session.resources:
            work(session)
    except OutOfTime:
        session.end(Status.ERROR, f"Nothing was judged: {out_of_time(session.settings)}.")
    except (HealError, SandboxError) as error:
        session.end(Status.ERROR, str(error))
    except KeyboardInterrupt:
        if session.result.status is Status.UNFINISHED:
            resume = f" `heal resume {session.run.id}` goes on from here." * (session.result.command == "run")
            session.end(Status.ERROR, f"Interrupted.{resume}")
