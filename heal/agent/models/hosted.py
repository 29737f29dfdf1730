"""Any model that litellm can reach, whether a provider hosts it or the user serves it.

Importing this module and making a model cost nothing: all that is heavy is loaded by `warm_up`, in the background.
"""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import TYPE_CHECKING

from heal.agent.models.annex import in_annex
from heal.agent.models.background import in_background
from heal.agent.models.chat import ModelUnavailable, Profile, Reply, Request
from heal.agent.models.library import litellm

if TYPE_CHECKING:
    from heal.agent.models.route import Route

_LOADING_SECONDS = 300


class HostedModel:
    def __init__(self, name: str, api_base: str | None = None, on_retry: Callable[[str], None] | None = None) -> None:
        self._name = name
        self._api_base = api_base
        self._on_retry = on_retry
        self._route: Future[Route] | None = None
        self._starting = threading.Lock()

    @property
    def profile(self) -> Profile:
        try:
            return self._routing().result(_LOADING_SECONDS).profile
        except TimeoutError:
            raise ModelUnavailable(f"{self._name} was not ready within {_LOADING_SECONDS} s.") from None

    def warm_up(self) -> None:
        self._routing()

    def complete(self, request: Request) -> Reply:
        deadline = time.monotonic() + request.timeout
        try:
            route = self._routing().result(request.timeout)
            from heal.agent.models.calls import call

            return call(request, route, deadline, self._on_retry)
        except TimeoutError:
            raise ModelUnavailable(f"{self._name} did not answer within {request.timeout:.0f} s.") from None

    def _routing(self) -> "Future[Route]":
        with self._starting:
            self._route = self._route or in_background(lambda: in_annex(partial(_load, self._name, self._api_base)))
            return self._route


def _load(name: str, api_base: str | None) -> "Route":
    litellm()  # First, so that what it shares with the modules below is imported with the garbage collector off.
    from heal.agent.models.calls import rehearse
    from heal.agent.models.routing import find_route

    rehearse()
    return find_route(name, api_base)
