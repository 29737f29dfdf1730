"""Claude Code's transcripts, and Qoder's, which have the same rows. One response spans several rows."""

from typing import Any, cast

from heal_observe.collect import edits
from heal_observe.collect.scribe import Scribe, nanoseconds
from heal_observe.store.columns import Row

_NO_ACTIVITY = frozenset(
    {"system", "progress", "attachment", "summary", "file-history-snapshot", "queue-operation", "permission-mode"}
    | {"mode", "last-prompt", "ai-title", "custom-title", "session_meta", "agent-name", "pr-link"}
)
_NOT_TYPED = ("<local-command-", "<command-", "<ide_", "<system-reminder>", "<task-notification>", "<bash-")
_INTERRUPTED = "[Request interrupted"
_FINISH_REASONS = {
    "tool_use": "tool_calls",
    "max_tokens": "length",
    "stop_sequence": "stop",
    "refusal": "content_filter",
}


def convert(row: Row, scribe: Scribe) -> None:
    kind = row["type"]
    if kind != "assistant" and kind != "user":
        scribe.unknown += kind not in _NO_ACTIVITY
        return
    child = row.get("agentId") or (scribe.source.name if row.get("isSidechain") else None)
    scribe.session(row.get("sessionId") or scribe.thread.session or scribe.source.name, child)
    common = scribe.thread.common
    if row.get("cwd") != common.get("workspace.path") or row.get("gitBranch") != common.get("git.branch"):
        scribe.describe({"workspace.path": row.get("cwd"), "git.branch": row.get("gitBranch")})
    content = row["message"].get("content") or ""
    blocks: list[Row] = [{"type": "text", "text": content}] if isinstance(content, str) else content
    (_assistant if kind == "assistant" else _user)(row, blocks, scribe)


def text_of(content: Any) -> Any:
    """The text of a tool's output. Pictures are left out."""
    if isinstance(content, list):
        return "\n".join(block.get("text") or f"[{block.get('type')}]" for block in cast("list[Row]", content))
    return content


def _assistant(row: Row, blocks: list[Row], scribe: Scribe) -> None:
    message, time = row["message"], nanoseconds(row.get("timestamp"))
    if message.get("model") == "<synthetic>":
        if row.get("isApiErrorMessage"):
            scribe.end_turn(row["uuid"], time, "api_error")
        return
    key = message.get("id") or row["uuid"]
    fields = scribe.reply(key, time, message.get("model"))
    fields["gen_ai.response.id"] = key
    if usage := message.get("usage"):
        read, written = usage.get("cache_read_input_tokens") or 0, usage.get("cache_creation_input_tokens") or 0
        scribe.usage((usage.get("input_tokens") or 0) + read + written, usage.get("output_tokens"), read, written)
    if reason := message.get("stop_reason"):
        fields["gen_ai.response.finish_reasons"] = [_FINISH_REASONS.get(reason, reason)]
        if reason == "end_turn":
            fields["gen_ai.turn.end"] = True
    for block in blocks:
        kind = block["type"]
        if kind == "tool_use":
            scribe.call(block["id"], time, block["name"], block.get("input"))
        elif kind == "text":
            scribe.say(block["text"])
        elif kind == "thinking":
            scribe.say(block["thinking"], "reasoning")


def _user(row: Row, blocks: list[Row], scribe: Scribe) -> None:
    time, typed = nanoseconds(row.get("timestamp")), list[str]()
    for block in blocks:
        if block["type"] == "tool_result":
            made = _edits(row.get("toolUseResult"))
            scribe.result(block["tool_use_id"], time, text_of(block.get("content")), block.get("is_error"), made)
        elif block["type"] == "text" and block["text"] and not block["text"].lstrip().startswith(_NOT_TYPED):
            typed.append(block["text"])
    if typed and not row.get("isMeta") and not row.get("isCompactSummary"):
        key = row.get("uuid") or f"{scribe.thread.session}:{time}"
        if typed[0].startswith(_INTERRUPTED):
            scribe.end_turn(key, time, "cancelled")
        else:
            scribe.prompt(key, time, "\n".join(typed))


def _edits(outcome: Any) -> list[Row]:
    if not isinstance(outcome, dict) or "structuredPatch" not in outcome:
        return []
    facts = cast("Row", outcome)
    try:
        if facts.get("type") == "create":
            return [edits.written(facts["filePath"], [(1, edits.lines_of(facts["content"]))])]
        runs = (
            run for hunk in facts["structuredPatch"] for run in edits.added_in_hunk(hunk["newStart"], hunk["lines"])
        )
        return [edits.written(facts["filePath"], runs)]
    except (KeyError, TypeError):  # The result counts, even if its lines cannot be told.
        return []
