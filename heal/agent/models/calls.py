"""One call to a hosted model: streamed, retried while its failure may pass, and never past its deadline."""

import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from typing import Any

import tenacity

from heal.agent.models.annex import in_annex
from heal.agent.models.background import in_background
from heal.agent.models.chat import ModelUnavailable, Reply, Request
from heal.agent.models.failures import Transient, meaning
from heal.agent.models.library import litellm
from heal.agent.models.route import Route
from heal.agent.models.wire import call_arguments, read_reply

ATTEMPTS = 6
FIRST_PAUSE = 0.5


def call(request: Request, route: Route, deadline: float, on_retry: Callable[[str], None] | None) -> Reply:
    """`deadline` is a time on the monotonic clock. Raises `TimeoutError` if it passes during an attempt."""
    name = route.profile.name
    backoff = tenacity.wait_exponential(FIRST_PAUSE) + tenacity.wait_random(0, FIRST_PAUSE / 2)

    def announce(state: tenacity.RetryCallState) -> None:
        if on_retry:
            on_retry(f"{name} failed ({_failure(state)}); trying again in {state.upcoming_sleep:.1f} s")

    retrying = tenacity.Retrying(
        retry=tenacity.retry_if_exception_type(Transient),
        wait=lambda state: max(backoff(state), _failure(state).retry_after),
        stop=tenacity.stop_after_attempt(ATTEMPTS) | tenacity.stop_before_delay(deadline - time.monotonic()),
        before_sleep=announce,
        reraise=True,
    )
    try:
        # A socket's time-out bounds one read, not a reply that trickles in, so each attempt has a thread of its own.
        attempt = partial(in_annex, partial(_attempt, request, route, deadline))
        return retrying(lambda: in_background(attempt).result(deadline - time.monotonic()))
    except Transient as error:
        raise ModelUnavailable(f"{name} is unavailable: {error}") from error


def rehearse() -> None:
    """Have litellm build now what it would build during its first call. Nothing is sent."""
    arguments = {"model": "openai/rehearsal", "messages": [{"role": "user", "content": "."}], "mock_response": "."}
    stream = litellm().completion(**arguments, stream=True, stream_options={"include_usage": True})
    litellm().stream_chunk_builder(list(stream))


def _failure(state: tenacity.RetryCallState) -> Any:
    return state.outcome and state.outcome.exception()


def _attempt(request: Request, route: Route, deadline: float) -> Reply:
    started = time.monotonic()
    if started >= deadline:
        raise TimeoutError
    arguments = call_arguments(request, route)
    chunks: list[Any] = []
    first_token_seconds = None
    try:
        with closing(litellm().completion(**arguments, timeout=deadline - started)) as stream:
            for chunk in stream:
                if time.monotonic() > deadline:
                    raise TimeoutError  # Hanging up stops the server from writing what nobody will read.
                first_token_seconds = first_token_seconds or time.monotonic() - started
                chunks.append(chunk)
    except Exception as error:
        raise meaning(error, route) from error
    if not any(chunk.choices for chunk in chunks):
        raise Transient("the stream was empty")
    return read_reply(chunks, request, route, first_token_seconds)
