"""How a delivery ended: what its sender is told, and what is counted."""

import contextlib
import logging
import time
import traceback
from collections.abc import Awaitable, Mapping
from dataclasses import dataclass, field
from enum import Enum

from prometheus_client import CollectorRegistry, Counter, Histogram

from heal.service.messages import Channel, Unavailable

SILENT = logging.Logger("silent", logging.CRITICAL + 1)
"""For libraries that would log tickets, headers and messages."""
_log = logging.getLogger("heal.gateway")


class Outcome(Enum):
    """With its HTTP status. The platforms repeat what gets no 200, so that is the answer where a repeat is no use."""

    ACCEPTED = "accepted", 200
    ANSWERED = "answered", 200
    IGNORED = "ignored", 200
    STRANGER = "stranger", 200
    REFUSED = "refused", 200
    MALFORMED = "malformed", 400
    STALE = "stale", 400
    UNVERIFIED = "unverified", 401
    UNKNOWN = "unknown", 404
    TOO_LARGE = "too_large", 413
    TOO_MANY = "too_many", 429
    FAILED = "failed", 500
    UNAVAILABLE = "unavailable", 503

    def __init__(self, label: str, status: int) -> None:
        self.label, self.status = label, status


@dataclass(frozen=True)
class Receipt:
    outcome: Outcome
    reason: str = ""
    content: Mapping[str, object] = field(default_factory=dict[str, object])


class Tally:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        self._deliveries = Counter(
            "heal_gateway_deliveries", "Deliveries, by how they ended.", ["channel", "outcome"], registry=self.registry
        )
        self._seconds = Histogram(
            "heal_gateway_acknowledge_seconds", "From a delivery to its answer.", ["channel"], registry=self.registry
        )

    async def settle(self, channel: Channel, handling: Awaitable[Receipt]) -> Receipt:
        """Raises nothing, and logs no error's text, which may quote the delivery."""
        start, receipt = time.perf_counter(), Receipt(Outcome.MALFORMED, "The body is not what this address takes.")
        try:
            with contextlib.suppress(ValueError, RecursionError):
                receipt = await handling
        except (Unavailable, TimeoutError):
            receipt = Receipt(Outcome.UNAVAILABLE, "heal's queue does not answer. Try again.")
        except Exception as error:
            where = "".join(traceback.format_tb(error.__traceback__))
            _log.error("A delivery from %s met a bug in heal: %s\n%s", channel, type(error).__name__, where)
            receipt = Receipt(Outcome.FAILED)
        self._deliveries.labels(channel, receipt.outcome.label).inc()
        self._seconds.labels(channel).observe(time.perf_counter() - start)
        return receipt
