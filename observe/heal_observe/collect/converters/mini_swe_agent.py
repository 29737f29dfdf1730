"""mini-swe-agent's trajectories. The file is rewritten after each step, and by the next run."""

import re

from heal_observe.collect.converters.claude_code import text_of
from heal_observe.collect.converters.swe_agent import end_run
from heal_observe.collect.scribe import Scribe, nanoseconds
from heal_observe.collect.sources import fingerprint
from heal_observe.store.columns import Row


def convert(document: Row | list[Row], scribe: Scribe) -> None:
    whole: Row = {"messages": document} if isinstance(document, list) else document
    messages: list[Row] = whole["messages"]
    first = next((number for number, message in enumerate(messages) if message.get("role") == "assistant"), None)
    if first is None:
        return
    session = fingerprint(messages[: first + 1])
    scribe.session(session)
    task = "\n".join(text_of(message["content"]) for message in messages[:first] if message.get("role") == "user")
    scribe.prompt(session, nanoseconds(messages[first].get("extra", {}).get("timestamp")), task)
    for number, message in enumerate(messages[first:]):
        extra: Row = message.get("extra") or {}
        text, time = text_of(message.get("content")) or "", nanoseconds(extra.get("timestamp"))
        match message.get("role"):
            case "assistant":
                _reply(f"{session}:{number}", text, extra, scribe)
            case "tool" | "user" if scribe.thread.calls:
                code = re.match(r"\s*<returncode>(-?\d+)", text)
                failed = extra.get("returncode", code and int(code[1])) or extra.get("exception_info")
                scribe.result(next(iter(scribe.thread.calls)), time, extra.get("raw_output", text), failed)
            case "exit":
                end_run(extra, scribe)
            case role:
                scribe.unknown += role not in ("user", "system")
    end_run(whole.get("info") or {}, scribe)


def chat_usage(usage: Row | None, scribe: Scribe, cost: float | None = None) -> None:
    """Usage as litellm reports it."""
    if usage:
        details: Row = usage.get("prompt_tokens_details") or {}
        read = details.get("cached_tokens") or usage.get("cache_read_input_tokens")
        written = usage.get("cache_creation_input_tokens")
        scribe.usage(usage.get("prompt_tokens"), usage.get("completion_tokens"), read, written, cost=cost)


def _reply(key: str, text: str, extra: Row, scribe: Scribe) -> None:
    response: Row = extra.get("response") or {}
    time = nanoseconds(extra.get("timestamp"))
    scribe.thread.calls.clear()
    scribe.reply(key, time, response.get("model"))
    scribe.say(text)
    chat_usage(response.get("usage"), scribe, extra.get("cost"))
    fenced = [
        {"command": command} for command in re.findall(r"(?s)```(?:mswea_bash_command|bash)\s*\n(.*?)\n```", text)
    ]
    for number, action in enumerate(extra.get("actions", fenced)):
        scribe.call(f"{key}:{number}", time, "bash", {"command": action["command"]})
