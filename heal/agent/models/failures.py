"""Decides what a failed call means: try again, send less, or tell the user what to mend."""

import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime

from heal.agent.models.chat import ContextOverflow, ModelRefused
from heal.agent.models.library import litellm
from heal.agent.models.route import Route

_NO_CREDIT = re.compile(r"insufficient[_ ](quota|balance|credits)|credit balance is too low", re.IGNORECASE)
_WRAPPING = re.compile(r"^((litellm\.)?\w+(Error|Exception)\s*[:-]\s*)+")
_PASSING_CLIENT_ERRORS = (408, 409, 425, 429, 499)


class Transient(Exception):
    """A failure that may pass."""

    def __init__(self, message: str, retry_after: float = 0) -> None:
        super().__init__(message)
        self.retry_after = retry_after


def meaning(error: Exception, route: Route) -> Exception:
    name = route.profile.name
    status = getattr(error, "status_code", None)
    said = _WRAPPING.sub("", str(error)).strip().partition("\n")[0].partition(" Original exception")[0][:300]
    if isinstance(error, litellm().ContextWindowExceededError) or status == 413:
        return ContextOverflow(said)
    if route.missing_keys and re.search(r"api.?key|credentials", str(error), re.IGNORECASE):
        return ModelRefused(f"{name} needs a key. Set {route.missing_keys[0]}, or use --model local, which needs none.")
    if status == 402 or _NO_CREDIT.search(f"{error} {getattr(error, 'body', '')}"):
        return ModelRefused(f"The account behind {name} has no credit ({said}). Add some, or choose another --model.")
    if status in (401, 403):
        variable = f"{route.profile.provider.upper()}_API_KEY"
        return ModelRefused(f"{name} refused the key ({said}). Check the provider's credentials, such as {variable}.")
    if status == 404:
        return ModelRefused(f"{name} was not found ({said}). Check --model, and --api-base, which often ends in /v1.")
    if isinstance(status, int) and status < 500 and status not in _PASSING_CLIENT_ERRORS:
        return ModelRefused(f"{name} refused the request ({said}). Check --model and --api-base, or try another model.")
    return Transient(said or type(error).__name__, _retry_after(error))


def _retry_after(error: Exception) -> float:
    """The header holds seconds or a date."""
    response = getattr(error, "response", None)
    headers: Mapping[str, str] = getattr(error, "litellm_response_headers", None) or getattr(response, "headers", {})
    value = headers.get("retry-after", "")
    with suppress(ValueError):
        return float(value)
    with suppress(ValueError):
        return parsedate_to_datetime(value).timestamp() - time.time()
    return 0
