"""What all channels do with a verified message: find its tenant, check what it asks for, and hand it to the desk."""

import asyncio
import logging
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from heal.errors import HealError
from heal.service.channels.grammar import Order, is_branch
from heal.service.channels.receipts import Outcome, Receipt, Tally
from heal.service.channels.replies import reply
from heal.service.channels.wording import refusal
from heal.service.configuration import Configuration
from heal.service.messages import Answer, Channel, Desk, Intent, Message, Thread, Unavailable
from heal_observe.controls import printable

DESK_SECONDS = 2.5
"""Slack and Feishu wait for three."""
OLDEST_SECONDS = 12 * 3600
"""Beyond this an event is taken for a replay. Feishu's last retry comes after seven hours."""
_NEVER_REPEATED = (Channel.GITHUB, Channel.DINGTALK)
_log = logging.getLogger("heal.gateway")


@dataclass(frozen=True)
class Call:
    """From a permitted person, and not yet checked."""

    id: str
    thread: Thread
    author: str
    order: Order
    reply_to: dict[str, str] = field(default_factory=dict[str, str])
    opens_thread: bool = False
    """False where it may be a follow-up."""
    repository: str | None = None
    """The one that the thread is bound to by its nature."""
    pull: int | None = None
    context: str = ""


def is_stale(seconds_since_epoch: float) -> bool:
    return not abs(time.time() - seconds_since_epoch) <= OLDEST_SECONDS


class Reception:
    def __init__(self, configuration: Configuration, desk: Desk) -> None:
        self.configuration, self.desk, self.tally = configuration, desk, Tally()
        tenants = configuration.tenants.items()
        self._by_repository = {each.lower(): name for name, tenant in tenants for each in tenant.repositories}
        self._by_person = {
            (channel, person): name
            for name, tenant in tenants
            for channel, people in tenant.people
            for person in people
        }
        self._allowances: dict[tuple[str, str], tuple[float, float]] = {}
        self._refusals = ThreadPoolExecutor(4, "refusal")

    def close(self) -> None:
        self._refusals.shutdown(wait=False)

    def tenant_of_repository(self, repository: str) -> str | None:
        return self._by_repository.get(repository.lower())

    def tenant_of_chatter(self, channel: Channel, person: str) -> str | None:
        if not (tenant := self._by_person.get((channel, person))):
            # This is where whoever keeps the file finds the id to add.
            _log.warning("Ignored %r, who is in no tenant's people.%s", person[:100], channel)
        return tenant

    def has_room(self, tenant: str, purpose: str) -> bool:
        """A bucket that holds a minute's worth."""
        most, now = self.configuration.gateway.messages_per_minute, time.monotonic()
        left, then = self._allowances.get((tenant, purpose), (most, now))
        left = min(most, left + (now - then) * most / 60)
        self._allowances[tenant, purpose] = (left - (left >= 1), now)
        return left >= 1

    async def admit(self, call: Call) -> Receipt:
        order, tenant = call.order, self.configuration.tenants[call.thread.tenant]
        # A flood must not keep anyone from stopping it.
        if not self.has_room(call.thread.tenant, "cancel" if order.intent is Intent.CANCEL else "message"):
            return Receipt(Outcome.TOO_MANY, refusal("too many"))
        if objection := self._objection(call):
            most = self.configuration.gateway.message_characters
            why = refusal(objection, repositories=tenant.repositories, most=most)
            self._tell(call, objection, why)
            return Receipt(Outcome.REFUSED, why)
        named = call.repository or order.repository
        repository = tenant.repository(named) if named else tenant.home_repository if call.opens_thread else None
        text = "" if order.is_command else printable(f"{order.text}\n\n{call.context}".replace("\r\n", "\n").strip())
        message = Message(
            call.id, call.thread, call.author, order.intent, text, repository, order.branch, call.pull, call.reply_to
        )
        try:
            await asyncio.wait_for(self.desk.accept(message), DESK_SECONDS)
        except (Unavailable, TimeoutError):
            if call.thread.channel in _NEVER_REPEATED:
                self._tell(call, "unavailable", refusal("unavailable"))
            raise
        return Receipt(Outcome.ACCEPTED)

    def _objection(self, call: Call) -> str | None:
        order, tenant = call.order, self.configuration.tenants[call.thread.tenant]
        if len(order.text) > self.configuration.gateway.message_characters:
            return "too long"
        if order.repository is not None and not tenant.repository(order.repository):
            return "not permitted"
        if order.repository and call.repository and order.repository.lower() != call.repository.lower():
            return "other repository"
        if order.branch is not None and not is_branch(order.branch):
            return "no branch"
        if call.opens_thread and not (call.repository or order.repository or tenant.home_repository):
            return "no repository"
        if call.opens_thread and order.is_command:
            return "no thread"
        return None

    def _tell(self, call: Call, objection: str, why: str) -> None:
        """After the acknowledgement, and only once: the platform may take seconds."""

        def say() -> None:
            answer = Answer(f"{call.id}:{objection}", "refused", why, to=(call.id,))
            try:
                reply(self.configuration, call.thread, call.reply_to, answer)
            except Exception as error:
                why_not = error if isinstance(error, HealError) else type(error).__name__
                _log.warning("A refusal did not reach %s: %s", call.thread.channel, why_not)

        self._refusals.submit(say)
