"""The agent for a capable model: it reads the evidence, uses tools if that is not enough, and answers with edits."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeVar

from heal.agent.brief import Brief, GaveUp, Proposal
from heal.agent.conversation import Conversation, Step
from heal.agent.editing import edited
from heal.agent.edits.reply import EditError, has_edit, reasoning
from heal.agent.models.chat import ContextOverflow, Model, Reply, Request
from heal.agent.opening import Opener
from heal.agent.tool_requests import native_spec, tool_requests
from heal.agent.tools import Answer, Toolbox
from heal.workspace.tree import Tree
from heal_observe.masking import Masker
from heal_observe.recorder import Recorder
from heal_prompts import render

MOST_UNUSABLE_REPLIES = 4
MOST_READING_STEPS = 8
MOST_TOOLS_IN_A_STEP = 6
MOST_CARRIED_ANSWERS = 8
REPLY_TOKENS = 16_000
STEPS_CHARACTERS = 24_000
SMALLEST_SHARE = 1 / 8

_Outcome = TypeVar("_Outcome")


class _Unusable(Exception):
    """The message goes back to the model."""


@dataclass
class ReactAgent:
    model: Model
    opener: Opener
    toolbox: Toolbox
    masker: Masker
    recorder: Recorder
    _share: float = 1
    """Of the usual budgets. It is halved whenever the model's window overflows."""
    _looked_up: dict[Tree, list[Answer]] = field(default_factory=dict[Tree, list[Answer]])

    def propose(self, brief: Brief) -> Proposal:
        return self._converse(brief, lambda reply: self._proposal(brief, reply), planning=False)

    def plan(self, brief: Brief) -> str:
        return self._converse(brief, _plan, planning=True)

    def _converse(self, brief: Brief, conclude: Callable[[Reply], _Outcome], planning: bool) -> _Outcome:
        tree, conversation = brief.evidence.tree, Conversation(self.opener.clip)
        looked_up = self._looked_up.setdefault(tree, [])
        carried = looked_up[-MOST_CARRIED_ANSWERS:]
        reading = unusable = 0
        while unusable < MOST_UNUSABLE_REPLIES:
            reply = self._ask(brief, conversation, carried, planning)
            requests = [] if has_edit(reply.text) or reply.finish_reason == "length" else tool_requests(reply)
            if requests and reading < MOST_READING_STEPS:
                reading += 1
                answers = [self.toolbox.use(request, tree) for request in requests[:MOST_TOOLS_IN_A_STEP]]
                looked_up += answers
                left = {"dropped": len(requests) > len(answers), "last": reading == MOST_READING_STEPS}
                conversation.steps.append(Step(reasoning(reply.text), answers, render("reading_limit", **left)))
                continue
            try:
                if requests:
                    raise _Unusable(render("reading_limit", dropped=False, last=True))
                return conclude(reply)
            except _Unusable as complaint:
                unusable += 1
                conversation.steps.append(Step(reply.text, complaint=str(complaint)))
        raise GaveUp(f"{unusable} replies held no {'plan' if planning else 'edit that could be applied'}")

    def _ask(self, brief: Brief, conversation: Conversation, carried: list[Answer], planning: bool) -> Reply:
        while self._share >= SMALLEST_SHARE:
            profile = self.model.profile
            messages = self.opener.messages(brief, profile, self._share, carried, planning)
            messages += conversation.messages(int(min(STEPS_CHARACTERS, profile.window) * self._share))
            # Some servers count the room for the reply against the window.
            tokens = int(min(REPLY_TOKENS, profile.max_output) * max(self._share, 1 / 4))
            try:
                return self.model.complete(Request(messages, tokens, [native_spec()] if profile.native_tools else ()))
            except ContextOverflow:
                self._share /= 2
        raise GaveUp("the prompt does not fit the model's window, even when compacted")

    def _proposal(self, brief: Brief, reply: Reply) -> Proposal:
        base = brief.evidence.tree
        if reply.finish_reason == "length":  # even if whole blocks arrived: the rest of the change did not
            raise _Unusable(render("unusable", why="cut"))
        if not has_edit(reply.text):
            raise _Unusable(render("unusable", why="no edit"))
        with self.recorder.tool("edit", {"reply": reply.text}) as call:
            try:
                tree = edited(base, reply.text, self.masker.restore)
            except EditError as error:
                raise _Unusable(str(error)) from None
            call.result = {"files": [change.path for change in tree.patch_from(base).changes]}
        if tree.changes == base.changes:
            raise _Unusable(render("unusable", why="no change"))
        return Proposal(tree, reasoning(reply.text))


def _plan(reply: Reply) -> str:
    """Edits that come with it are dropped: nothing is tried before the plan is approved."""
    if reply.finish_reason == "length":
        raise _Unusable(render("unusable", why="cut"))
    if not (plan := reasoning(reply.text)):
        raise _Unusable(render("unusable", why="no plan"))
    return plan
