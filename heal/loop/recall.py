"""Memory's part in a run: known fixes are tried first, similar ones are shown, and a verified one is kept."""

import contextlib
from collections.abc import Generator
from dataclasses import replace

from heal.agent.brief import Proposal, Strategy
from heal.agent.editing import edited
from heal.agent.edits.reply import EditError
from heal.agent.memory import LONGEST_DIFF, Fix, Memory, Problem, known_fixes, similar_fix, stated_fact
from heal.agent.opening import Recollection
from heal.loop.controller import Controller
from heal.loop.home import heal_home
from heal.loop.journal import Journal
from heal.loop.lesson import keep_starting_point
from heal.loop.session import Session
from heal.loop.state import State
from heal.verdict.judge import Verdict

_RECALLED = "recalled"


class Recall:
    def __init__(self, session: Session, journal: Journal, start: Verdict) -> None:
        self._session, self._journal, self._start = session, journal, start
        mask, task = session.masker.mask, session.settings.task
        failures = [replace(d, message=mask(d.message), test=d.test and mask(d.test)) for d in start.findings]
        self._problem = Problem.of(failures, task and mask(task))
        self._memory = Memory.of(session.caller.remembers_as or start.tree.root, heal_home())
        self._fixes = [] if session.settings.no_memory else self._memory.fixes()
        if _RECALLED not in journal.facts:  # Memory may change before the run is resumed.
            known = [] if session.settings.plan else known_fixes(self._fixes, self._problem)
            journal.record_fact(_RECALLED, [(fix.run_id, fix.diff) for fix in known])

    def recollection(self) -> Recollection | None:
        if self._session.settings.no_memory:
            return None
        return Recollection(self._memory.facts(), lambda suspects: similar_fix(self._fixes, self._problem, suspects))

    def try_known_fixes(self, controller: Controller) -> None:
        for run_id, diff in self._journal.facts[_RECALLED]:
            state = controller.state
            if state.best.accepted:
                return
            try:
                with self._session.recorder.tool("recall", {"run": run_id, "diff": diff}):
                    tree = edited(state.best.tree, diff, self._session.masker.restore)
            except EditError:  # The code has moved on, but the fix may still serve as an example.
                continue
            self._session.say(f"Trying the fix remembered from run {run_id} (--no-memory would not).")
            self._fixes = [fix for fix in self._fixes if fix.diff != diff]
            verdict = controller.judge.judge(tree, to_beat=state.best.gains)
            kept = state.is_progress(verdict)
            controller.move_to(state.with_attempt(Strategy.MEMORY, Proposal(tree, ""), verdict, kept))

    def remember(self, state: State) -> None:
        """Only what came with the verified patch."""
        session, tree, mask = self._session, state.best.tree, self._session.masker.mask
        kept = [attempt for attempt in state.attempts if attempt.tried.kept]
        if session.settings.no_memory or all(attempt.strategy is Strategy.MEMORY for attempt in kept):
            return
        with self._never_fatal():
            if self._problem.fingerprints and len(tree.patch.text) <= LONGEST_DIFF:
                diff, files = mask(tree.patch.text), frozenset(tree.changes)
                self._memory.remember(Fix(problem=self._problem, diff=diff, files=files, run_id=session.run.id))
            if fact := stated_fact(mask("\n".join(attempt.reasoning for attempt in kept))):
                added = self._memory.add_fact(fact)
                session.say(f"{'Noted in' if added else 'No room in'} {self._memory.facts_file}: {fact}")

    def prepare_to_learn(self) -> None:
        if self._problem.fingerprints and not self._session.settings.no_memory:
            with self._never_fatal():
                keep_starting_point(self._session.run, self._start.tree, self._problem, self._session.masker.mask)

    @contextlib.contextmanager
    def _never_fatal(self) -> Generator[None]:
        try:
            yield
        except (OSError, ValueError) as error:
            self._session.say(f"Nothing was remembered: {error}")
