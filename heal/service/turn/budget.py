"""A model whose every call is first cleared with the budgets, and then settled."""

from dataclasses import dataclass

from heal.agent.brief import GaveUp
from heal.agent.models.chat import ContextOverflow, Model, ModelRefused, Profile, Reply, Request
from heal.service.turn.protocol import Ask, Reserve, Settle


def most_it_can_cost(request: Request, profile: Profile) -> float | None:
    """No token is shorter than a byte. Most are four, which leaves room for the dearer rates of caches."""
    if profile.input_price is None or profile.output_price is None:
        return None
    calls = [call.arguments for message in request.messages for call in message.tool_calls]
    parts = [request.prefill, *(message.text for message in request.messages), *calls, *request.tools]
    reading = sum(len(str(part).encode(errors="replace")) for part in parts)
    return reading * profile.input_price + request.max_tokens * profile.output_price


@dataclass(frozen=True)
class BudgetedModel:
    model: Model
    ask: Ask

    @property
    def profile(self) -> Profile:
        return self.model.profile

    def warm_up(self) -> None:
        self.model.warm_up()

    def complete(self, request: Request) -> Reply:
        """A call whose cost stays unknown, as when the answer broke off, stays charged at its worst."""
        most = most_it_can_cost(request, self.profile)
        if refusal := self.ask(Reserve(self.profile.name, most)):
            raise GaveUp(refusal)
        try:
            reply = self.model.complete(request)
        except (ModelRefused, ContextOverflow):
            self.ask(Settle(0.0))
            raise
        usage = reply.usage
        self.ask(Settle(usage.dollars if usage.dollars is not None and usage.input_tokens else most or 0.0))
        return reply
