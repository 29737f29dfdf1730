"""Has a model reword an analysis and score it, in a few calls. The DAG itself is never the model's to change."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Annotated

from msgspec import structs
from pydantic import BaseModel, Field, StrictInt, ValidationError

from heal.agent.models.chat import ContextOverflow, Message, Model, ModelUnavailable, Request
from heal_observe.masking import Masker
from heal_observe.trajectory.cutting import shorten
from heal_observe.trajectory.dag import TITLE_WORDS, Analysis, Scores, Step
from heal_observe.trajectory.wording import gist
from heal_prompts import render

MOST_CALLS = 8
"""For wording. One more gives the scores."""
MOST_STEPS = 60
_TOKENS_READ, _TOKENS_WRITTEN = 350, 100
"""For each step."""
_OBJECT = re.compile(r'\{(?:[^{}"]|"(?:[^"\\]|\\.)*+")*+\}')
_Score = Annotated[StrictInt, Field(ge=0, le=10)]


class _Wording(BaseModel):
    id: StrictInt
    title: str
    summary: str


class _Opinion(BaseModel):
    difficulty_score: _Score
    difficulty_reasoning: str = ""
    quality_score: _Score
    quality_reasoning: str = ""


def comment_on(analysis: Analysis, model: Model, warn: Callable[[str], None]) -> Analysis:
    """What the model gets wrong, or leaves out, stays as the rules had it."""
    worded, scores = dict[int, Step](), None
    try:
        profile = model.profile
        size = min(
            MOST_STEPS, profile.max_output // _TOKENS_WRITTEN, profile.window // (_TOKENS_READ + _TOKENS_WRITTEN)
        )
        size = max(size - 2, 1)
        # Of a very long session, the steps that cost most.
        chosen = sorted(sorted(analysis.steps, key=lambda step: -step.tokens)[: size * MOST_CALLS], key=lambda s: s.id)
        for start in range(0, len(chosen), size):
            with suppress(ContextOverflow):
                worded |= {step.id: step for step in _reworded(chosen[start : start + size], analysis.steps[0], model)}
        with suppress(ContextOverflow):
            scores = _scores(analysis, model)
    except ModelUnavailable as error:
        warn(f"The model stopped answering: {error}")
    if kept := len(analysis.steps) - len(worded):
        warn(f"{kept:,} of {len(analysis.steps):,} steps keep heal's own wording.")
    if not scores:
        warn("The model gave no usable scores.")
    return replace(analysis, steps=[worded.get(step.id, step) for step in analysis.steps], scores=scores)


def _reworded(steps: Sequence[Step], task: Step, model: Model) -> Iterator[Step]:
    asked = {step.id: step for step in steps}
    prompt = render("trajectory_wording", task=task, steps=steps, shorten=shorten)
    for found in _answers(model, prompt, (len(steps) + 2) * _TOKENS_WRITTEN):
        with suppress(ValidationError, KeyError):
            wording = _Wording.model_validate(found)
            title, summary = _safe(wording.title, 30), _safe(wording.summary, 60)
            if len(title.split()) in TITLE_WORDS and summary:
                yield structs.replace(asked[wording.id], title=title, summary=summary)


def _scores(analysis: Analysis, model: Model) -> Scores | None:
    outline = "\n".join(f"{step.id}. [{step.type}] {step.title}" for step in analysis.steps)
    prompt = render("trajectory_scores", analysis=analysis, outline=shorten(outline, min(model.profile.window, 60_000)))
    for found in _answers(model, prompt, 6 * _TOKENS_WRITTEN):
        with suppress(ValidationError):
            said = _Opinion.model_validate(found)
            reasons = _safe(said.difficulty_reasoning, 100), _safe(said.quality_reasoning, 100)
            return Scores(said.difficulty_score, reasons[0], said.quality_score, reasons[1])
    return None


def _answers(model: Model, prompt: str, tokens: int) -> Iterator[object]:
    """Each flat JSON object of the reply, so that prose, fences or a cut spoil none of the others."""
    # Room is left for a model that thinks first.
    reply = model.complete(Request([Message("user", prompt)], min(2 * tokens + 2000, model.profile.max_output)))
    for found in _OBJECT.findall(reply.text.rpartition("</think>")[2]):
        with suppress(ValueError):
            yield json.loads(found)


def _safe(text: str, words: int) -> str:
    return gist(Masker().mask(text.encode(errors="replace").decode()), words)
