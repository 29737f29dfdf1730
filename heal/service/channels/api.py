"""The HTTP API. A token belongs to one tenant, and reaches only the threads that its tenant opened here."""

import asyncio
import dataclasses
import hashlib
import hmac
import re
import secrets
from collections import OrderedDict
from collections.abc import Mapping

from pydantic import BaseModel, ConfigDict, ValidationError

from heal.errors import HealError
from heal.service.channels.grammar import Order, read_order
from heal.service.channels.receipts import Outcome, Receipt
from heal.service.channels.reception import DESK_SECONDS, Call, Reception
from heal.service.channels.wording import refusal
from heal.service.configuration import complaint
from heal.service.messages import Channel, Intent, Progress, Thread
from heal_observe.dashboard.guard import SHORTEST_TOKEN

_MOST_REMEMBERED = 10_000
_NO_TOKEN = Receipt(Outcome.UNVERIFIED, "Give one of a tenant's API tokens, as a bearer.")
_NO_THREAD = Receipt(Outcome.UNKNOWN, "Your team has no such thread.")


class _Submission(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    text: str = ""
    repository: str | None = None
    branch: str | None = None
    plan: bool = False


@dataclasses.dataclass(frozen=True)
class _Holder:
    tenant: str
    name: str


class Api:
    def __init__(self, reception: Reception) -> None:
        self._reception = reception
        self._holders: dict[bytes, _Holder] = {}
        self._known = OrderedDict[Thread, None]()
        """Threads that exist, so that a follow-up need not wait for a worker to say so."""
        for tenant, own in reception.configuration.tenants.items():
            for name, variable in own.api_tokens_env.items():
                if not re.fullmatch(f"[!-~]{{{SHORTEST_TOKEN},}}", token := variable.read()):
                    raise HealError(f"{variable.root} needs {SHORTEST_TOKEN} or more ASCII characters, and no space")
                if self._holders.setdefault(_digest(token), _Holder(tenant, name)).tenant != tenant:
                    raise HealError(f"{variable.root} holds the same token as a variable of another tenant")

    async def post(
        self, headers: Mapping[str, str], body: bytes, thread: str | None = None, command: str | None = None
    ) -> Receipt:
        if not (holder := self._holder(headers)):
            return _NO_TOKEN
        try:
            asked = _Submission.model_validate_json(body.removeprefix(b"\xef\xbb\xbf") or b"{}")
        except ValidationError as error:
            return Receipt(Outcome.MALFORMED, "; ".join(map(complaint, error.errors()[:5]))[:1000])
        order = Order(Intent(command)) if command else self._order(holder, asked)
        # With the order in it, a key that is used again for something else loses nothing.
        key = headers.get("Idempotency-Key") or secrets.token_hex()
        identity = _digest(repr((holder.tenant, holder.name, key, thread, *dataclasses.astuple(order)))).hex()[:32]
        own = Thread(holder.tenant, Channel.API, thread or identity[:20])
        if thread and own not in self._known and not await self._progress(own):
            return _NO_THREAD
        receipt = await self._reception.admit(Call(f"api:{identity}", own, holder.name, order, opens_thread=not thread))
        if receipt.outcome is not Outcome.ACCEPTED:
            return receipt
        self._known[own] = None
        if len(self._known) > _MOST_REMEMBERED:
            self._known.popitem(last=False)
        return Receipt(
            receipt.outcome, content={"thread": own.key, "message": f"api:{identity}", "intent": order.intent}
        )

    async def get(self, headers: Mapping[str, str], _: bytes, thread: str) -> Receipt:
        if not (holder := self._holder(headers)):
            return _NO_TOKEN
        if not self._reception.has_room(holder.tenant, "read"):
            return Receipt(Outcome.TOO_MANY, refusal("too many"))
        if not (progress := await self._progress(Thread(holder.tenant, Channel.API, thread))):
            return _NO_THREAD
        return Receipt(Outcome.ANSWERED, content={"thread": thread, **dataclasses.asdict(progress)})

    async def _progress(self, thread: Thread) -> Progress | None:
        if not re.fullmatch("[0-9a-f]{20}", thread.key):
            return None
        return await asyncio.wait_for(self._reception.desk.progress(thread), DESK_SECONDS)

    def _order(self, holder: _Holder, asked: _Submission) -> Order:
        said = read_order(asked.text, self._reception.configuration.tenants[holder.tenant].repositories)
        intent = Intent.PLAN if asked.plan and not said.is_command else said.intent
        return Order(intent, said.text, asked.repository or said.repository, asked.branch or said.branch)

    def _holder(self, headers: Mapping[str, str]) -> _Holder | None:
        scheme, _, token = headers.get("Authorization", "").partition(" ")
        shown = _digest(token.strip())
        matches = [holder for digest, holder in self._holders.items() if hmac.compare_digest(digest, shown)]
        return matches[0] if matches and scheme.lower() == "bearer" else None


def _digest(text: str) -> bytes:
    return hashlib.sha256(text.encode(errors="backslashreplace")).digest()
