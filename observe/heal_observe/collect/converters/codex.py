"""Codex's rollouts. A model call ends at a `token_count` whose total has moved; a fork first replays its parent."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from heal_observe.collect import edits
from heal_observe.collect.converters.claude_code import text_of
from heal_observe.collect.scribe import Scribe, Time, nanoseconds
from heal_observe.collect.sources import fingerprint
from heal_observe.store.columns import Row, parse_json
from heal_observe.store.tail import Tail

_COUNTS = (
    "input_tokens",
    "output_tokens",
    "cached_input_tokens",
    "cache_write_input_tokens",
    "reasoning_output_tokens",
)
_CALLS = frozenset(
    {"function_call", "custom_tool_call", "local_shell_call", "web_search_call", "tool_search_call"}
    | {"image_generation_call"}
)
_RESULTS = frozenset({"function_call_output", "custom_tool_call_output", "tool_search_output"})
_NO_ACTIVITY = frozenset(
    {"agent_message", "agent_reasoning", "agent_reasoning_raw_content", "task_started", "ghost_snapshot", "compacted"}
    | {"context_compacted", "world_state", "token_usage_record", "item_completed", "state", "compaction"}
)
_EXIT_CODE = re.compile(r'(?m)^(?:Exit code:|Process exited with code) (-?\d+)|"metadata": ?\{"exit_code": ?(-?\d+)')


def convert(row: Row, scribe: Scribe) -> None:
    kind, payload = _unwrapped(row)
    if kind == "session_meta" or not scribe.thread.session:
        _begin(payload if kind == "session_meta" else {}, scribe)
    notes = scribe.thread.notes
    if kind == "token_count":
        _count(payload, row, scribe)
    elif kind == "turn_context":
        scribe.thread.model = payload.get("model") or scribe.thread.model
        if payload.get("cwd") != scribe.thread.common.get("workspace.path"):
            scribe.describe({"workspace.path": payload.get("cwd")})
    elif kind in _NO_ACTIVITY or kind == "session_meta":
        pass
    elif "parent" not in notes or _mark(kind, payload) not in _inherited(scribe):
        _act(kind, payload, nanoseconds(row.get("timestamp")), scribe)


def _unwrapped(row: Row) -> tuple[str, Row]:
    if (payload := row.get("payload")) is None:  # The oldest layout, whose first row has no type.
        return row.get("type") or row.get("record_type") or ("session_meta" if "id" in row else ""), row
    kind = payload["type"] if row["type"] == "event_msg" or row["type"] == "response_item" else row["type"]
    if kind == "item_completed" and payload["item"]["type"] == "UserMessage":
        return "user_message", {"message": text_of(payload["item"].get("content"))}
    return kind, payload


def _begin(meta: Row, scribe: Scribe) -> None:
    if scribe.thread.session:  # A second one is the parent's.
        return
    spawner = None
    with suppress(KeyError, TypeError):
        spawner = meta["source"]["subagent"]["thread_spawn"]["parent_thread_id"]
    own = meta.get("id") or scribe.source.name[-36:]
    scribe.session(spawner or own, own if spawner else None)
    scribe.thread.notes |= {"own": own, "bare": "cwd" not in meta and "instructions" in meta}
    git: Row = meta.get("git") or {}
    scribe.describe({"workspace.path": meta.get("cwd"), "git.branch": git.get("branch")})
    scribe.describe({"gen_ai.provider.name": meta.get("model_provider")})
    if parent := meta.get("forked_from_id") or spawner:
        scribe.thread.notes["parent"] = parent


def _count(payload: Row, row: Row, scribe: Scribe) -> None:
    notes = scribe.thread.notes
    if not (info := payload.get("info")) or (total := _numbers(info["total_token_usage"])) == notes.get("total"):
        return
    before, notes["total"] = notes.get("total") or [0] * len(total), total
    if "parent" in notes:
        if _mark("token_count", payload) in _inherited(scribe):
            scribe.close_reply()
            scribe.thread.step = 0
            return
        del notes["parent"]
    last = info.get("last_token_usage")
    usage = _numbers(last) if last else [max(now - then, 0) for now, then in zip(total, before, strict=True)]
    scribe.name_reply(f"{notes['own']}:{total}:{usage}", None if scribe.thread.reply else nanoseconds(row["timestamp"]))
    scribe.usage(*usage)
    scribe.close_reply()


def _act(kind: str, payload: Row, time: Time, scribe: Scribe) -> None:
    notes = scribe.thread.notes
    if kind in _CALLS:
        _reply(time, scribe)
        key = payload.get("call_id") or f"{notes['own']}:{time}:{fingerprint(payload)}"
        name, arguments = payload.get("name") or kind.removesuffix("_call"), _arguments(payload)
        made = edits.in_codex_patch(arguments) if name == "apply_patch" and isinstance(arguments, str) else ()
        scribe.call(key, time, name, arguments, made)
    elif kind in _RESULTS:
        output = text_of(payload.get("output"))
        failed = isinstance(output, str) and _failed(output)
        scribe.result(payload["call_id"], time, output, failed)
        if notes["bare"]:
            scribe.close_reply()
    elif kind == "reasoning":
        _reply(time, scribe)
        scribe.say(text_of(payload.get("summary")), "reasoning")
    elif kind == "message":
        if payload["role"] == "assistant":
            _reply(time, scribe)
            scribe.say(text_of(payload["content"]))
        elif payload["role"] == "user" and notes["bare"] and not (text := text_of(payload["content"])).startswith("<"):
            scribe.prompt(f"{notes['own']}:t{scribe.thread.turn}", time, text)
    elif kind == "user_message":
        scribe.prompt(f"{notes['own']}:{time}:{fingerprint(payload['message'])}", time, payload["message"])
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
    code = _EXIT_CODE.search(output, 0, 200) or _EXIT_CODE.search(output, max(len(output) - 100, 0))
    return (code[1] or code[2]) != "0" if code else output.startswith("apply_patch verification failed")


def _arguments(payload: Row) -> Any:
    if isinstance(arguments := payload.get("arguments"), str) and arguments.startswith("{"):
        with suppress(ValueError):
            return parse_json(arguments)
    return arguments or payload.get("input") or payload.get("action")


def _numbers(usage: Row) -> list[int]:
    return [usage.get(name) or 0 for name in _COUNTS]


def _mark(kind: str, payload: Row) -> str:
    """What a row has in common with its replay, whose time may differ."""
    if kind == "token_count":
        return str([_numbers(payload["info"].get(key) or {}) for key in ("total_token_usage", "last_token_usage")])
    return fingerprint([kind, payload.get("call_id") or payload.get("turn_id") or payload.get("message") or payload])


def _find(session: str, scribe: Scribe) -> str | None:
    """A rollout's name ends in its session's id, unless someone has renamed it."""
    paths = [source.path for source in scribe.relatives]
    for path in [path for path in paths if session in path] + [p for p in paths if not re.search(r"-\w{12}\.jsonl", p)]:
        if next(_rows(path), ("", Row()))[1].get("id") == session:
            return path
    return None


@lru_cache(maxsize=1)
def _inherited(scribe: Scribe) -> frozenset[str]:
    """The marks of the parent's rows."""
    rows = _rows(path) if (path := _find(scribe.thread.notes["parent"], scribe)) else ()
    return frozenset(_mark(kind, payload) for kind, payload in rows if kind != "token_count" or payload.get("info"))


def _rows(path: str) -> Iterator[tuple[str, Row]]:
    with suppress(OSError), Path(path).open("rb") as file:
        for lines in Tail().chunks(file):
            for line in lines:
                with suppress(ValueError, KeyError, TypeError, AttributeError):
                    yield _unwrapped(parse_json(line))
