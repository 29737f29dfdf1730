"""What a turn sets up before it asks a model. A caller that keeps it spares the next turn all of that."""

import os
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

from heal.agent.models.chat import Model
from heal.agent.models.choice import default_model, open_model
from heal.loop.follow_ups import with_earlier_patch
from heal.loop.session import Session
from heal.verdict.baseline import Baseline
from heal.workspace.bench import Bench
from heal.workspace.tree import Tree
from heal_sandbox.results import TestRun

if TYPE_CHECKING:
    from heal.evidence.static import Checker


@dataclass
class Workshop:
    tree: Tree
    """The project as the session found it, under the patch that its turns have proven so far."""
    bench: Bench
    baseline: Baseline
    """Without that patch."""
    model: Model
    name: str
    why_this_model: str | None
    checker: "Checker | None" = None
    proven: TestRun | None = None
    """The suite with that patch, once it is known."""

    @classmethod
    def open(cls, session: Session) -> Self:
        tree = with_earlier_patch(session, session.open_project())
        bench, settings = session.open_bench(tree.original), session.settings
        name, why = (settings.model, None) if settings.model else default_model(os.environ)
        model = open_model(name, settings.api_base, session.say)
        bench.on_failure = model.warm_up
        if settings.task:
            model.warm_up()
        return cls(tree, bench, session.take_baseline(bench, tree.original), model, name, why)

    def reopen(self, session: Session) -> None:
        """For a later turn. The files must be as the last one left them."""
        session.adopt(self.tree.original)
        session.result.sandbox, session.checker = self.bench.sandbox.name, self.checker
        self.bench.begin_turn(session.recorder, session.deadline)
        if self.checker:
            self.checker.begin_turn(session.recorder)
        self.model = open_model(self.name, session.settings.api_base, session.say)
        session.note_baseline(self.tree.original, self.baseline)
