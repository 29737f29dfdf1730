import importlib.metadata
from pathlib import Path

import msgspec
import pytest

from heal.evidence.telling import callers, telling_spans
from heal_sandbox.runner import Job
from heal_sandbox.spans import to_spans, traces_of

FILES = {
    "shop.py": """
        import asyncio, threading, time

        class Noisy:
            looked_at = 0
            def __init__(self):
                self.size = 3
            def __repr__(self):
                Noisy.looked_at += 1
                return "noisy"
            def __getattr__(self, name):
                Noisy.looked_at += 1
                raise AttributeError(name)

        def price(amount, *extras, rate=2):
            return amount * rate

        def identity(thing):
            return thing

        def parse(text):
            try:
                return int(text)
            except ValueError:
                return 0

        def strict(text):
            try:
                return int(text)
            finally:
                identity(text)

        def countdown(start):
            while start:
                yield start
                start -= 1

        async def fetch(key):
            await asyncio.sleep(0)
            return price(key)

        def in_thread():
            thread = threading.Thread(target=price, args=(7,))
            thread.start()
            thread.join()

        def work():
            block, began = b"x" * (200 << 20), time.process_time()
            while time.process_time() - began < 0.1:
                pass
    """,
    "test_shop.py": """
        import asyncio
        import pytest
        from shop import *

        def test_call():
            price(5, "wrapped", rate=3)

        def test_swallowed():
            for text in ["1"] * 10 + ["x"] + ["2"] * 10:
                parse(text)

        def test_raised():
            with pytest.raises(ValueError):
                strict("x")

        def test_generator():
            list(countdown(3))

        def test_async():
            asyncio.run(fetch(4))

        def test_thread():
            in_thread()

        def test_work():
            work()

        def test_noisy():
            identity(Noisy())
            identity([Noisy()])
            assert Noisy.looked_at == 0

        def test_many():
            for number in range(200_000):
                price(number)
            identity("y" * 1_000_000)
    """,
}


@pytest.fixture(scope="module")
def run(examiner):
    return examiner.bench.run("trace", examiner.with_files(FILES), Job(probes={"trace": None}))


def trace_of(run, test):
    return traces_of(run)[f"test_shop.py::test_{test}"]


def calls(run, test, function):
    return [call for call in trace_of(run, test).calls if call.name == function]


def test_a_span_holds_arguments_result_and_parent(run):
    [call] = calls(run, "call", "price")
    assert (call.arguments, call.result) == ({"amount": "5", "extras": "('wrapped',)", "rate": "3"}, "15")
    root, test, price = to_spans("test", trace_of(run, "call"))
    assert (price.parent.span_id, test.parent.span_id) == (test.context.span_id, root.context.span_id)


def test_an_exception_swallowed_among_many_good_calls_becomes_a_hint(run):
    [hint] = telling_spans("test", trace_of(run, "swallowed"))
    assert hint.message.startswith("parse(text='x') -> 0 swallowed ValueError: invalid literal")
    assert hint.place == "shop.py:22"


def test_an_exception_that_leaves_through_finally_is_not_swallowed(run):
    [call] = calls(run, "raised", "strict")
    assert (call.exception.type, call.swallowed) == ("ValueError", False)


def test_a_generator_is_one_span_with_what_it_yielded(run):
    [call] = calls(run, "generator", "countdown")
    assert (call.arguments, call.result) == ({"start": "3"}, "yielded 3, 2, 1")


def test_a_coroutine_is_one_span_across_its_awaits(run):
    [fetch], [price] = calls(run, "async", "fetch"), calls(run, "async", "price")
    assert fetch.result == "8"
    assert callers(trace_of(run, "async"), price) == ["test_async", "fetch", "price"]


def test_calls_in_other_threads_are_traced(run):
    assert [call.result for call in calls(run, "thread", "price")] == ["14"]


def test_cpu_and_memory_are_each_tests_own(run):
    busy, after = trace_of(run, "work"), trace_of(run, "noisy")
    assert busy.cpu_seconds >= 0.1
    assert busy.peak_bytes > 200 << 20 > after.peak_bytes


def test_tracing_calls_no_repr_or_getattr_of_the_projects(run):
    assert run.failures == {}
    assert calls(run, "noisy", "identity")[0].result == "Noisy(size=3)"


def test_a_trace_is_bounded_and_keeps_the_tests_last_calls(run):
    assert len(msgspec.json.encode(trace_of(run, "many"))) < 5000
    assert calls(run, "many", "identity")[0].result.startswith("'yyy")


def test_the_projects_own_spans_are_kept(examiner):
    names = ("opentelemetry-api", "opentelemetry-sdk", "opentelemetry-semantic-conventions", "typing_extensions")
    library = {
        f"vendor/{file}": Path(file.locate()).read_bytes()
        for name in names
        for file in importlib.metadata.files(name)
        if file.suffix == ".py" or file.name in ("METADATA", "entry_points.txt")
    }
    source = """
        import sys
        sys.path.append("vendor")
        from opentelemetry import trace

        def test_charge():
            with trace.get_tracer("shop").start_as_current_span("charge", attributes={"cents": 5}) as span:
                span.set_status(trace.StatusCode.ERROR, "card declined")
    """
    tree = examiner.with_files({"test_pay.py": source}).with_files(library)
    [trace] = traces_of(examiner.bench.run("trace", tree, Job(["test_pay.py"], probes={"trace": None}))).values()
    assert "the project's span charge(cents=5) raised Error: card declined" in [
        h.message for h in telling_spans("", trace)
    ]
