"""Codex's rollouts. A model call ends at a `token_count` whose total has moved; a fork first replays its parent."""

import re
from contextlib import suppress
from typing import Any

from msgspec.json import encode

from heal_observe.collect import edits
from heal_observe.collect.converters.claude_code import text_of
from heal_observe.collect.converters.codex_forks import is_replayed
from heal_observe.collect.converters.codex_rows import Payload, numbers, parsed, whole_payload
from heal_observe.collect.scribe import Scribe, Time, nanoseconds
from heal_observe.collect.sources import fingerprint
from heal_observe.store.columns import Row, parse_json

_CALLS = frozenset(
    {"function_call", "custom_tool_call", "local_shell_call", "web_search_call", "tool_search_call"}
    | {"image_generation_call"}
)
_RESULTS = frozenset({"function_call_output", "custom_tool_call_output", "tool_search_output"})
_NO_ACTIVITY = frozenset(
    {"agent_message", "agent_reasoning", "agent_reasoning_raw_content", "task_started", "ghost_snapshot", "compacted"}
    | {"context_compacted", "world_state", "token_usage_record", "item_completed", "state", "compaction"}
    | {"session_meta"}
)
_EXIT_CODE = re.compile(r'(?m)^(?:Exit code:|Process exited with code) (-?\d+)|"metadata": ?\{"exit_code": ?(-?\d+)')


def convert(line: bytes, scribe: Scribe) -> None:
    kind, payload, timestamp = parsed(line)
    if not scribe.thread.session:  # A later `session_meta` is the parent's.
        _begin(whole_payload(line) if kind == "session_meta" else {}, scribe)
    thread = scribe.thread
    if kind == "token_count":
        _count(payload, timestamp, scribe)
    elif kind == "turn_context":
        thread.model = payload.model or thread.model
        if payload.cwd != thread.common.get("workspace.path"):
            scribe.describe({"workspace.path": payload.cwd})
    elif kind not in _NO_ACTIVITY and not ("parent" in thread.notes and is_replayed(kind, payload, scribe)):
        _act(kind, payload, line, nanoseconds(timestamp), scribe)


def _begin(meta: Row, scribe: Scribe) -> None:
    spawner = branch = None
    with suppress(KeyError, TypeError):
        spawner = meta["source"]["subagent"]["thread_spawn"]["parent_thread_id"]
    own = meta.get("id") or scribe.source.name[-36:]
    scribe.session(spawner or own, own if spawner else None)
    scribe.thread.notes |= {"own": own, "bare": "cwd" not in meta and "instructions" in meta}
    with suppress(KeyError, TypeError):
        branch = meta["git"]["branch"]
    scribe.describe({"workspace.path": meta.get("cwd"), "git.branch": branch})
    scribe.describe({"gen_ai.provider.name": meta.get("model_provider")})
    if parent := meta.get("forked_from_id") or spawner:
        scribe.thread.notes["parent"] = str(parent)


def _count(payload: Payload, timestamp: Any, scribe: Scribe) -> None:
    notes, info = scribe.thread.notes, payload.info
    if info is None or info.total_token_usage is None:
        return
    if (total := numbers(info.total_token_usage)) == (before := notes.get("total")):
        return
    notes["total"] = total
    if "parent" in notes:
        if is_replayed("token_count", payload, scribe):
            scribe.close_reply()
            scribe.thread.step = 0
            return
        del notes["parent"]
    if info.last_token_usage is None or not any(usage := numbers(info.last_token_usage)):
        usage = _growth(before or [0] * len(total), total)
    # As Python prints the two lists, in a third of the time.
    counts = (encode(total) + b":" + encode(usage)).decode().replace(",", ", ")
    scribe.name_reply(f"{notes['own']}:{counts}", None if scribe.thread.reply else nanoseconds(timestamp))
    scribe.usage(*usage)
    scribe.close_reply()


def _growth(before: list[int], total: list[int]) -> list[int]:
    return [max(now - then, 0) for now, then in zip(total, before, strict=True)]


def _act(kind: str, payload: Payload, line: bytes, time: Time, scribe: Scribe) -> None:
    notes = scribe.thread.notes
    if kind in _CALLS:
        _reply(time, scribe)
        key = payload.call_id or f"{notes['own']}:{time}:{fingerprint(whole_payload(line))}"
        name, arguments = payload.name or kind.removesuffix("_call"), _arguments(payload)
        made = edits.in_codex_patch(arguments) if name == "apply_patch" and isinstance(arguments, str) else ()
        scribe.call(key, time, name, arguments, made)
    elif kind in _RESULTS:
        output = text_of(payload.output)
        scribe.result(payload.call_id, time, output, isinstance(output, str) and _failed(output))
        if notes["bare"]:
            scribe.close_reply()
    elif kind == "reasoning":
        _reply(time, scribe)
        scribe.say(text_of(payload.summary), "reasoning")
    elif kind == "message":
        if payload.role == "assistant":
            _reply(time, scribe)
            scribe.say(text_of(payload.content))
        elif payload.role == "user" and notes["bare"] and not (text := text_of(payload.content)).startswith("<"):
            scribe.prompt(f"{notes['own']}:t{scribe.thread.turn}", time, text)
    elif kind == "user_message" and payload.message is not None:
        scribe.prompt(f"{notes['own']}:{time}:{fingerprint(payload.message)}", time, payload.message)
    elif kind in ("task_complete", "turn_aborted"):
        scribe.end_turn(f"{notes['own']}:{time}", time, "cancelled" if kind == "turn_aborted" else None)
    else:
        scribe.unknown += 1


def _reply(time: Time, scribe: Scribe) -> None:
    """The oldest logs have no `token_count` to name a call by."""
    thread = scribe.thread
    key = f"{thread.notes['own']}:t{thread.turn}:s{thread.step + (not thread.reply)}" if thread.notes["bare"] else None
    scribe.reply(key, time)


def _failed(output: str) -> bool:
    head, end = output[:200], output[-100:]
    code = ("code" in head and _EXIT_CODE.search(head)) or (
        "code" in end and _EXIT_CODE.search(output, len(output) - len(end))
    )
    return (code[1] or code[2]) != "0" if code else head.startswith("apply_patch verification failed")


def _arguments(payload: Payload) -> Any:
    if isinstance(arguments := payload.arguments, str) and arguments.startswith("{"):
        try:
            return parse_json(arguments)
        except ValueError:
            return arguments
    return arguments or payload.input or payload.action
