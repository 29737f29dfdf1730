"""`heal run`: take the baseline, and if there is anything to do, set a model to it."""

from dataclasses import replace
from typing import TYPE_CHECKING

from heal.loop.endings import end_without_repair
from heal.loop.session import Session
from heal.loop.workshop import Workshop
from heal_sandbox.runner import Job

if TYPE_CHECKING:
    from heal.loop.planning import Approver


def repair(session: Session, approve: "Approver | None" = None, message: str | None = None) -> None:
    """`approve` is there when a person is at the terminal. `message` is what they add on resuming."""
    repair_in(Workshop.open(session), session, approve, message)


def repair_in(shop: Workshop, session: Session, approve: "Approver | None" = None, message: str | None = None) -> None:
    if not shop.baseline.targets and not session.settings.task:
        if not message:
            end_without_repair(session, shop.baseline)
            return
        # With nothing to mend, a message can be no hint.
        session.result.settings["task"], session.settings = message, replace(session.settings, task=message)
        session.run.journal.unlink(missing_ok=True)
        message = None
    from heal.loop.mending import Assignment, mend  # Most of heal, of which a green suite needs nothing.

    session.result.model = shop.name
    if shop.why_this_model:
        session.say(f"Using the model {shop.name}, since {shop.why_this_model}.")
    if shop.tree.changes and not shop.proven:
        shop.proven = shop.bench.run("suite with the earlier patch", shop.tree, Job())
    try:
        assignment = Assignment(shop.bench, shop.tree, shop.baseline, earlier_run=shop.proven)
        mend(session, assignment, shop.model, approve, message)
    finally:
        shop.checker = session.checker
    if verdict := session.handed_over:
        shop.tree, shop.proven = verdict.tree, verdict.run
