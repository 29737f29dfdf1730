"""The DAG as HTML with SVG. It works with static/dag.css alone, and static/dag.js adds zooming and keys."""

from collections import Counter, defaultdict
from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from heal_observe.drawing.layout import TYPE_NAMES, Row, children_of, lay_out
from heal_observe.stats.figures import amount, percent
from heal_observe.trajectory.dag import Analysis, Step, StepType, Waste, WasteKind
from heal_observe.trajectory.phrases import phrase

STATIC = Path(__file__).with_name("static")
_ROW, _LANE, _MARGIN, _BEND = 30, 20, 34, 14  # In pixels. A row is as high in dag.css.
_MOST_STRETCHES = 200


@dataclass(frozen=True)
class _Stretch:
    """A column of the map."""

    first: int
    type: StepType
    wasted: bool


def draw(
    analysis: Analysis,
    part: slice | None = None,
    elsewhere: Callable[[int], str] = lambda _: "",
    replay: Callable[[Step], str] | None = None,
) -> Markup:
    """`part` chooses a stretch of the steps, and `elsewhere` gives the address of the page that has another one."""
    steps = analysis.steps[part or slice(None)]
    rows, first = lay_out(steps), steps[0].id
    places = {row.step.id: (_x(row.lane), (row.step.id - first) * _ROW + _ROW // 2) for row in rows}
    wasted = defaultdict[int, list[Waste]](list)
    for waste in analysis.waste:
        for step in waste.steps:
            wasted[step].append(waste)

    def address(step: int) -> str:
        return f"{'' if step in places else elsewhere(step)}#step-{step}"

    picture = _templates().get_template("dag.html.j2")
    return Markup(
        picture.render(
            analysis=analysis,
            rows=rows,
            places=places,
            lines={row.step.id: _lines(row, places) for row in rows},
            arcs=list(_arcs(steps, places)),
            width=_x(max(row.lane for row in rows) + 1),
            height=len(rows) * _ROW,
            stretches=_stretches(steps, wasted),
            wasted=wasted,
            undone={step for each in analysis.steps for step in each.abandons},
            children=children_of(analysis.steps),
            names=TYPE_NAMES,
            address=address,
            replay=replay,
        )
    )


def stylesheet() -> Markup:
    """For a file that has to stand alone."""
    return Markup(f"<style>{(STATIC / 'dag.css').read_text('utf-8')}</style>")


def waste_name(kind: WasteKind) -> str:
    return phrase(f"kind.{kind}")


def _x(lane: int) -> int:
    return _MARGIN + lane * _LANE


def _lines(row: Row, places: dict[int, tuple[int, int]]) -> str:
    """A path down each parent's lane, which turns in at the step's row."""
    x, y = places[row.step.id]
    return "".join(
        f"M{start} {top}V{y}"
        if start == x
        else f"M{start} {top}V{y - _BEND}Q{start} {y} {start + (_BEND if start < x else -_BEND)} {y}H{x}"
        for start, top in (places[parent] for parent in row.parents.values())
    )


def _arcs(steps: Sequence[Step], places: dict[int, tuple[int, int]]) -> Iterator[str]:
    """From each backtrack, round the left margin, to the first step that it takes back."""
    for step in steps:
        if undone := [places[each] for each in sorted(step.abandons) if each in places]:
            (x, y), (end, top) = places[step.id], undone[0]
            yield f"M{x} {y}H20Q10 {y} 10 {y - 10}V{top + 10}Q10 {top} 20 {top}H{end - 9}m-5 -4l5 4l-5 4"


def _stretches(steps: Sequence[Step], wasted: Container[int]) -> list[_Stretch]:
    size = -(-len(steps) // _MOST_STRETCHES)
    return [
        _Stretch(own[0].id, Counter(s.type for s in own).most_common(1)[0][0], any(s.id in wasted for s in own))
        for own in (steps[start : start + size] for start in range(0, len(steps), size))
    ]


@cache
def _templates() -> Environment:
    loader = PackageLoader("heal_observe.drawing")
    templates = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    filters: dict[str, Any] = {f.__name__: f for f in (amount, percent, waste_name)}
    templates.filters.update(filters)
    return templates
