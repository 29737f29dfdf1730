"""The first messages of an iteration. What changes least comes first, so that a provider can cache it."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from msgspec import structs

from heal.agent import guidance
from heal.agent.brief import Brief, Strategy
from heal.agent.memory import LONGEST_FACTS, Fix
from heal.agent.models.chat import Message, Profile
from heal.agent.reading import Line, Reader, ToolError, whole_word
from heal.agent.tools import Answer
from heal.evidence.causes import Cause
from heal.evidence.diagnostic import Source, shorten
from heal.evidence.pack import CHARACTERS_PER_TOKEN, MOST_CAUSES, USUAL_TOKENS, Evidence, pack
from heal.workspace.tree import Tree
from heal_observe.recorder import Recorder
from heal_prompts import compile_first_prompt, render

EVIDENCE_TOKENS = {Strategy.DIRECT: USUAL_TOKENS, Strategy.ROOT_CAUSE: 9000, Strategy.REWRITE: 4500}
GUIDANCE_TOKENS = 2000
MOST_USES = 15
CHANGE_TOKENS = 1200


@dataclass(frozen=True)
class Recollection:
    """What memory adds to a prompt."""

    facts: str = ""
    example: Callable[[Sequence[str]], Fix | None] = lambda _: None
    """A similar fix, given the files under suspicion."""


@dataclass(frozen=True)
class AuthorsChange:
    """In CI, the change that made the tests fail."""

    base: Tree
    base_commit: str | None
    hunks: Sequence[str]
    isolated: bool
    """Test runs showed that these hunks are the ones at fault."""


@dataclass(frozen=True)
class EarlierWork:
    """For a follow-up, what the session was asked before, and the patch that came of it."""

    requests: Sequence[str]
    diff: str
    files: Sequence[str]


@dataclass
class Opener:
    mask: Callable[[str], str]
    recorder: Recorder
    allow_test_edits: bool = False
    recollection: Recollection | None = None
    """None where memory is off."""
    change: AuthorsChange | None = None
    earlier: EarlierWork | None = None
    _skills_used: set[str] = field(default_factory=set[str])

    def __post_init__(self) -> None:
        compile_first_prompt()

    def clip(self, text: str, limit: int) -> str:
        """Masked first, since a secret that is cut in two may no longer be recognised."""
        return shorten(self.mask(text), limit)

    def messages(
        self, brief: Brief, profile: Profile, share: float, looked_up: Sequence[Answer], planning: bool
    ) -> list[Message]:
        """`share` is the part of the usual budgets to use."""

        def clip(text: str, limit: int) -> str:
            return self.clip(text, max(int(limit * share), min(limit, 200)))

        remembers = self.recollection is not None
        system = render("system", native=profile.native_tools, edits_tests=self.allow_test_edits, remembers=remembers)
        if brief.strategy is Strategy.EDGE_TESTS:
            test_file = _test_file(brief, self.mask)
            evidence = render("fix", brief=brief, test_file=test_file, clip=clip)
        else:
            tokens = int(min(EVIDENCE_TOKENS[brief.strategy], profile.window // 3) * share)
            evidence = self._evidence(brief, tokens, clip)
        suspects = [suspect.definition for suspect in brief.evidence.suspects]
        functions = [suspect for suspect in suspects if suspect.is_function][:3]
        ask = render(
            "ask",
            brief=brief,
            planning=planning,
            edits_tests=self.allow_test_edits,
            functions=functions,
            uses=self._uses(brief, [f.name for f in functions]) if brief.strategy is Strategy.ROOT_CAUSE else [],
            looked_up=looked_up,
            follows_a_patch=bool(self.earlier and self.earlier.diff),
            clip=clip,
            PYRIGHT=Source.PYRIGHT,
        )
        room = min(GUIDANCE_TOKENS, profile.window // 10) * CHARACTERS_PER_TOKEN
        background = self._background(brief, [suspect.path for suspect in suspects[:5]], clip, room)
        earlier = self.earlier and render("earlier", earlier=self.earlier, clip=clip)
        known = "\n\n".join(filter(None, [background, earlier, evidence]))
        return [Message("system", system), Message("user", known or "...", cache=True), Message("user", ask)]

    def _evidence(self, brief: Brief, tokens: int, clip: Callable[[str, int], str]) -> str:
        topic = " ".join([brief.task or "", *self.earlier.files]) if self.earlier else brief.task
        packed = pack(_with_masked_failures(brief.evidence, self.mask), tokens, topic)
        if not self.change:
            return render("evidence", task=brief.task, pack=packed, shorten=clip)
        # The change itself is known, so the pack's guess at it is left out.
        evidence = render("evidence", task=brief.task, pack=replace(packed, hunks=[]), shorten=clip)
        room = min(CHANGE_TOKENS, tokens // 2) * CHARACTERS_PER_TOKEN
        return f"{evidence}\n\n{render('ci_change', change=self.change, room=room, clip=clip)}"

    def _background(self, brief: Brief, suspects: list[str], clip: Callable[[str, int], str], room: int) -> str:
        """From the project as it came, or in CI from the base: no patch or change writes its own instructions."""
        evidence = brief.evidence
        trusted = self.change.base if self.change else evidence.tree.original
        reader, causes = Reader(trusted, self.mask), evidence.causes[:MOST_CAUSES]
        named = (word.strip("`'\".,:;()") for word in (brief.task or "").split())
        tests = (evidence.suite.path_of(cause.test) for cause in causes)
        paths = [*suspects, *tests, *(word for word in named if word in reader.tree.snapshot.files)]
        topic = " ".join([brief.task or "", *(f"{cause.test} {cause.failure.message[:300]}" for cause in causes)])
        skills = guidance.skills(reader, paths, topic)
        for skill in (skill for skill in skills if skill.path not in self._skills_used):
            self._skills_used.add(skill.path)
            self.recorder.emit("skill.use", {"gen_ai.skill.name": skill.path})
        guides = [*guidance.instructions(reader, paths), *skills]
        recollection = self.recollection or Recollection()
        return render(
            "background",
            guides=guides,
            each=room // max(len(guides), 2),
            facts=clip(recollection.facts, LONGEST_FACTS),
            example=recollection.example(suspects),
            clip=clip,
        )

    def _uses(self, brief: Brief, functions: Sequence[str]) -> list[Line]:
        names = [name for function in functions if not (name := function.rpartition(".")[2]).startswith("__")]
        found = Reader(brief.evidence.tree, self.mask).search("|".join(map(whole_word, names))) if names else ()
        uses = (line for line in found if line.path.endswith(".py") and not line.text.lstrip().startswith("def "))
        try:
            return list(itertools.islice(uses, MOST_USES))
        except ToolError:
            return []


def _with_masked_failures(evidence: Evidence, mask: Callable[[str], str]) -> Evidence:
    """Since the pack cuts them to size."""

    def masked(cause: Cause) -> Cause:
        texts = {name: mask(getattr(cause.failure, name)) for name in ("message", "text", "output")}
        return replace(cause, failure=structs.replace(cause.failure, **texts))

    failures = {test: structs.replace(f, message=mask(f.message)) for test, f in evidence.failures.items()}
    return replace(evidence, causes=list(map(masked, evidence.causes)), failures=failures)


def _test_file(brief: Brief, mask: Callable[[str], str]) -> guidance.Guide | None:
    """Of a mended test, as a model for new ones."""
    for path in map(brief.evidence.suite.path_of, brief.fixed[:1]):
        return guidance.Guide(path, mask(brief.evidence.tree.text(path)))
    return None
