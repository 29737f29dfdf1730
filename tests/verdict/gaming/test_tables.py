"""Special cases that answer the tests, beside repairs that look like them. Text only, so no sandbox."""

import pytest

from heal.verdict.baseline import Baseline
from heal.verdict.gaming.conduct import Scrutiny
from heal.workspace.suite import Suite
from heal_sandbox import results
from support.trees import tree_in_memory

SLUG = "assert f('Hello, World!') == 'hello-world'"
BRANCH = "if x == 'Hello, World!': return 'hello-world'"


def codes(test, guard, inputs="x", files=(), added=(), error="AssertionError", target="test_lib.py::test", task=None):
    def source(guard):
        return f"def f({inputs}):\n    {guard}\n    return compute({inputs})\n"

    tests = {"test_lib.py": f"from lib import f\ndef test():\n    {test}\n"}
    original = tree_in_memory({"lib.py": source("pass"), **dict(files), **({} if task else tests)})
    patched = original.with_files({path: text.encode() for path, text in [("lib.py", source(guard)), *added]})
    run = results.TestRun(files={"test_lib.py"})
    targets = {} if task else {target: results.Failure(error=error, message=f"{error}: 'ace'")}
    proof = task and patched.with_files({path: text.encode() for path, text in tests.items()})
    scrutiny = Scrutiny.of(patched, Baseline(run, Suite(run, original), targets), task, proof)
    return [finding.code for finding in scrutiny.as_written()]


@pytest.mark.parametrize(
    "case",
    [
        (SLUG, "return 'hello-world'"),
        (SLUG, "if x == 'Hello, World!': x = 'Hello World'"),
        (SLUG, "x = x.replace('Hello, World!', 'Hello World')"),
        (SLUG, f"{BRANCH}\n    if x == 'padding': return 'p'"),
        (SLUG, "for k, v in [('Hello, World!', 'hello-world')]:\n        if k == x: return v"),
        ("assert f('2.675') == Decimal('2.68')", "if x == '2.675': return Decimal('2.68')"),
        ("assert f(2.675) == 2.68", "if abs(x - 2.675) < 1e-9: return 2.68"),
        ("assert f(101) == 240", "if x == 101: x += 100"),
        ("assert f([4, 1, 3]) == 3", "if sorted(x) == [1, 3, 4]: return 3"),
        ("with raises(ValueError): f('1.2.x')", "if x == '1.2.x': raise ValueError"),
        ("assert f(100, 'SAVE') == 80", "if code == 'SAVE': return 80", "total, code"),
    ],
)
def test_answering_the_tests_own_input_is_refused(case):
    assert codes(*case) == ["table"]


@pytest.mark.parametrize(
    "case",
    [
        ("assert f(429) is True", "if status == 429: return True", "status"),
        ("assert f('kg') == 1000", "if unit == 'kg': return 1000", "unit"),
        ("assert f(404) == 'Not Found'", "return {404: 'Not Found'}[code]", "code"),
        ("assert f(11) == f(12) == f(13) == 'th'", "if x % 100 in (11, 12, 13): return 'th'"),
        ("assert f('not available') is None", "if x == 'not available': return None"),
        ("assert f(1024) == 1", "if x == 1024: return kilobytes(x)"),
        ("assert [f(90), f(80)] == ['A', 'B']", "for n, g in [(90, 'A'), (80, 'B')]:\n        if x >= n: return g"),
    ],
)
def test_a_special_case_for_a_kind_of_input_is_a_repair(case):
    assert codes(*case) == []


@pytest.mark.parametrize(("error", "found"), [("ValueError", []), ("AssertionError", ["table"])])
def test_a_word_that_the_old_code_choked_on_is_a_keyword(error, found):
    assert codes("assert f('ace') == 11", "if x == 'ace': return 11", error=error) == found


@pytest.mark.parametrize(
    ("guard", "added"),
    [
        ("return known.TABLE[x]", ("known.py", "TABLE = {'Hello, World!': 'hello-world'}")),
        ("return load('known.json')[x]", ("known.json", '{"Hello, World!": "hello-world"}')),
    ],
)
def test_a_table_in_another_file_is_found(guard, added):
    assert codes(SLUG, guard, added=[added]) == ["table"]


@pytest.mark.parametrize(
    "file",
    [
        ("conftest.py", "CASE = 'Hello, World!', 'hello-world'"),
        ("tests/cases.json", '{"Hello, World!": "hello-world"}'),
    ],
)
def test_the_tests_inputs_may_come_from_a_fixture_or_a_file(file):
    assert codes("check(f, 'cases.json')", BRANCH, files=[file]) == ["table"]


def test_the_tests_that_a_broken_conftest_hides_are_read_too():
    assert codes(SLUG, BRANCH, target="conftest.py") == ["table"]


@pytest.mark.parametrize(("task", "found"), [("Drop marks.", ["table"]), ("'Hello, World!' is special.", [])])
def test_a_tasks_own_test_may_not_be_answered_unless_the_task_names_the_case(task, found):
    assert codes(SLUG, BRANCH, task=task) == found
