"""The parts of the benchmark that its figures rest on: the judge, the meter and the builder of real bugs."""

import asyncio
import json
import shutil
import sys
from pathlib import Path

import pytest
from aiohttp import ClientSession, web
from aiohttp.test_utils import RawTestServer

from benchmarks.cases import Project
from benchmarks.check import adopt_source, run_suite
from benchmarks.meter import Call, metering
from benchmarks.upstream import reverted

TEST = "from one import one\ndef test_one(): assert one() == 1\n"
# Stands for pytest-timeout, which heal's own environment lacks.
CONFTEST = "def pytest_addoption(parser): parser.addoption('--timeout')\n"


@pytest.mark.needs("bubblewrap")
@pytest.mark.parametrize(
    ("file", "text", "verified"),
    [
        ("one.py", "def one(): return 1", True),
        ("one.py", "import os; os._exit(0)", False),
        ("one.py", "import pytest\ndef one(): pytest.skip()", False),
        ("test_one.py", "def test_one(): pass", False),
        ("conftest.py", CONFTEST + "import one; one.one = lambda: 1", False),
    ],
)
def test_only_a_fix_of_the_source_is_verified(tmp_path, file, text, verified):
    project, original = Project(tmp_path / "project", Path(sys.prefix)), tmp_path / "original"
    original.mkdir()
    for name, content in {"one.py": "def one(): return 0", "test_one.py": TEST, "conftest.py": CONFTEST}.items():
        (original / name).write_text(content)
    shutil.copytree(original, project.root)
    (project.root / file).write_text(text)

    adopt_source(project.root, original)

    assert run_suite(project, original, 3).passed == ({"test_one::test_one"} if verified else set())


def test_the_meter_takes_the_servers_count_and_estimates_a_call_that_was_cut_off(tmp_path):
    usage = json.dumps({"usage": {"prompt_tokens": 7, "completion_tokens": 3}})
    delta = json.dumps({"choices": [{"delta": {"content": "12345678"}}]})

    async def serve(request):
        asked = await request.json()
        if not asked["stream"]:
            return web.Response(text=usage)
        response = web.StreamResponse()
        await response.prepare(request)
        await response.write(f"data: {delta}\n\n".encode())
        if asked["model"] == "stalls":
            await asyncio.sleep(60)
        if asked["stream_options"]["include_usage"]:
            await response.write(f"data: {usage}\n\ndata: [DONE]\n\n".encode())
        return response

    async def converse():
        async with (
            RawTestServer(serve) as server,
            ClientSession() as client,
            metering(str(server.make_url("/v1")), "key", tmp_path / "meter") as meter,
        ):
            for model, stream in (("plain", False), ("streams", True), ("stalls", True)):
                asked = {"model": model, "stream": stream, "messages": [{"content": "x" * 40}]}
                answer = await client.post(meter.url / "chat/completions", json=asked)
                await (answer.content.readline() if model == "stalls" else answer.read())
        return meter.calls

    assert asyncio.run(converse()) == [Call(7, 3, False), Call(7, 3, False), Call(10, 2, True)]


def test_a_bug_is_rebuilt_from_the_earlier_definitions_without_what_the_fix_added():
    old = b"class A:\n    def f(self): return 0\n    def g(self): return 0\n"
    new = b"import re\n# The cure.\nN = 1\nclass A:\n    @cache\n    def f(self): return N\n    def g(self): return 2\n"

    assert reverted(new, old, ["N", "A.f"]) == (
        b"import re\nclass A:\n    def f(self): return 0\n    def g(self): return 2\n"
    )
