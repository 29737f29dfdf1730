"""The agent for a small model: heal picks a function, and the model only writes its body."""

import ast
import difflib
import itertools
import textwrap
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from heal.agent import rewrite
from heal.agent.brief import Brief, GaveUp, Proposal
from heal.agent.editing import edited
from heal.agent.edits.reply import EditError
from heal.agent.models.chat import ContextOverflow, Model, Profile
from heal.evidence.definitions import Definition
from heal.evidence.pack import Evidence
from heal.workspace.tree import Tree
from heal_observe.masking import Masker
from heal_observe.recorder import Recorder
from heal_prompts import render

SMALL_WINDOW = 8192
MOST_SUSPECTS = 3
LONGEST_FUNCTION = 6000
SAMPLES_IN_A_TURN = 3


def is_small(profile: Profile) -> bool:
    return profile.window <= SMALL_WINDOW and profile.takes_prefill


def rewritable(evidence: Evidence) -> list[Definition]:
    functions = (suspect.definition for suspect in evidence.suspects if suspect.definition.is_function)
    short = (function for function in functions if len(function.source(evidence.tree)) <= LONGEST_FUNCTION)
    return list(itertools.islice(short, MOST_SUSPECTS))


@dataclass
class SmallAgent:
    """It keeps no conversation, and varies its asks by itself, so the brief's strategy has nothing to add."""

    model: Model
    masker: Masker
    recorder: Recorder
    _samples: Counter[tuple[str, str]] = field(default_factory=Counter[tuple[str, str]])
    _seen: set[str] = field(default_factory=set[str])

    def propose(self, brief: Brief) -> Proposal:
        evidence, functions = brief.evidence, rewritable(brief.evidence)
        while functions:  # until the cap on calls
            function = min(functions, key=lambda found: self._samples[found.path, found.name] // SAMPLES_IN_A_TURN)
            sample = self._samples[function.path, function.name]
            self._samples[function.path, function.name] += 1
            task = _task(evidence, function, self.masker.mask)
            try:
                request = rewrite.request(task, sample)
            except (SyntaxError, ValueError):  # a string at the margin keeps a method from standing alone
                functions.remove(function)
                continue
            try:
                reply = self.model.complete(request)
            except ContextOverflow:
                functions.remove(function)
                continue
            source = rewrite.rewritten(task, reply.text) if reply.finish_reason != "length" else None
            if source and (identity := function.path + ast.dump(ast.parse(source))) not in self._seen:
                self._seen.add(identity)
                try:
                    return Proposal(self._replace(evidence.tree, function, source), "")
                except EditError:
                    continue
        raise GaveUp("no function that the failing tests ran is simple enough for a small model to rewrite")

    def _replace(self, tree: Tree, function: Definition, source: str) -> Tree:
        """By way of a diff, so that the file's encoding and line ends are kept as for any other edit."""
        lines = tree.lines(function.path)
        margin = lines[function.first - 1].removesuffix(lines[function.first - 1].lstrip())
        new = textwrap.indent(source.rstrip(), margin).split("\n")
        after = [*lines[: function.first - 1], *new, *lines[function.last :]]
        names = f"a/{function.path}", f"b/{function.path}"
        diff = "\n".join(difflib.unified_diff(_without_end(lines), _without_end(after), *names, lineterm=""))
        with self.recorder.tool("edit", {"reply": diff}) as call:
            call.result = {"files": [function.path]}
            return edited(tree, diff + "\n", self.masker.restore)


def _without_end(lines: list[str]) -> list[str]:
    return lines if lines[-1] else lines[:-1]


def _task(evidence: Evidence, function: Definition, mask: Callable[[str], str]) -> rewrite.RewriteTask:
    """Masked here, since the request cuts what is long."""
    tree, cause = evidence.tree, evidence.causes[0]
    test, module = evidence.test_of(cause), tree.module(function.path)
    usable = ast.Import | ast.ImportFrom | ast.Assign | ast.AnnAssign
    context = [ast.unparse(node) for node in (module.body if module else ()) if isinstance(node, usable)]
    stood = [frame for frame in cause.failure.frames if evidence.suite.is_test_file(frame.path)][-1:]
    line = "".join(text for frame in stood for text in tree.lines(frame.path)[frame.line - 1 : frame.line])
    return rewrite.RewriteTask(
        function=mask(textwrap.dedent(function.source(tree))),
        test=mask(textwrap.dedent(test.source(tree))) if test else "",
        failure=mask(render("small_failure", line=line.strip(), failure=cause.failure)),
        context=mask("\n".join(context)),
    )
