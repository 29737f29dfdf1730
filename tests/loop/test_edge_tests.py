import pytest

from support.projects import AREA, AREA_FIX, edit
from support.repairs import repaired


def edge_test(assertion):
    return edit("test_edges.py", "", f"from area import area\n\ndef test_edge():\n    assert {assertion}")


@pytest.mark.slow
def test_edge_tests_that_pass_are_delivered_with_the_fix(project):
    replies = [AREA_FIX, edge_test("area(0, 5) == 5"), edge_test("area(0, 5) == 0")]
    done = repaired(project.write(AREA), replies, edge_tests=True, max_iterations=1)

    assert done.result.status == "healed" and "Added 1 edge test" in done.result.reason
    assert "area(0, 5) == 0" in project.read("test_edges.py")
    assert "assert 0 == 5" in done.prompts[2]


def test_a_fix_that_fails_its_edge_tests_is_saved_but_not_applied(project):
    done = repaired(project.write(AREA), [AREA_FIX, edge_test("area(-1, 5) == 5"), "No more."], edge_tests=True)

    assert done.result.status == "degraded" and project.changes == []
    assert "test_edges.py::test_edge" in done.result.reason and "heal apply" in done.result.reason
    assert "width * height" in done.run.patch.read_text() and "test_edges" not in done.run.patch.read_text()


@pytest.mark.slow
def test_a_fix_whose_edge_tests_cannot_be_had_is_delivered_with_a_word(project):
    done = repaired(project.write(AREA), [AREA_FIX], edge_tests=True, max_calls=1)
    assert done.result.status == "healed" and "No edge tests were added: the cap of 1" in done.result.reason
