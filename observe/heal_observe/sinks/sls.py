"""Writes events to Alibaba Cloud's Simple Log Service: signed with an access key, or else by WebTracking."""

import base64
import hashlib
import hmac
import re
import time
from collections.abc import Sequence
from email.utils import formatdate

import httpx
import orjson

from heal_observe.policy import Event
from heal_observe.sinks.destinations import Logstore
from heal_observe.sinks.http import Entry, new_client, post, send_in_parts
from heal_observe.sinks.sink import Sink

_TOPIC = "heal"


class SlsSink(Sink):
    def __init__(self, logstore: Logstore) -> None:
        self._logstore, self._client = logstore, new_client()

    def send(self, events: Sequence[Event]) -> None:
        send_in_parts(events, self._put if self._logstore.key_id else self._track)

    def flush(self, final: bool) -> None:
        self._client.close()

    def _track(self, entries: list[Entry]) -> None:
        body = orjson.dumps({"__topic__": _TOPIC, "__logs__": entries})
        self._post(f"/logstores/{self._logstore.logstore}/track", body, _headers(body, "application/json"))

    def _put(self, entries: list[Entry]) -> None:
        body, path = _log_group(entries), f"/logstores/{self._logstore.logstore}/shards/lb"
        self._post(path, body, _signed(self._logstore, path, body))

    def _post(self, path: str, body: bytes, headers: dict[str, str]) -> None:
        endpoint = httpx.URL(self._logstore.endpoint)
        host = f"{self._logstore.project}.{endpoint.host}"
        # An IP address has no subdomains: as in Alibaba's SDK, only the Host header then names the project.
        url = endpoint.copy_with(path=path, host=endpoint.host if re.fullmatch(r"[\d.]+", endpoint.host) else host)
        post(self._client, str(url), body, headers | {"Host": host})


def _headers(body: bytes, content_type: str) -> dict[str, str]:
    return {"Content-Type": content_type, "x-log-apiversion": "0.6.0", "x-log-bodyrawsize": str(len(body))}


def _signed(logstore: Logstore, path: str, body: bytes) -> dict[str, str]:
    """The headers of a PutLogs request, with version 1 of the signature."""
    headers = _headers(body, "application/x-protobuf") | {
        "Content-MD5": hashlib.md5(body, usedforsecurity=False).hexdigest().upper(),
        "Date": formatdate(usegmt=True),
        "x-log-signaturemethod": "hmac-sha1",
        **({"x-acs-security-token": logstore.security_token} if logstore.security_token else {}),
    }
    own = [f"{name}:{value}" for name, value in sorted(headers.items()) if name.startswith("x-")]
    text = "\n".join(["POST", headers["Content-MD5"], headers["Content-Type"], headers["Date"], *own, path])
    signature = base64.b64encode(hmac.digest(logstore.key_secret.encode(), text.encode(), "sha1")).decode()
    return headers | {"Authorization": f"LOG {logstore.key_id}:{signature}"}


def _log_group(entries: list[Entry]) -> bytes:
    """The protobuf LogGroup{1: Log{1: time, 2: Content{1: key, 2: value}}, 3: topic}."""
    now = b"\x08" + _varint(int(time.time()))  # SLS refuses old times. The event's own is in `time_unix_nano`.
    logs = (
        now + b"".join(_field(2, _field(1, key.encode()) + _field(2, value.encode())) for key, value in entry.items())
        for entry in entries
    )
    return b"".join(_field(1, log) for log in logs) + _field(3, _TOPIC.encode())


def _field(number: int, payload: bytes) -> bytes:
    return _varint(number << 3 | 2) + _varint(len(payload)) + payload


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + _varint(number >> 7)
