"""How many turns run at once, for each tenant and overall. A thread's workflow holds the slot, and never a worker."""

import contextlib
from dataclasses import dataclass, field

from temporalio import workflow
from temporalio.exceptions import FailureError

from heal.service.workflows.records import history_is_long

SLOTS = "heal/slots"


@dataclass
class Wish:
    id: str
    workflow: str
    tenant: str
    tenant_limit: int
    overall_limit: int
    seconds: float
    """The slot comes back by itself after this, should its workflow have been terminated."""
    since: float = 0.0
    until: float = 0.0


@dataclass
class Line:
    waiting: list[Wish] = field(default_factory=list[Wish])
    holding: list[Wish] = field(default_factory=list[Wish])

    def next_up(self) -> Wish | None:
        """Of the tenants that have room, the one that holds the least; and of its turns, the oldest."""
        tenants = [wish.tenant for wish in self.holding]
        fitting = (
            w for w in self.waiting if len(tenants) < w.overall_limit and tenants.count(w.tenant) < w.tenant_limit
        )
        return min(fitting, key=lambda wish: (tenants.count(wish.tenant), wish.since), default=None)


@workflow.defn(sandboxed=False)
class Slots:
    @workflow.init
    def __init__(self, line: Line) -> None:
        self._line = line

    @workflow.run
    async def run(self, line: Line) -> None:
        while not history_is_long():
            line.holding = [wish for wish in line.holding if wish.until > workflow.time()]
            if wish := line.next_up():
                await self._grant(wish)
                continue
            with contextlib.suppress(TimeoutError):
                await workflow.wait_condition(lambda: bool(line.next_up()) or history_is_long(), timeout=600)
        workflow.continue_as_new(line)

    async def _grant(self, wish: Wish) -> None:
        wish.until = workflow.time() + wish.seconds
        self._line.waiting.remove(wish)
        self._line.holding.append(wish)
        try:
            await workflow.get_external_workflow_handle(wish.workflow).signal("grant", wish.id)
        except FailureError:
            self.leave(wish.id)

    @workflow.signal
    def enter(self, wish: Wish) -> None:
        if all(other.id != wish.id for other in (*self._line.waiting, *self._line.holding)):
            self._line.waiting.append(wish)

    @workflow.signal
    def leave(self, name: str) -> None:
        line = self._line
        line.waiting, line.holding = ([w for w in wishes if w.id != name] for wishes in (line.waiting, line.holding))
