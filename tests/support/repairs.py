"""A whole repair in this process, on a real sandbox and a scripted model: litellm is imported only once."""

import functools
import json
import os
from dataclasses import dataclass
from unittest import mock

from heal.loop.follow_ups import NextTurn
from heal.loop.repair import repair
from heal.loop.result import Result
from heal.loop.runs import RunFolder
from heal.loop.session import carry_through, open_session
from heal.loop.settings import Settings
from support.scripted_model import ScriptedModel


@dataclass
class Repaired:
    result: Result
    run: RunFolder
    prompts: list
    requests: list

    @property
    def strategies(self):
        return [iteration.strategy for iteration in self.result.iterations]

    @property
    def events(self):
        return [json.loads(line) for line in self.run.events.read_text().splitlines()]


def repaired(project, replies, resume=None, approve=None, message=None, routes=None, caller=None, **settings):
    """`resume` is an earlier answer of this function."""
    variables = {name: project.variables[name] for name in ("HEAL_HOME", "OPENAI_API_KEY")}
    defaults = project.settings | {"model": "openai/scripted"}
    with mock.patch.dict(os.environ, variables), ScriptedModel(replies or ["I have no fix."], routes) as model:
        run = resume.run if resume else RunFolder.create()
        turn = NextTurn.after(run.load(), message) if resume else NextTurn(None)
        chosen = Settings(api_base=model.url, **defaults | {"task": turn.task} | settings)
        with open_session("run", chosen, run, earlier=turn.earlier, caller=caller) as session:
            result = carry_through(functools.partial(repair, approve=approve, message=turn.message), session)
    return Repaired(result, run, model.prompts, model.requests)
