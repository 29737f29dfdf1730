from concurrent.futures import ThreadPoolExecutor

import msgspec

from heal.agent.memory import LONGEST_FACTS, Fix, Memory, Problem, known_fixes, similar_fix
from heal.evidence.diagnostic import Diagnostic, Source


def problem(*tests, error="AssertionError", task=None):
    return Problem.of([Diagnostic(Source.PYTEST, error, "it failed", test=test) for test in tests], task)


def fix(for_problem, diff="diff"):
    return Fix(problem=for_problem, diff=diff, files=frozenset(["a.py"]), run_id="run")


def test_a_fix_is_known_only_if_all_its_failures_are_back_under_the_same_task():
    one, both, tasked = fix(problem("a")), fix(problem("a", "b")), fix(problem("a", task="and add X"))
    assert known_fixes([one, both, tasked], problem("a")) == [one]
    assert known_fixes([one, both, tasked], problem("a", "b", "c")) == [both, one]


def test_a_fix_is_similar_by_its_test_or_by_its_exception_in_a_suspects_file():
    assertion, key_error = fix(problem("a[1]")), fix(problem("b", error="KeyError"))
    assert similar_fix([assertion, key_error], problem("a[2]"), []) == assertion
    assert similar_fix([assertion, key_error], problem("c", error="KeyError"), ["a.py"]) == key_error
    assert similar_fix([assertion, key_error], problem("c"), ["a.py"]) is None


def test_runs_side_by_side_lose_nothing(tmp_path):
    def work(number):
        Memory(tmp_path).remember(fix(problem("a"), f"diff {number}"))
        Memory(tmp_path).add_fact(f"fact {number % 10}")

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(40)))
    assert (len(Memory(tmp_path).fixes()), len(Memory(tmp_path).facts().splitlines())) == (40, 10)


def test_damaged_and_newer_fixes_are_passed_over(tmp_path):
    memory = Memory(tmp_path)
    memory.remember(fix(problem("a")))
    (tmp_path / "fixes/torn.json").write_text("{")
    (tmp_path / "fixes/newer.json").write_text(msgspec.json.encode(fix(problem("b"))).decode().replace(":1,", ":2,"))
    assert [found.problem for found in memory.fixes()] == [problem("a")]


def test_a_persons_notes_are_kept_and_a_full_file_takes_no_more(tmp_path):
    memory = Memory(tmp_path)
    memory.facts_file.write_bytes(b"\xef\xbb\xbf# Mine\r\nno line end")
    assert memory.add_fact("two\nlines")
    assert memory.facts() == "# Mine\nno line end\n- two lines"
    memory.facts_file.write_text("x" * LONGEST_FACTS)
    assert not memory.add_fact("one more")


def test_each_project_has_its_own_memory(tmp_path):
    assert Memory.of(tmp_path / "a/app", tmp_path) != Memory.of(tmp_path / "b/app", tmp_path)
