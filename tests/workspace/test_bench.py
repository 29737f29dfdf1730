import threading

from heal.verdict.baseline import take_baseline
from heal.workspace.bench import RESTING_SECONDS
from heal_sandbox.results import Outcome
from heal_sandbox.runner import Job
from support.benches import opened
from support.projects import AREA

LOOK = "import os; print(sorted(name.split('.')[0] for name in os.listdir('__pycache__')), os.listdir('/tmp'))"


def test_the_next_sandbox_has_the_targets_compiled_and_nothing_of_the_last(project):
    with opened(project.write(AREA)) as (_, tree, bench):
        take_baseline(bench, tree)
        bench.run("a candidate", tree, Job(script="open('/tmp/litter', 'w')"))
        bench.prepare_fresh()
        bench.take_fresh()
        assert bench.untouched
        seen = bench.run("look", tree, Job(script=LOOK)).output
    assert seen.startswith("['area', 'test_area']") and "litter" not in seen


def test_the_next_sandbox_starts_only_once_this_one_rests(project, monkeypatch):
    with opened(project.write(AREA)) as (_, tree, bench):
        take_baseline(bench, tree)
        started, start = threading.Event(), bench.sandbox.start
        monkeypatch.setattr(bench.sandbox, "start", lambda cell: started.set() or start(cell))
        bench.prepare_fresh()
        bench.run("a slow candidate", tree, Job(script=f"import time; time.sleep({3 * RESTING_SECONDS})"))
        assert not started.is_set()
        assert started.wait(60)


def test_a_test_that_prints_much_is_not_held_up(project):
    loud = "def test_loud():\n    for _ in range(600_000):\n        print('x' * 99)\n"
    with opened(project.write({"test_loud.py": loud}), pytest_args=("-s",)) as (_, tree, bench):
        assert bench.run("suite", tree, Job(timeout=5)).outcome("test_loud.py::test_loud") is Outcome.PASSED
