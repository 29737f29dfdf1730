"""Translates requests and replies to and from the OpenAI shapes that litellm speaks."""

import json
from dataclasses import asdict
from typing import Any, cast, get_args

from heal.agent.models.chat import FinishReason, Message, Reply, Request, ToolCall, Usage
from heal.agent.models.library import litellm
from heal.agent.models.route import Prefill, Route

_CHARACTERS_PER_TOKEN = 3.5


def call_arguments(request: Request, route: Route) -> dict[str, Any]:
    messages = [_message(message, route.marks_cache) for message in request.messages]
    if prefill := _sent_prefill(request, route):
        flag = {"prefix": True} if route.prefill is Prefill.CONTINUED_IF_FLAGGED else {}
        messages.append({"role": "assistant", "content": prefill, **flag})
    optional = {
        "tools": [{"type": "function", "function": asdict(tool)} for tool in request.tools] or None,
        "temperature": request.temperature,
        "stop": list(request.stop) or None,
        "seed": request.seed,
    }
    return {
        **route.arguments,
        **(route.prefill_arguments if prefill else {}),
        **{name: value for name, value in optional.items() if value is not None},
        "messages": messages,
        "max_tokens": min(request.max_tokens, route.profile.max_output),
        "stream": True,
        "stream_options": {"include_usage": True},
        "max_retries": 0,  # The clients' own retries would also repeat errors that are permanent.
    }


def read_reply(chunks: list[Any], request: Request, route: Route, first_token_seconds: float | None) -> Reply:
    response = litellm().stream_chunk_builder(chunks)
    choice = response.choices[0]
    calls: list[Any] = choice.message.tool_calls or []
    text: str = choice.message.content or ""
    written = text + "".join(call.function.arguments or "" for call in calls)
    return Reply(
        text=_with_prefill(text, request, route),
        tool_calls=tuple(
            ToolCall(call.id, call.function.name or "", _object(call.function.arguments)) for call in calls
        ),
        finish_reason=choice.finish_reason if choice.finish_reason in get_args(FinishReason) else "stop",
        usage=_usage(response.usage, request, written, route),
        id=response.id or "",
        model=response.model or route.profile.name,
        first_token_seconds=first_token_seconds,
    )


def _message(message: Message, marks_cache: bool) -> dict[str, Any]:
    sent: dict[str, Any] = {"role": message.role, "content": message.text}
    if message.cache and marks_cache and message.text:
        sent["content"] = [{"type": "text", "text": message.text, "cache_control": {"type": "ephemeral"}}]
    if message.tool_calls:
        sent["tool_calls"] = [
            {
                "id": call.id,
                "type": "function",
                "function": {"name": call.name, "arguments": json.dumps(call.arguments)},
            }
            for call in message.tool_calls
        ]
    if message.tool_call_id:
        sent["tool_call_id"] = message.tool_call_id
    return sent


def _sent_prefill(request: Request, route: Route) -> str:
    if route.prefill is Prefill.UNSUPPORTED:
        return ""
    return request.prefill.rstrip() if route.prefill is Prefill.CONTINUED_IF_FLAGGED else request.prefill


def _with_prefill(text: str, request: Request, route: Route) -> str:
    opening = request.prefill.strip()
    if not opening:
        return text
    before, found, after = text.partition(opening)
    # A server that starts afresh may say a few words first. One that continues has only repeated itself.
    if found and (not before.strip() or route.prefill in (Prefill.UNKNOWN, Prefill.UNSUPPORTED)):
        return request.prefill.rstrip() + after
    return (_sent_prefill(request, route) or request.prefill) + text


def _object(arguments: str | None) -> dict[str, Any]:
    try:
        parsed = json.loads(arguments or "{}", strict=False)
    except ValueError:
        return {}
    return cast(dict[str, Any], parsed) if isinstance(parsed, dict) else {}


def _usage(counted: Any, request: Request, written: str, route: Route) -> Usage:
    if not counted.prompt_tokens:
        counted.prompt_tokens = _estimate(json.dumps(call_arguments(request, route), ensure_ascii=False))
    if not counted.completion_tokens:
        counted.completion_tokens = _estimate(written)
    details = counted.prompt_tokens_details
    return Usage(
        input_tokens=counted.prompt_tokens,
        output_tokens=counted.completion_tokens,
        cache_read_tokens=getattr(details, "cached_tokens", None) or 0,
        cache_write_tokens=getattr(details, "cache_creation_tokens", None) or 0,
        dollars=_dollars(counted, route),
    )


def _dollars(counted: Any, route: Route) -> float | None:
    if route.profile.input_price is None:
        return getattr(counted, "cost", None) or None  # Some gateways say what they charged.
    # litellm knows the prices of cached tokens and of long prompts.
    provider = litellm().model_cost[route.priced_as]["litellm_provider"]
    return sum(litellm().cost_per_token(route.priced_as, custom_llm_provider=provider, usage_object=counted))


def _estimate(text: str) -> int:
    return round(len(text) / _CHARACTERS_PER_TOKEN)
