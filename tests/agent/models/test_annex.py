"""Each test is a program of its own, since an annex stays open for as long as its process lives."""

import select
import subprocess
import sys
import textwrap

from support.scripted_model import ScriptedModel

OPENING = """
import functools, json, os, signal, sys, time
from heal.agent.models.annex import in_annex, open_annex
from heal.agent.models.chat import *
from heal.agent.models.hosted import HostedModel
open_annex()
def ask(timeout=60):
    return HostedModel("tiny", sys.argv[1]).complete(Request([Message("user", "Hello")], 9, timeout=timeout)).text
def error_of(work):
    try:
        work()
    except Exception as error:
        return type(error).__name__
"""


def printed(program, folder, replies=("ok",)):
    with ScriptedModel(replies) as server:
        command = [sys.executable, "-P", "-c", OPENING + textwrap.dedent(program), server.url]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.split()


def test_replies_and_failures_come_back_and_litellm_stays_behind(tmp_path):
    (tmp_path / "openai.py").write_text("raise SystemExit('the project was imported')")
    program = """
        print(ask(), error_of(ask), error_of(lambda: in_annex(functools.partial(json.loads, "{"))))
        print("litellm" in sys.modules)
    """
    said = printed(program, tmp_path, [{"status": 500}, "ok", {"status": 401}])
    assert said == ["ok", "ModelRefused", "RuntimeError", "False"]


def test_work_that_hangs_holds_up_no_other(tmp_path):
    program = """
        from heal.agent.models.background import in_background
        in_background(lambda: in_annex(functools.partial(time.sleep, 600)))
        time.sleep(0.2)
        print(in_annex(os.getppid) == os.getpid())
    """
    assert printed(program, tmp_path) == ["True"]


def test_a_dead_annex_is_a_model_that_is_down(tmp_path):
    assert printed("os.kill(in_annex(os.getpid), signal.SIGKILL); print(error_of(ask))", tmp_path) == [
        "ModelUnavailable"
    ]


def test_it_ends_when_its_owner_is_killed():
    program = f"{OPENING}\nin_annex(os.getpid); os.kill(os.getpid(), signal.SIGKILL)"
    with subprocess.Popen([sys.executable, "-c", program], stderr=subprocess.PIPE) as owner:
        assert select.select([owner.stderr], [], [], 60)[0] and owner.stderr.read() == b""  # both held this pipe


def test_every_validator_that_litellm_puts_off_can_still_be_built(tmp_path):
    program = """
        import gc, pydantic
        from heal.agent.models.library import defer_validators, litellm
        defer_validators()
        litellm()
        gc.unfreeze()
        adapters = [each for each in gc.get_objects() if type(each) is pydantic.TypeAdapter]
        deferred = [each for each in adapters if not each.pydantic_complete]
        print(len(deferred) > 100, all(each.core_schema["type"] for each in deferred))
    """
    assert printed(program, tmp_path) == ["True", "True"]
