from hypothesis import given, settings
from hypothesis import strategies as st

from heal.evidence.diagnostic import Diagnostic, Source
from heal.evidence.fingerprint import fingerprint

quick = settings(derandomize=True, max_examples=100, deadline=None)
NOISY = "<Job at {address:#x}> in /tmp/pytest-of-me/pytest-{n}/{word} took {n}.25 s at job.py:{n}, id {uuid}"


def failure(message, test="test_a.py::test_a", code="AssertionError", line=1):
    return Diagnostic(Source.PYTEST, code, message, "job.py", line, test)


noise = st.builds(
    NOISY.format, address=st.integers(1 << 24, 1 << 48), n=st.integers(0, 9999), word=st.text("abc_1"), uuid=st.uuids()
)


@quick
@given(noise, noise, st.integers(1, 999))
def test_lines_addresses_temporary_paths_and_timings_do_not_count(one, other, line):
    assert fingerprint([failure(one)]) == fingerprint([failure(other, line=line)])


@quick
@given(st.integers(), st.integers())
def test_another_wrong_value_is_another_failure(one, other):
    same = fingerprint([failure(f"assert {one} == 14")]) == fingerprint([failure(f"assert {other} == 14")])
    assert same == (one == other)


@quick
@given(st.lists(st.text()).flatmap(lambda texts: st.tuples(st.just(texts), st.permutations(texts))))
def test_the_order_of_failures_does_not_count(orders):
    assert len({fingerprint(map(failure, order)) for order in orders}) == 1


def test_another_test_or_error_is_another_failure():
    failures = [failure("x"), failure("x", test="test_a.py::test_b"), failure("x", code="KeyError")]
    assert len({fingerprint([one]) for one in failures}) == 3
