import pytest

from support.environments import make_environment
from support.scripted_model import ScriptedModel


def doctor(project, reply, *arguments):
    with ScriptedModel([reply]) as model:
        return project.heal("doctor", "--model", "openai/scripted", "--api-base", model.url, *arguments)


def test_all_is_well(project):
    answer = doctor(project, "OK")
    assert answer.code == 0
    assert [line.split()[:2] for line in answer.stdout.splitlines()] == [
        ["ok", part] for part in ("sandbox", "interpreter", "pyright", "model")
    ]


@pytest.mark.slow
def test_each_broken_part_comes_with_its_remedy(project):
    python = make_environment(project.scratch / "bare", ())
    answer = doctor(project, {"status": 401}, "--python", python)
    assert answer.code == 2
    assert "install pytest there" in answer.stdout
    assert "OPENAI_API_KEY" in answer.stdout
