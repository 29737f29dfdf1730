"""Puts together the agents of a run, with their models, tools and prompts."""

from dataclasses import replace

from heal.agent.crew import Crew
from heal.agent.models.choice import LOCAL, open_model
from heal.agent.opening import AuthorsChange, EarlierWork, Opener, Recollection
from heal.agent.react import ReactAgent
from heal.agent.small import SmallAgent
from heal.agent.tools import Toolbox
from heal.loop.metered import MeteredModel
from heal.loop.session import Session
from heal.verdict.judge import Judge


def assemble_crew(
    session: Session,
    judge: Judge,
    model: MeteredModel,
    recollection: Recollection | None,
    change: AuthorsChange | None = None,
) -> Crew:
    settings, masker, recorder = session.settings, session.masker, session.recorder
    opener = Opener(masker.mask, recorder, settings.allow_test_edits, recollection, change, _earlier_work(session))
    toolbox = Toolbox(judge.bench, judge.checker, masker.mask, recorder)
    strong = None
    if name := settings.strong_model:
        shares_server = is_same_provider(name, session.result.model or "")
        strong = session.caller.guard(open_model(name, settings.api_base if shares_server else None, session.say))
    usual = replace(model, fallback=strong)
    return Crew(
        ReactAgent(usual, opener, toolbox, masker, recorder),
        SmallAgent(usual, masker, recorder),
        ReactAgent(replace(model, model=strong), opener, toolbox, masker, recorder) if strong else None,
    )


def _earlier_work(session: Session) -> EarlierWork | None:
    requests, tree = [each.request for each in session.result.earlier], session.earlier_tree
    return (
        EarlierWork(requests, tree.patch.text if tree else "", list(tree.changes) if tree else []) if requests else None
    )


def is_same_provider(strong: str, usual: str) -> bool:
    """Only then is --api-base the strong model's too: another provider's key must not go to that address."""
    provider, _, rest = strong.partition("/")
    return provider != LOCAL and (not rest or provider == usual.partition("/")[0])
