import random

import pytest

from heal_observe.drawing.layout import MOST_LANES, lay_out
from heal_observe.drawing.text import WIDTH, as_lines
from heal_observe.trajectory.dag import ROOT, Analysis, Phase, Step, StepType


def steps_after(*parents, title="Plan"):
    return [
        Step(n, StepType.PLANNING, title, n, n, "", "", own, Phase.REPAIR, (), False, False, 0, None, ())
        for n, own in enumerate([ROOT, *parents], 1)
    ]


def lines(steps, most=60):
    return list(as_lines(Analysis("s", "a", steps, [], False, []), most))


@pytest.mark.parametrize("seed", range(20))
def test_each_parent_is_drawn_or_named_and_no_line_runs_through_a_step(seed):
    chance = random.Random(seed)
    parents = ({max(n - chance.randrange(1, 2 + seed * 4), 1) for _ in range(3)} for n in range(2, 200))
    steps = steps_after(*(tuple(sorted(each)) for each in parents))[seed % 2 * 50 :]
    rows = {row.step.id: row for row in lay_out(steps)}
    for number, row in rows.items():
        assert sorted([*row.parents.values(), *row.far]) == [parent for parent in row.step.parent_ids if parent > 0]
        assert row.lane in range(MOST_LANES) and row.lane not in row.passing
        for lane, parent in row.parents.items():
            assert rows[parent].lane == lane
            assert all(lane in rows[between].passing for between in range(parent + 1, number))
        if (above := rows.get(number - 1)) and above.lane == row.lane:
            assert number - 1 in row.parents.values()


def test_text_shows_a_branch_and_its_fan_in():
    assert lines(steps_after((1,), (1,), (2, 3))) == [
        "repair         ●   1 plan    Plan",
        "               ├─● 2 plan    Plan",
        "               ● │ 3 plan    Plan",
        "               ◆─╯ 4 plan    Plan",
    ]


def test_the_text_of_a_long_session_is_bounded_and_says_what_it_leaves_out():
    shown = lines(steps_after(*((n,) for n in range(1, 5000)), title="A long\ntitle " * 99))
    assert (len(shown), shown[30]) == (61, "[steps 31 to 4,970 left out]")
    assert all(len(line) <= WIDTH and "\n" not in line for line in shown) and " 5000 " in shown[-1]
