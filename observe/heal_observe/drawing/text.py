"""The DAG as lines of text, for a terminal or a block of code."""

from collections.abc import Iterator

from heal_observe.drawing.layout import TYPE_NAMES, Row, lay_out
from heal_observe.trajectory.dag import Analysis

WIDTH = 100
_LEAST_TITLE = 30
_MOST_NAMED = 3
# By whether the lane goes on below, and whether the turn to the step leads left and right of it.
_JOINTS = {
    (True, False, True): "├",
    (True, True, False): "┤",
    (True, True, True): "┼",
    (False, False, True): "╰",
    (False, True, False): "╯",
    (False, True, True): "┴",
}


def as_lines(analysis: Analysis, most: int) -> Iterator[str]:
    """Of more than `most` steps, the middle ones are left out."""
    rows = lay_out(analysis.steps)
    cut = range(most // 2, len(rows) - most // 2) if len(rows) > most else range(0)
    wasted = {step for waste in analysis.waste for step in waste.steps}
    lanes, digits = max(row.lane for row in rows) + 1, len(str(len(rows)))
    for index, row in enumerate(rows):
        if index in cut:
            if index == cut.start:
                yield f"[steps {cut.start + 1:,} to {cut.stop:,} left out]"
            continue
        step, marks = row.step, _marks(row, row.step.id in wasted)
        phase = step.phase if row.opens_phase or index == cut.stop else ""
        start = f"{phase:14} {_graph(row, lanes)} {step.id:>{digits}} {TYPE_NAMES[step.type]:7} "
        room, title = max(WIDTH - len(start) - len(marks), _LEAST_TITLE), " ".join(step.title.split())
        yield start + (title if len(title) <= room else f"{title[: room - 1].rstrip()}…") + marks


def _graph(row: Row, lanes: int) -> str:
    left, right = min([row.lane, *row.parents]), max([row.lane, *row.parents])

    def cell(lane: int) -> str:
        if lane == row.lane:
            return "◆" if row.step.fan_in else "●"
        if lane in row.parents:
            return _JOINTS[lane in row.passing, lane > left, lane < right]
        return "│" if lane in row.passing else "─" if left < lane < right else " "

    return "".join(cell(lane) + ("─" if left <= lane < right else " ") for lane in range(lanes))[:-1]


def _marks(row: Row, wasted: bool) -> str:
    step = row.step
    undoes = f"undoes {_named(step.abandons)}" if step.abandons else "backtracks"
    marks = {"failed": step.failed, undoes: step.backtrack, f"after {_named(row.far)}": row.far, "waste": wasted}
    shown = [mark for mark, applies in marks.items() if applies]
    return f" [{'; '.join(shown)}]" if shown else ""


def _named(steps: tuple[int, ...]) -> str:
    return ", ".join(map(str, steps[:_MOST_NAMED])) + ", …" * (len(steps) > _MOST_NAMED)
