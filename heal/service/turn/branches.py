"""Which commit a turn starts from, and where its own commit goes."""

from dataclasses import dataclass, replace

from heal.ci.forge import Request, open_forge, patiently
from heal.ci.pipeline import Pipeline
from heal.errors import HealError
from heal.service.messages import Intent
from heal.service.turn.checkout import Checkout
from heal.service.workflows.records import Order, name_of

OWN = "heal/thread-"
TURN = "Heal-Turn"
"""The trailer by which an attempt knows the commit of an earlier one."""


@dataclass(frozen=True)
class Branches:
    """What a thread remembers of GitHub."""

    base: str | None = None
    request: int | None = None
    requests_closed: int = 0
    pushed: str | None = None
    only_mends: bool = True
    """The request holds nothing but heal's mends of failing tests."""


@dataclass(frozen=True)
class Place:
    branches: Branches
    start: str
    """The commit to work on."""
    own: str | None
    """The branch to push to. A fork's pull request has none."""
    tip: str | None = None
    """Of that branch, if it exists."""
    request: Request | None = None
    follows_closed: bool = False
    is_pushed: bool = False
    """The tip is the work of an earlier attempt at this turn."""


def mark_of(order: Order) -> str:
    return f"{TURN}: {order.run_id}.{order.turn}"


def look_up(pipeline: Pipeline, number: int | None = None, branch: str | None = None) -> Request | None:
    """By its number, or else the open one from a branch."""
    return patiently(open_forge(replace(pipeline, request=number, branch=branch)).request_under_test)


def locate(checkout: Checkout, order: Order, known: Branches) -> Place:
    place = _locate(checkout, order, known)
    if not place.tip or place.tip == known.pushed:
        return place
    tip = checkout.commit(place.tip)
    if _is_from(order, checkout, place.tip):
        return replace(place, start=tip.parents[-1], is_pushed=True)
    return replace(place, start=tip.name, branches=replace(place.branches, only_mends=False))


def _is_from(order: Order, checkout: Checkout, commit: str) -> bool:
    return mark_of(order) in checkout.remote.git.run("log", "-1", "--format=%B", checkout.commit(commit).name).split(
        "\n"
    )


def _locate(checkout: Checkout, order: Order, known: Branches) -> Place:
    message, pipeline = order.message, checkout.pipeline
    base = message.branch or known.base
    if message.pull and (pull := look_up(pipeline, message.pull)):
        if not pull.is_open:
            raise HealError(f"pull request {pull.number} is closed: reopen it, or ask in an issue")
        if pull.source != pipeline.repository.lower():
            return Place(known, pull.head, own=None)
        if pull.branch.startswith(OWN):
            return Place(replace(known, only_mends=False), pull.head, pull.branch, pull.head, pull)
        base = pull.branch
    base = base or checkout.remote.default_branch()

    request = look_up(pipeline, known.request) if known.request else None
    if request and request.is_open and base != known.base:
        raise HealError(f"this thread's pull request goes into {known.base}: close it, or start another thread")
    follows_closed = bool(request and not request.is_open)
    if follows_closed:
        known, request = Branches(requests_closed=known.requests_closed + 1), None
    own = f"{OWN}{name_of(message.thread)[:12]}" + f"-{known.requests_closed + 1}" * bool(known.requests_closed)
    tip = request.head if request else checkout.remote.tip(own)
    if tip and not (request or known.pushed or _is_from(order, checkout, tip)):  # The thread's snapshot has expired.
        found = look_up(pipeline, branch=own)
        known = (
            replace(known, base=base, request=found.number)
            if found
            else Branches(base, None, known.requests_closed + 1)
        )
        return _locate(checkout, order, known)
    # A follow-up builds on the pull request. But with no words, it is the base's failing tests that are meant.
    builds_on_it = message.text or message.intent is Intent.APPROVE or not known.only_mends
    if not (start := tip if tip and builds_on_it else checkout.remote.tip(base)):
        raise HealError(f"{pipeline.repository} has no branch {base}")
    return Place(replace(known, base=base), start, own, tip, request, follows_closed)
