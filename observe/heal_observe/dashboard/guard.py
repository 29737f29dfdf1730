"""Who may ask the dashboard what, and what a browser may do with its answers."""

import base64
import contextlib
import hmac
import ipaddress
import re

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

SHORTEST_TOKEN = 16
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; frame-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class Unsafe(ValueError):
    """Settings under which the events would be open to others."""


def guard(host: str, token: str | None) -> Middleware:
    """For a server that listens on `host`."""
    if token is None and not is_loopback(host):
        raise Unsafe(f"others can reach {host or 'every address'}: set HEAL_TOKEN to a secret that they must show")
    if token is not None and not re.fullmatch(f"[!-~]{{{SHORTEST_TOKEN},}}", token):
        raise Unsafe(f"the token needs {SHORTEST_TOKEN} or more ASCII characters, and no space")

    @web.middleware
    async def check(request: web.Request, handler: Handler) -> web.StreamResponse:
        if token is None:
            # Another site can point its own name at this machine, but cannot choose the Host header.
            if not is_loopback(re.sub(r":\d+$", "", request.headers.get("Host", "")).strip("[]")):
                raise web.HTTPForbidden(text="Ask for localhost, or set HEAL_TOKEN to serve other names.")
        elif not hmac.compare_digest(_shown_token(request), token.encode()):
            challenge = {"WWW-Authenticate": 'Basic realm="heal"'}
            raise web.HTTPUnauthorized(text="Give the token: as a bearer, or as the password.", headers=challenge)
        if request.method not in ("GET", "HEAD") and _from_another_site(request):
            raise web.HTTPForbidden(text="Another site's page may not post here.")
        return await handler(request)

    return check


async def restrict(_: web.Request, response: web.StreamResponse) -> None:
    for name, value in _HEADERS.items():
        response.headers.setdefault(name, value)


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def _shown_token(request: web.Request) -> bytes:
    scheme, _, credentials = request.headers.get("Authorization", "").partition(" ")
    with contextlib.suppress(ValueError):
        if scheme.lower() == "bearer":
            return credentials.strip().encode()
        if scheme.lower() == "basic":
            return base64.b64decode(credentials).partition(b":")[2]
    return b""


def _from_another_site(request: web.Request) -> bool:
    """Browsers say where a request comes from. Over plain HTTP they give only the origin."""
    if site := request.headers.get("Sec-Fetch-Site"):
        return site != "same-origin"
    origin = request.headers.get("Origin")
    return origin is not None and origin.partition("://")[2] != request.host
