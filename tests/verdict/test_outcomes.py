import pytest

from heal.verdict import outcomes
from heal.verdict.baseline import Baseline
from heal.verdict.slowdown import slowed
from heal.workspace.suite import Suite
from heal_sandbox import results
from support.trees import tree_in_memory

FAILURE = results.Failure(error="AssertionError", message="no")
PHASES = {
    "passed": ["setup passed", "call passed", "teardown passed"],
    "cut short": ["setup passed", "call passed"],
    "skipped": ["setup skipped"],
    "xfailed": ["setup passed", "call xfailed"],
    "failed": ["call failed"],
    "uncollected": ["collect failed"],
}


def run_of(ends, seconds=0.0):
    def result(test, end):
        failure = FAILURE if end in ("failed", "uncollected") else None
        return results.Result(test=test, phases=frozenset(PHASES[end]), failure=failure, seconds=seconds)

    return results.TestRun({test: result(test, end) for test, end in ends.items() if end != "absent"})


def baseline_of(ends):
    run = run_of(ends)
    return Baseline(run, Suite(run, tree_in_memory({"t.py": "\ndef a(): ...\n"})), run.failures)


@pytest.mark.parametrize("end", ["cut short", "skipped", "xfailed", "failed", "absent"])
def test_only_an_explicit_pass_mends_a_target_or_keeps_a_passing_test(end):
    baseline, run = baseline_of({"t.py::a": "failed", "t.py::b": "passed"}), run_of({"t.py::a": end, "t.py::b": end})
    assert [(found.rule, found.test) for found in outcomes.unmended(baseline, run, ())] == [(1, "t.py::a")]
    assert outcomes.regressed(baseline, run) == ["t.py::b"]


@pytest.mark.parametrize(("end", "unmended"), [("passed", []), ("failed", ["t.py::a"]), ("skipped", ["t.py"])])
def test_the_tests_that_a_collection_error_hid_are_targets(end, unmended):
    found = outcomes.unmended(baseline_of({"t.py": "uncollected"}), run_of({"t.py::a": end}), ())
    assert [finding.test for finding in found] == unmended


def test_an_edit_may_rename_cases_but_not_drop_them():
    baseline = baseline_of({"t.py::a[1]": "failed", "t.py::a[2]": "passed"})
    renamed = run_of({"t.py::a[3]": "passed", "t.py::a[2]": "passed"})
    assert outcomes.renamed_by_edit(baseline, renamed, {"t.py"}) == {"t.py::a[1]"}
    assert not outcomes.renamed_by_edit(baseline, renamed, set())
    assert not outcomes.renamed_by_edit(baseline, run_of({"t.py::a[2]": "passed"}), {"t.py"})


@pytest.mark.parametrize(("then", "now", "slow"), [(0.01, 0.9, False), (1, 9, False), (0.1, 1.2, True)])
def test_slower_means_ten_times_and_a_whole_second(then, now, slow):
    assert slowed(["a"], run_of({"a": "passed"}, then), run_of({"a": "passed"}, now)) == ["a"] * slow


@pytest.mark.parametrize(("line", "unverified"), [(1, ["t.py::a"]), (2, [])], ids=["old line", "the patch's line"])
def test_a_hidden_test_is_unverified_only_if_the_patch_did_not_bring_its_need(line, unverified):
    tree = tree_in_memory({"lib.py": "fetch()\n"}).with_files({"lib.py": b"fetch()\nlook_up()\n"})
    frames = [results.Frame(path="lib.py", line=line, function="f")]
    offline = results.Failure(error="gaierror", message="", needs_network=True, frames=frames)
    run = results.TestRun(
        {"t.py::a": results.Result(test="t.py::a", phases=frozenset(["call failed"]), failure=offline)}
    )
    assert list(outcomes.unverifiable(baseline_of({"t.py": "uncollected"}), run, tree)) == unverified
