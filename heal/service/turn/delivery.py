"""Puts a turn's proven change on the thread's branch and in its draft pull request. Doing it twice changes nothing."""

import json
from dataclasses import dataclass

from heal.ci.artifacts import Fix, outcome_of
from heal.ci.checkout import FIXES
from heal.ci.forge import Busy, Request, open_forge, patiently
from heal.ci.outcome import Diagnosis
from heal.ci.wording import describe
from heal.errors import HealError
from heal.loop.result import Result
from heal.loop.runs import RunFolder
from heal.report.provenance import trailer
from heal.service.turn.branches import Place, look_up, mark_of
from heal.service.turn.checkout import Checkout
from heal.service.workflows.records import Order
from heal.workspace.patch import Patch


@dataclass(frozen=True)
class Delivery:
    checkout: Checkout
    place: Place
    branch: str
    order: Order
    run: RunFolder
    result: Result

    def push(self, change: Patch) -> str:
        """Returns the branch's new tip. Raises Busy if a person came between: the turn is then replayed on theirs."""
        checkout, place, remote = self.checkout, self.place, self.checkout.remote
        if place.request and (now := look_up(checkout.pipeline, place.request.number)) and not now.is_open:
            raise Busy("the pull request was closed meanwhile")
        start, fix = checkout.commit(place.start), Fix(change.diff, json.loads(self.run.provenance.read_bytes()))
        if not (tree := remote.tree_with(fix, start, with_record=False)):
            raise HealError("the patch does not fit the commit")
        tip = checkout.commit(place.tip) if place.tip else start
        if place.tip and tree == tip.tree:
            return place.tip
        message = self._describe(
            "commit", trailers=[f"{FIXES}: {start.name}", mark_of(self.order), trailer(fix.record)]
        )
        try:
            return remote.push(tree, tip, message, self.branch, merging=start if start != tip else None)
        except HealError:
            if remote.tip(self.branch) != place.tip:
                raise Busy("the branch moved meanwhile") from None
            raise

    def propose(self) -> Request:
        """A follow-up adds a comment, since people edit descriptions."""
        pipeline, request = self.checkout.pipeline, self.place.request
        forge, body = open_forge(pipeline), self._describe("request")
        if not request:
            draft = self.branch, self.place.branches.base or "", self._describe("commit", trailers=[]).split("\n")[0]
            return patiently(lambda: look_up(pipeline, branch=self.branch) or forge.open_draft(*draft, body))
        if request.number != self.order.message.pull:  # There the answer says it.
            mark = f"<!-- {mark_of(self.order)} -->"
            patiently(lambda: forge.own_comment(request, mark) or forge.write_comment(request, None, f"{mark}\n{body}"))
        return request

    def _describe(self, what: str, **values: object) -> str:
        result, message = self.result, self.order.message
        outcome = outcome_of(result, Diagnosis(head=self.place.start))
        asked = "\n\n".join(filter(None, [result.settings["task"], *result.messages]))
        about = {"asked": asked, "message": message, "follows": bool(self.place.request), "mends": bool(result.failing)}
        return describe(f"thread-{what}", outcome, self.checkout.pipeline, **about, **values)
