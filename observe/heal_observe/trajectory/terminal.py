"""An analysis for the terminal: a line for each step, and then the waste."""

import textwrap
from collections.abc import Callable, Iterable, Iterator

from heal_observe.trajectory.dag import ROOT, Analysis, Phase, Step, StepType
from heal_observe.trajectory.phrases import phrase
from heal_observe.trajectory.wording import gist

Paint = Callable[[str, str], str]
"""Gives a text a style: a colour's name, `bold` or `dim`."""
_MOST_FINDINGS = 15
_MOST_RANGES = 8
_LABELS = {
    StepType.TASK_UNDERSTANDING: ("task", "magenta"),
    StepType.PROJECT_EXPLORATION: ("explore", "blue"),
    StepType.ENVIRONMENT_SETUP: ("setup", "cyan"),
    StepType.CODE_IMPLEMENTATION: ("code", "green"),
    StepType.TEST_VERIFICATION: ("test", "yellow"),
    StepType.DEBUGGING: ("debug", "red"),
    StepType.DOCUMENTATION: ("docs", "cyan"),
    StepType.PLANNING: ("plan", "magenta"),
}


def lines(analysis: Analysis, width: int, paint: Paint) -> Iterator[str]:
    steps, about = analysis.steps, phrase("terminal.about") * analysis.estimated
    yield paint(phrase("terminal.heading", agent=gist(analysis.agent, 5), session=gist(analysis.session, 12)), "bold")
    yield phrase("terminal.totals", turns=steps[-1].end_turn, steps=len(steps), tokens=analysis.tokens, about=about)
    digits, turn_digits = len(str(len(steps))), 2 * len(str(steps[-1].end_turn)) + 1
    labels = {kind: paint(f"{label:7}", colour) for kind, (label, colour) in _LABELS.items()}
    margin, last = digits + turn_digits + 29, None
    for step in steps:
        if (
            not last
            or step.sub_agent != last.sub_agent
            or (step.phase is Phase.ORIENTATION and last.phase != step.phase)
        ):
            yield ""
        if step.sub_agent and (not last or step.sub_agent != last.sub_agent):
            yield paint(phrase("terminal.sub_agent", name=gist(step.sub_agent, 2)), "bold")
        phase = paint(f"{'' if last and last.phase is step.phase else step.phase:14}", "bold")
        marks, turns = _marks(step), _ranges(range(step.start_turn, step.end_turn + 1))
        room = max(width - margin - len(marks) - 2, 40)
        title = step.title if len(step.title) <= room else f"{step.title[: room - 3].rstrip()}..."
        line = f"{phase}  {step.id:>{digits}}  {paint(f'{turns:{turn_digits}}', 'dim')}  {labels[step.type]}  {title}"
        yield f"{line}  {paint(marks, 'red' if step.failed else 'dim')}" if marks else line
        last = step
    yield ""
    yield from _waste(analysis, about, width, paint)
    if scores := analysis.scores:
        yield ""
        yield phrase("terminal.difficulty", score=scores.difficulty_score, reason=scores.difficulty_reasoning)
        yield phrase("terminal.quality", score=scores.quality_score, reason=scores.quality_reasoning)


def _marks(step: Step) -> str:
    marks = [phrase("terminal.failed")] * step.failed
    if step.parent_ids not in (ROOT, (step.id - 1,)):
        marks.append(phrase("terminal.after", steps=_ranges(step.parent_ids)))
    if step.backtrack:
        marks.append(phrase("terminal.undoes" if step.abandons else "terminal.backtrack", steps=_ranges(step.abandons)))
    return f"[{'; '.join(marks)}]" if marks else ""


def _waste(analysis: Analysis, about: str, width: int, paint: Paint) -> Iterator[str]:
    if not analysis.waste:
        yield phrase("terminal.no_waste")
        return
    share = analysis.wasted / (analysis.tokens or 1)
    yield paint(phrase("terminal.waste", about=about, tokens=analysis.wasted, share=share), "bold")
    for waste in analysis.waste[:_MOST_FINDINGS]:
        kind, plural = paint(phrase(f"kind.{waste.kind}"), "yellow"), "s" * (len(waste.steps) > 1)
        yield "  " + phrase("terminal.finding", kind=kind, tokens=waste.tokens, s=plural, steps=_ranges(waste.steps))
        yield textwrap.fill(waste.reason, max(width, 40), initial_indent="    ", subsequent_indent="    ")
    if rest := analysis.waste[_MOST_FINDINGS:]:
        yield "  " + phrase("terminal.more_findings", n=len(rest), tokens=sum(waste.tokens for waste in rest))


def _ranges(numbers: Iterable[int]) -> str:
    runs = list[list[int]]()
    for number in sorted(numbers):
        if runs and runs[-1][1] == number - 1:
            runs[-1][1] = number
        else:
            runs.append([number, number])
    shown = [str(first) if first == last else f"{first}-{last}" for first, last in runs[:_MOST_RANGES]]
    return ", ".join(shown) + ", ..." * (len(runs) > _MOST_RANGES)
