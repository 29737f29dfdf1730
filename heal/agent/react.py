"""The agent for a capable model: it reads the evidence, reasons, and answers with edits."""

from dataclasses import dataclass

from heal.agent.brief import Brief, GaveUp, Proposal, Strategy
from heal.agent.editing import edited
from heal.agent.edits.reply import EditError, has_edit, reasoning
from heal.agent.models.chat import Message, Model, Reply, Request
from heal.evidence.diagnostic import Source, shorten
from heal.evidence.pack import pack
from heal_observe.masking import Masker
from heal_observe.recorder import Recorder
from heal_prompts import render

MOST_UNUSABLE_REPLIES = 4
REPLY_TOKENS = 16_000
EVIDENCE_TOKENS = {Strategy.DIRECT: 2800, Strategy.ROOT_CAUSE: 9000, Strategy.REWRITE: 4500}


class _Unusable(Exception):
    """The message goes back to the model."""


@dataclass(frozen=True)
class ReactAgent:
    model: Model
    masker: Masker
    recorder: Recorder

    def propose(self, brief: Brief) -> Proposal:
        messages = self._opening(brief)
        for _ in range(MOST_UNUSABLE_REPLIES):
            reply = self.model.complete(Request(messages, min(REPLY_TOKENS, self.model.profile.max_output)))
            try:
                return self._proposal(brief, reply)
            except _Unusable as complaint:
                said = Message("assistant", shorten(reply.text, 4000) or "...")
                messages = [*messages, said, Message("user", str(complaint))]
        raise GaveUp(f"{MOST_UNUSABLE_REPLIES} replies in a row held no edit that could be applied")

    def _opening(self, brief: Brief) -> list[Message]:
        tokens = min(EVIDENCE_TOKENS[brief.strategy], self.model.profile.window // 3)
        evidence = render("evidence", task=brief.task, pack=pack(brief.evidence, tokens, brief.task), shorten=shorten)
        return [
            Message("system", render("system")),
            Message("user", evidence, cache=True),
            Message("user", render("ask", brief=brief, shorten=shorten, PYRIGHT=Source.PYRIGHT)),
        ]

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
