"""The one way to a model: each request is masked, held against the caps, recorded as events, and journalled."""

import dataclasses
import time
from dataclasses import dataclass, field

from heal.agent.brief import GaveUp
from heal.agent.models.chat import Message, Model, ModelUnavailable, Profile, Reply, Request, Usage
from heal.loop.journal import Journal
from heal.loop.settings import Settings, out_of_time
from heal_observe.masking import Masker
from heal_observe.recorder import Recorder

SHORTEST_USEFUL_REPLY = 128


@dataclass
class Spent:
    calls: int = 0
    usage: Usage = field(default_factory=Usage)


def affordable_reply(request: Request, profile: Profile, spent: Spent, caps: Settings) -> int:
    """The longest reply that keeps within every cap. Raises GaveUp if there is none worth having."""
    if spent.calls >= caps.max_calls:
        raise GaveUp(f"the cap of {caps.max_calls} model calls was reached (--max-calls)")
    # Code takes more tokens than prose does, and a cap must hold.
    calls = [call.arguments for message in request.messages for call in message.tool_calls]
    parts = [request.prefill, *(message.text for message in request.messages), *calls, *request.tools]
    reading = sum(len(str(part)) for part in parts) // 3
    shortest = min(SHORTEST_USEFUL_REPLY, request.max_tokens)
    tokens = caps.max_tokens - spent.usage.input_tokens - spent.usage.output_tokens - reading
    if tokens < shortest:
        raise GaveUp(f"another call would pass the cap of {caps.max_tokens:,} tokens (--max-tokens)")
    if profile.output_price:
        dollars = caps.max_dollars - (spent.usage.dollars or 0) - reading * (profile.input_price or 0)
        tokens = min(tokens, int(dollars / profile.output_price))
        if tokens < shortest:
            raise GaveUp(f"another call would pass the cap of ${caps.max_dollars:g} (--max-dollars)")
    return min(tokens, request.max_tokens)


@dataclass
class MeteredModel:
    model: Model
    spent: Spent
    caps: Settings
    deadline: float
    masker: Masker
    recorder: Recorder
    journal: Journal
    fallback: Model | None = None
    """Takes the model's place for good once that is down."""

    @property
    def profile(self) -> Profile:
        try:
            return self.model.profile
        except ModelUnavailable as error:
            self._fall_back(error)
            return self.profile

    def warm_up(self) -> None:
        self.model.warm_up()

    def complete(self, request: Request) -> Reply:
        self.journal.listen()
        if self.journal.user_speaks_next:
            raise GaveUp("the user has more to say")
        reply = self.journal.replay()
        while reply is None:
            try:
                reply = self._ask(request)
            except ModelUnavailable as error:
                self._fall_back(error)
        self.spent.calls += 1
        self.spent.usage += reply.usage
        return reply

    def _fall_back(self, error: ModelUnavailable) -> None:
        if time.monotonic() >= self.deadline:
            raise GaveUp(out_of_time(self.caps)) from error
        if self.fallback is None:
            raise GaveUp(str(error).rstrip(".")) from error
        self.model, self.fallback = self.fallback, None
        notice = f"{self.caps.strong_model} takes over, since {error}"
        self.recorder.emit("other", {"heal.event": "notice", "heal.message": notice})

    def _ask(self, request: Request) -> Reply:
        profile = self.profile
        request = dataclasses.replace(
            request,
            messages=list(map(self._masked, request.messages)),
            prefill=self.masker.mask(request.prefill),
            max_tokens=affordable_reply(request, profile, self.spent, self.caps),
            timeout=min(request.timeout, self.deadline - time.monotonic()),
        )
        if request.timeout <= 0:
            raise GaveUp(out_of_time(self.caps))
        if self.spent.calls:
            self.recorder.next_step()
        about = {"gen_ai.request.model": profile.name, "gen_ai.provider.name": profile.provider}
        with self.recorder.llm(about | {"gen_ai.input.messages": list(map(_as_event, request.messages))}) as call:
            reply = self.model.complete(request)
            self.journal.record(reply)
            call.fields |= _response_fields(reply)
        return reply

    def _masked(self, message: Message) -> Message:
        calls = [dataclasses.replace(c, arguments=self.masker.mask_json(c.arguments)) for c in message.tool_calls]
        return dataclasses.replace(message, text=self.masker.mask(message.text), tool_calls=calls)


def _as_event(message: Message) -> dict[str, object]:
    if message.role == "tool":
        answer = {"type": "tool_call_response", "id": message.tool_call_id, "response": message.text}
        return {"role": "tool", "parts": [answer]}
    calls = [{"type": "tool_call", **dataclasses.asdict(call)} for call in message.tool_calls]
    return {"role": message.role, "parts": [{"type": "text", "content": message.text}, *calls]}


def _response_fields(reply: Reply) -> dict[str, object]:
    usage, said = reply.usage, _as_event(Message("assistant", reply.text, reply.tool_calls))
    return {
        "gen_ai.response.id": reply.id or None,
        "gen_ai.response.model": reply.model or None,
        "gen_ai.response.finish_reasons": [reply.finish_reason],
        "gen_ai.response.time_to_first_token": reply.first_token_seconds and int(reply.first_token_seconds * 1e9),
        "gen_ai.output.messages": [said | {"finish_reason": reply.finish_reason}],
        "gen_ai.usage.input_tokens": usage.input_tokens,
        "gen_ai.usage.output_tokens": usage.output_tokens,
        "gen_ai.usage.total_tokens": usage.input_tokens + usage.output_tokens,
        "gen_ai.usage.cache_read.input_tokens": usage.cache_read_tokens or None,
        "gen_ai.usage.cache_creation.input_tokens": usage.cache_write_tokens or None,
        "gen_ai.usage.total_cost": usage.dollars,
    }
