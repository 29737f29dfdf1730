"""Cursor's hooks, transcripts and database. A conversation is read from the first of these that has it."""

import re
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from heal_observe.collect import edits
from heal_observe.collect.converters.claude_code import text_of
from heal_observe.collect.declarations import Kind
from heal_observe.collect.scribe import Scribe, Time, nanoseconds
from heal_observe.collect.sources import fingerprint
from heal_observe.store.columns import Row, parse_json

# A shell command fires its own pair of hooks as well as the tools'.
_NO_ACTIVITY = frozenset(
    {"sessionStart", "sessionEnd", "preToolUse", "beforeShellExecution", "afterShellExecution", "subagentStart"}
    | {"subagentStop", "beforeReadFile", "beforeMCPExecution", "afterMCPExecution", "preCompact"}
)


def convert_hook(hook: Row, scribe: Scribe) -> None:
    scribe.session(hook["conversation_id"])
    scribe.describe({"workspace.path": next(iter(hook.get("workspace_roots") or ()), None)})
    notes, time, key = scribe.thread.notes, nanoseconds(hook.get("heal.time")), fingerprint(hook)
    match hook["hook_event_name"]:
        case "beforeSubmitPrompt":
            scribe.prompt(key, time, hook.get("prompt", ""))
        case "afterAgentThought" | "afterAgentResponse" as name:
            # No hook marks a model call: one begins with the first words after a tool.
            _reply(hook, key, time, scribe, anew=notes.pop("after_tool", False))
            scribe.say(hook.get("text"), "reasoning" if name == "afterAgentThought" else "text")
            _usage(hook, scribe)
        case "postToolUse" | "postToolUseFailure" as name:
            call, took = (hook.get("tool_use_id") or key).partition("\n")[0], hook.get("duration")
            began = time and time - int((took or 0) * 1e6)
            if not scribe.thread.reply:
                _reply(hook, key, began, scribe)
            scribe.call(call, began, hook["tool_name"], _decoded(hook.get("tool_input")))
            output = _decoded(hook.get("tool_output")) or hook.get("error_message")
            scribe.result(call, time, output, name == "postToolUseFailure", milliseconds=took)
            notes["after_tool"] = True
        case "afterFileEdit" | "afterTabFileEdit":
            changes: list[Row] = hook.get("edits") or []
            runs = [
                (e["range"]["start_line_number"], edits.lines_of(e["new_string"])) for e in changes if e.get("range")
            ]
            scribe.note(key, time, [edits.written(hook["file_path"], runs)])
        case "stop":
            if hook.get("input_tokens") and notes.get("counted") != hook.get("generation_id", ""):
                _reply(hook, key, time, scribe)
                _usage(hook, scribe)
            status = hook.get("status", "completed")
            scribe.end_turn(key, time, {"completed": None, "aborted": "cancelled"}.get(status, status))
        case name:
            scribe.unknown += name not in _NO_ACTIVITY


def convert_transcript(row: Row, scribe: Scribe) -> None:
    path, name = Path(scribe.source.path), scribe.source.name
    session, child = (path.parents[1].name, name) if path.parent.name == "subagents" else (name, None)
    if _better_sources(scribe).get(session) is Kind.HOOKS:
        return
    scribe.session(session, child)
    notes = scribe.thread.notes
    notes["row"] = notes.get("row", 0) + 1
    key = f"{name}:{notes['row']}:{fingerprint(row)}"
    if notes["row"] == 1:
        _note_what_the_database_told(name, key, scribe)
    if row.get("type") == "turn_ended":
        scribe.end_turn(key, None, None if row["status"] == "success" else row["status"])
        return
    if row["role"] == "assistant":
        if scribe.thread.turn <= notes["told_turns"] and notes["told_replies"]:
            notes["told_replies"] -= 1
        else:
            scribe.reply(key, None, row.get("model"))
    for number, block in enumerate(row["message"]["content"]):
        match block["type"]:
            case "text" if row["role"] == "user" and scribe.thread.turn < notes["told_turns"]:
                scribe.close_reply()
                scribe.next_turn()
            case "text" if row["role"] == "user":
                query = re.search(r"(?s)<user_query>(.*)</user_query>", block["text"])
                scribe.prompt(key, None, (query[1] if query else block["text"]).strip())
            case "text":
                scribe.say(block["text"])
            case "thinking":
                scribe.say(block["thinking"], "reasoning")
            case "tool_use" | "tool_call":
                scribe.call(f"{name}:{notes['row']}:{number}", None, block["name"], block.get("input"))
            case "tool_result" | "tool-result":
                calls = [id_ for id_, call in scribe.thread.calls.items() if block.get("name") in (None, call[0])]
                scribe.result(calls[-1] if calls else key, None, text_of(block.get("content")))
            case _:
                scribe.unknown += 1


def convert_bubble(row: Row, scribe: Scribe) -> None:
    if row["session"] in _better_sources(scribe):
        return
    bubble = parse_json(row["value"])
    scribe.session(row["session"])
    time = nanoseconds(bubble.get("createdAt"))
    if bubble["type"] == 1:
        scribe.prompt(row["key"], time, bubble.get("text", ""))
        return
    model: Row = bubble.get("modelInfo") or {}
    tokens: Row = bubble.get("tokenCount") or {}
    scribe.reply(row["key"], time, model.get("modelName"))
    scribe.say(bubble.get("text"))
    if tokens.get("inputTokens") or tokens.get("outputTokens"):
        scribe.usage(tokens.get("inputTokens"), tokens.get("outputTokens"))


def _note_what_the_database_told(conversation: str, first_key: str, scribe: Scribe) -> None:
    """Of a conversation that was collected before it had a transcript, those turns gain only their tool calls."""
    ids = scribe.told().get(conversation, ())
    if any(each.startswith(scribe.digest(first_key)) for each in ids):  # They are this transcript's own.
        ids = ()
    turns = sum(each.endswith("-prompt") for each in ids)
    scribe.thread.notes |= {"told_turns": turns, "told_replies": len(ids) - turns}


@lru_cache(maxsize=1)
def _better_sources(scribe: Scribe) -> dict[str, Kind]:
    sources = [source for kind in (Kind.LINES, Kind.HOOKS) for source in scribe.relatives if source.input.kind is kind]
    return {source.name: source.input.kind for source in sources}


def _reply(hook: Row, key: str, time: Time, scribe: Scribe, anew: bool = False) -> None:
    current = scribe.thread.reply
    scribe.reply(current.key if current and not anew else key, time, hook.get("model"))


def _usage(hook: Row, scribe: Scribe) -> None:
    if hook.get("input_tokens"):
        scribe.thread.notes["counted"] = hook.get("generation_id", "")
        scribe.usage(*(hook.get(f"{name}_tokens") for name in ("input", "output", "cache_read", "cache_write")))


def _decoded(value: Any) -> Any:
    with suppress(ValueError):
        return parse_json(value) if isinstance(value, str) else value
    return value
