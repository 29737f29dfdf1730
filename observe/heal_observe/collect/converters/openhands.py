"""OpenHands' conversations: the actions and observations of V0, and the events of V1."""

from pathlib import Path

from heal_observe.collect import edits
from heal_observe.collect.converters.claude_code import text_of
from heal_observe.collect.converters.mini_swe_agent import chat_usage
from heal_observe.collect.declarations import Kind
from heal_observe.collect.scribe import MALFORMED, Scribe, Time, nanoseconds
from heal_observe.collect.sources import fingerprint
from heal_observe.store.columns import Row

_NO_ACTIVITY = frozenset(
    {"null", "agent_state_changed", "change_agent_state", "system", "recall", "condensation", "SystemPromptEvent"}
    | {"ConversationStateUpdateEvent", "Condensation", "CondensationRequest", "PauseEvent"}
)
_COUNTS = ("prompt_tokens", "completion_tokens", "cache_read_tokens", "cache_write_tokens", "reasoning_tokens")


def convert(document: Row | list[Row], scribe: Scribe) -> None:
    records: list[Row] = document if isinstance(document, list) else document["history"] or []
    # The base state also holds the user's secrets: only its `stats` are read.
    stats = [record["stats"] for record in records if "stats" in record]
    stats += [record["value"] for record in records if record.get("key") == "stats"]
    usages = {u["response_id"]: u for each in stats for m in _metrics(each) for u in m.get("token_usages", ())}
    if not (events := [record for record in records if "source" in record]):
        return
    if scribe.source.input.kind is Kind.FOLDER:
        scribe.session(Path(scribe.source.path).parent.name)
    else:
        scribe.session(fingerprint(events[0]))
    scribe.thread.notes["itemised"] = bool(usages)
    for event in events:
        try:
            key, time = f"{scribe.thread.session}:{event['id']}", nanoseconds(event.get("timestamp"))
            if "kind" in event:
                _v1(event, key, time, usages, scribe)
            else:
                _v0(event, key, time, scribe)
        except MALFORMED:
            scribe.unknown += 1
    for response, usage in usages.items():  # Calls that left no event, such as the condenser's.
        scribe.reply(f"{scribe.thread.session}:{response}", None, usage.get("model"))
        _usage([usage.get(name) or 0 for name in _COUNTS], scribe)


def _v0(event: Row, key: str, time: Time, scribe: Scribe) -> None:
    metadata: Row = event.get("tool_call_metadata") or {}
    session, action = scribe.thread.session, event.get("action")
    if (action or event["observation"]) in _NO_ACTIVITY:
        return
    if not action:
        extras: Row = event.get("extras") or {}
        code = extras.get("exit_code", extras.get("metadata", {}).get("exit_code"))
        if (call := f"{session}:{event.get('cause')}") in scribe.thread.calls:
            scribe.result(call, time, event.get("content"), code or event["observation"] == "error", _edits(extras))
    elif event["source"] == "user":
        if action == "message":
            scribe.prompt(key, time, event["args"]["content"])
    else:
        response: Row = metadata.get("model_response") or {}
        scribe.reply(f"{session}:{response['id']}" if response else key, time, response.get("model"))
        chat_usage(response.get("usage"), scribe)
        scribe.say(event["args"].get("content" if action == "message" else "thought"))
        if action == "finish":
            scribe.end_turn(key, time)
        elif action != "message":
            scribe.call(key, time, metadata.get("function_name") or action, event["args"])


def _v1(event: Row, key: str, time: Time, usages: dict[str, Row], scribe: Scribe) -> None:
    notes, call = scribe.thread.notes, f"{scribe.thread.session}:{event.get('tool_call_id')}"
    match event["kind"]:
        case "MessageEvent" if event["source"] == "user":
            scribe.prompt(key, time, text_of(event["llm_message"]["content"]))
        case "MessageEvent":
            _reply(event, key, time, usages, scribe)
            scribe.say(text_of(event["llm_message"]["content"]))
            scribe.end_turn(key, time)
        case "ActionEvent":
            _reply(event, key, time, usages, scribe)
            scribe.say(event.get("reasoning_content"), "reasoning")
            scribe.say(text_of(event.get("thought")))
            scribe.call(call, time, event["tool_name"], event.get("action"))
        case "ObservationEvent":
            seen = event["observation"]
            scribe.result(
                call, time, text_of(seen.get("content")), seen.get("is_error") or seen.get("exit_code"), _edits(seen)
            )
            if event["tool_name"] == "finish":
                scribe.end_turn(key, time)
        case "AgentErrorEvent" | "UserRejectObservation":
            scribe.result(call, time, event.get("error") or event.get("rejection_reason"), failed=True)
        case "ConversationStateUpdateEvent" if event.get("key") == "stats" and not notes["itemised"]:
            # Only running totals are known: each rise is the call that the next action came from.
            metrics = _metrics(event["value"])
            total = [sum(m["accumulated_token_usage"].get(name) or 0 for m in metrics) for name in _COUNTS]
            rise = [now - then for now, then in zip(total, notes.get("total") or [0] * len(total), strict=True)]
            if any(rise):
                notes["total"], notes["announced"] = total, key
                scribe.reply(key, time, metrics[0].get("model_name"))
                _usage(rise, scribe)
        case kind:
            scribe.unknown += kind not in _NO_ACTIVITY


def _reply(event: Row, key: str, time: Time, usages: dict[str, Row], scribe: Scribe) -> None:
    notes, response = scribe.thread.notes, event.get("llm_response_id") or key
    if notes.get("response") != response:
        notes["response"], notes["reply"] = response, notes.pop("announced", f"{scribe.thread.session}:{response}")
    usage = usages.pop(response, None)
    scribe.reply(notes["reply"], time, usage.get("model") if usage else None)
    if usage:
        _usage([usage.get(name) or 0 for name in _COUNTS], scribe)


def _usage(counts: list[int], scribe: Scribe) -> None:
    prompt, output, read, written, reasoning = counts
    scribe.usage(prompt + read + written if read > prompt else prompt, output, read, written, reasoning)


def _metrics(stats: Row) -> list[Row]:
    return list(stats.get("usage_to_metrics", {}).values())


def _edits(seen: Row) -> list[Row]:
    if seen.get("path") and seen.get("new_content") is not None:
        return [edits.between(seen["path"], seen.get("old_content") or "", seen["new_content"])]
    return []
