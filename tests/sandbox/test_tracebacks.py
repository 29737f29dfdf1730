"""heal finds a frame's line in its own way, and the traceback must still be pytest's."""

import subprocess
import sys

from heal_sandbox.runner import Job
from support.benches import opened
from support.projects import AREA

LIBRARY = """
import functools

def logged(function):
    @functools.wraps(function)
    def call(*arguments):
        return function(*arguments)
    return call

class Prices:
    @logged
    def of(self, name):
        try:
            return (lambda table: table[name])({
                "tea": 3,
            })
        except KeyError as error:
            raise ValueError(
                f"no price for {name}"
            ) from error
"""
TESTS = """
import pytest
from prices import Prices

@pytest.fixture
def broken():
    return Prices().of("milk")

def expect(value):
    __tracebackhide__ = True
    assert value == 4

def test_chained():
    Prices().of("caf\u00e9")

def test_in_a_fixture(broken):
    pass

def test_over_several_lines():
    assert [
        Prices().of("tea"),
    ] == [4]

def test_hidden():
    expect(Prices().of("tea"))

def test_without_source():
    exec("1 / 0")

def test_with_a_line_that_is_no_number():
    raise SyntaxError("bad", (__file__, "1", 1, "x"))
"""


def test_each_failure_reads_as_in_plain_pytest(project):
    with opened(project.write({"prices.py": LIBRARY, "test_prices.py": TESTS})) as (_, tree, bench):
        failures = bench.run("suite", tree, Job()).failures
    command = [sys.executable, "-m", "pytest", "--tb=short", "-p", "no:cacheprovider"]
    # With no variables, since pytest says more where it sees CI.
    plain = subprocess.run(command, cwd=tree.root, env={}, capture_output=True, text=True).stdout
    assert len(failures) == 6
    assert [test for test, failure in failures.items() if failure.text not in plain] == []


def test_a_failure_is_described_without_pytests_terminal_too(project):
    with opened(project.write(AREA), pytest_args=("-p", "no:terminal")) as (_, tree, bench):
        failures = bench.run("suite", tree, Job()).failures
    assert {failure.error for failure in failures.values()} == {"AssertionError"}
