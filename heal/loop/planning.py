"""`--plan`: the model writes a plan, and nothing is tried until a person has approved it."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace

from heal.agent.brief import Brief, GaveUp
from heal.loop.controller import Controller
from heal.loop.journal import Journal
from heal.loop.runs import write_private
from heal.loop.session import Session

Approver = Callable[[float], bool]
"""Waits so many seconds for a person's yes."""


class AwaitsApproval(GaveUp):
    """The message is a whole sentence."""


@dataclass
class Planner:
    session: Session
    journal: Journal
    write: Callable[[Brief], str]
    approve: Approver | None
    _approved: bool = False

    def settle(self, controller: Controller) -> None:
        """Returns once the controller has an approved plan."""
        if self._approved:
            return
        plan = self.write(controller.brief())
        controller.move_to(replace(controller.state, plan=plan))
        # Resuming approves a plan only if an earlier turn got as far as showing it.
        shown, approved = (f"plan {len(controller.state.messages) + 1} {what}" for what in ("shown", "approved"))
        if approved in self.journal.facts:
            self._approved = True
        elif shown in self.journal.facts:
            self._approved = self.session.caller.approves and not self.journal.user_speaks_next
        else:
            self._approved = self._show(plan)
            self.journal.record_fact(shown, True)
        if self._approved and approved not in self.journal.facts:
            self.journal.record_fact(approved, True)
        self.session.result.awaits_approval = not self._approved and not self.journal.user_speaks_next
        if not self._approved:
            run = self.session.run
            raise AwaitsApproval(f"The plan in {run.plan} awaits approval: `heal resume {run.id}` gives it.")

    def _show(self, plan: str) -> bool:
        session = self.session
        write_private(session.run.plan, f"{session.masker.mask(plan)}\n".encode(errors="replace"))
        session.say(f"The model's plan:\n\n{plan}\n")
        if self.approve is None:
            return False
        session.say("Carry it out? Type y and Enter.")
        with session.recorder.tool("approval", {}, {"heal.purpose": "waiting for your answer"}) as call:
            call.result = approved = self.approve(max(session.deadline - time.monotonic(), 0))
        return approved
