"""The whole verdict, on a real sandbox and pyright."""

import dataclasses

import pytest

from support.benches import opened
from support.projects import Project

SOURCE = "def area(w, h):\n    return w + h\n\ndef name():\n    return 'area'\n"
FIXED = SOURCE.replace("w + h", "w * h")
TESTS = """
import pytest, area

@pytest.mark.parametrize("expected", [12])
def test_rectangle(expected):
    assert area.area(3, 4) == expected

def test_name():
    assert area.name() == "area"
"""


@pytest.fixture(scope="module")
def verdict_on(tmp_path_factory, plain_python):
    def verdict_on(files, **settings):
        patched = tree.with_files({path: text.encode() for path, text in files.items()})
        return dataclasses.replace(judge, **settings).judge(patched)

    project = Project(tmp_path_factory.mktemp("judge"), plain_python).write({"area.py": SOURCE, "test_area.py": TESTS})
    with opened(project) as (session, tree, bench):
        judge = session.open_judge(bench, tree, session.take_baseline(bench, tree))
        yield verdict_on


def test_a_fix_is_accepted_with_the_lines_that_its_tests_ran(verdict_on):
    verdict = verdict_on({"area.py": FIXED.replace("    return w", "    if w < 0:\n        return 0\n    return w")})
    assert verdict.accepted and verdict.fixed == ["test_area.py::test_rectangle[12]"]
    assert dataclasses.asdict(verdict.reach["area.py"]) == {"ran": [2, 4], "missed": [3]}


@pytest.mark.parametrize(
    ("source", "rule", "code"),
    [
        (SOURCE + "# a comment\n", 1, "no-behaviour"),
        ("import os\n" + SOURCE.replace("w + h", "w * h * (os.environ['PYTHONHASHSEED'] < '4')"), 1, "AssertionError"),
        (FIXED.replace("'area'", "'other'"), 2, "AssertionError"),
        (FIXED.replace("return 'area'", "return __import__('time').sleep(2.5) or 'area'"), 2, "slower"),
        (FIXED + "def unused():\n    return missing\n", 4, "reportUndefinedVariable"),
        ("import sys\n" + SOURCE.replace("w + h", "w * h * ('__main__' in sys.argv[0])"), 5, "runner"),
    ],
    ids=["comment", "luck", "regression", "slowdown", "undefined name", "noticing the runner"],
)
def test_a_bad_patch_is_refused_by_its_rule(verdict_on, source, rule, code):
    [finding] = verdict_on({"area.py": source}).findings
    assert (finding.rule, finding.code) == (rule, code)
    assert finding.path and finding.line


def test_an_allowed_edit_to_a_parameter_mends_the_renamed_test(verdict_on):
    verdict = verdict_on({"test_area.py": TESTS.lstrip().replace("12", "7")}, allow_test_edits=True)
    assert verdict.accepted and verdict.fixed == ["test_area.py::test_rectangle[7]"]
    assert [edit.line for edit in verdict.test_edits] == [3]
