"""The caller's side of the HTTP API. It needs none of the service's libraries."""

import contextlib
import hashlib
import secrets
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeVar
from urllib.parse import quote

import httpx
from pydantic import TypeAdapter

from heal.ci.forge import REQUEST_SECONDS, Busy
from heal.errors import HealError
from heal.service.messages import Answer, Progress
from heal_observe.controls import printable

_PAUSES = (0.5, 2)
"""Between tries to send. The idempotency key makes them safe."""
_LONGEST_PAUSE = 3
_Shape = TypeVar("_Shape")


@dataclass(frozen=True)
class Sent:
    thread: str
    message: str
    intent: str


class Client:
    def __init__(self, server: str, token: str) -> None:
        if not (token.isascii() and token.isprintable()):
            raise HealError("the API token has characters that no token has")
        try:
            if httpx.URL(server).scheme not in ("http", "https"):
                raise httpx.InvalidURL(server)
        except httpx.InvalidURL:
            raise HealError("--server must be an address that starts with https:// or http://") from None
        self._http = httpx.Client(
            base_url=server, headers={"Authorization": f"Bearer {token}"}, timeout=REQUEST_SECONDS
        )

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        self._http.close()

    def send(self, submission: Mapping[str, object], thread: str | None, key: str | None) -> Sent:
        path = "api/threads" if thread is None else f"api/threads/{quote(thread.strip(), safe='')}/messages"
        # Hashed, since a header cannot hold every text.
        header = hashlib.sha256(key.encode(errors="replace")).hexdigest() if key else secrets.token_hex()
        request: dict[str, Any] = {"json": submission, "headers": {"Idempotency-Key": header}}
        for pause in _PAUSES:
            with contextlib.suppress(Busy):
                return self._ask(Sent, "POST", path, **request)
            time.sleep(pause)
        return self._ask(Sent, "POST", path, **request)

    def wait(self, sent: Sent, seconds: float) -> Answer:
        """Outlasts a restart of the service."""
        deadline, pause = time.monotonic() + seconds, 0.1
        while True:
            with contextlib.suppress(Busy):
                answers = self._ask(Progress, "GET", f"api/threads/{sent.thread}").answers
                if answer := next((each for each in reversed(answers) if sent.message in each.to), None):
                    return answer
            if (left := deadline - time.monotonic()) <= 0:
                raise HealError(f"no answer came in {seconds:g} s; the work goes on in thread {sent.thread}")
            time.sleep(min(pause := min(pause * 1.3, _LONGEST_PAUSE), left))

    def _ask(self, shape: type[_Shape], method: str, path: str, **request: Any) -> _Shape:
        server = self._http.base_url.netloc.decode()
        try:
            response = self._http.request(method, path, **request)
        except httpx.HTTPError as error:
            raise Busy(f"{server} does not answer ({type(error).__name__}): check --server") from None
        except UnicodeError:
            raise HealError("the task is not valid UTF-8") from None
        reason = f"{server} answered {response.status_code}, and not as heal's service does: check --server"
        with contextlib.suppress(ValueError, KeyError, TypeError):
            if response.is_success:
                return TypeAdapter(shape).validate_json(response.content)
            reason = printable(response.json()["reason"])
        raise (Busy if response.status_code == 429 or response.is_server_error else HealError)(reason)
