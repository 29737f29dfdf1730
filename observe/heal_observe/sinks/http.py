"""Posts events in LoongSuite Pilot's form, in which every value is a string. SLS takes the same entries."""

from collections.abc import Callable, Mapping, Sequence
from http import HTTPStatus

import httpx
import orjson
from tenacity import retry, retry_if_exception_type, stop_after_attempt, wait_exponential

from heal_observe.policy import Event, without_content
from heal_observe.sinks.sink import Sink, SinkError

Entry = dict[str, str]
LARGEST_REQUEST = 1_000_000
_PASSING = {408, 429, 500, 502, 503, 504}


class _TooLarge(SinkError):
    pass


class _Passing(SinkError):
    pass


class HttpSink(Sink):
    def __init__(self, url: str, headers: Mapping[str, str]) -> None:
        self._url, self._headers = url, {"Content-Type": "application/json", **headers}
        self._client = new_client()

    def send(self, events: Sequence[Event]) -> None:
        send_in_parts(events, self._post)

    def flush(self, final: bool) -> None:
        self._client.close()

    def _post(self, entries: list[Entry]) -> None:
        post(self._client, self._url, orjson.dumps({"entries": entries}), self._headers)


def new_client() -> httpx.Client:
    """It follows no redirect, which could take events and credentials elsewhere."""
    return httpx.Client(timeout=10, follow_redirects=False)


def send_in_parts(events: Sequence[Event], post_entries: Callable[[list[Entry]], None]) -> None:
    """One event that is too large goes without its content, or it would block all later ones for good."""
    entries = [{key: as_text(value) for key, value in event.items()} for event in events]
    try:
        if len(orjson.dumps(entries)) > LARGEST_REQUEST:
            raise _TooLarge(f"an event is larger than {LARGEST_REQUEST:,} bytes")
        post_entries(entries)
    except _TooLarge:
        if half := len(events) // 2:
            send_in_parts(events[:half], post_entries)
            send_in_parts(events[half:], post_entries)
        else:
            small = {
                key: text for key, value in without_content(events[0]).items() if len(text := as_text(value)) < 1000
            }
            post_entries([small | {"heal.truncated": "true"}])


def as_text(value: object) -> str:
    return value if isinstance(value, str) else orjson.dumps(value).decode()


@retry(retry=retry_if_exception_type(_Passing), stop=stop_after_attempt(3), wait=wait_exponential(0.25), reraise=True)
def post(client: httpx.Client, url: str, body: bytes, headers: Mapping[str, str]) -> None:
    host = httpx.URL(url).host  # The rest of an address may hold a credential.
    try:
        response = client.post(url, content=body, headers=headers)
    except httpx.TransportError as error:
        raise _Passing(f"{host} cannot be reached: {str(error) or type(error).__name__}") from None
    if not response.is_success:
        code = response.status_code
        kind = _TooLarge if code == HTTPStatus.REQUEST_ENTITY_TOO_LARGE else _Passing if code in _PASSING else SinkError
        raise kind(f"{host} answered {code} {httpx.codes.get_reason_phrase(code)}".strip())
