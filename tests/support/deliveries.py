"""What a platform posts to the gateway. Sending one twice is a replay."""

import dataclasses
import functools
import time

import httpx


@functools.cache
def _client():
    return httpx.Client(trust_env=False, timeout=30, limits=httpx.Limits(max_keepalive_connections=0))


@dataclasses.dataclass(frozen=True)
class Delivery:
    path: str
    headers: dict
    body: bytes

    def send(self, gateway):
        """`gateway` is its address."""
        return _client().post(gateway + self.path, headers=self.headers, content=self.body)


def eventually(look, seconds=20):
    """What `look` returns, once that is true."""
    deadline = time.monotonic() + seconds
    while not (found := look()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.01)
    return found
