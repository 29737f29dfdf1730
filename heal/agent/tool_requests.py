"""The tools that a model may ask for, and how it asks: by a native call, or by a tag in its text."""

import re
from dataclasses import dataclass
from enum import StrEnum

from heal.agent.edits.reply import reasoning
from heal.agent.models.chat import Reply, ToolCall, ToolSpec
from heal_prompts import render


class Tool(StrEnum):
    READ = "read"
    SEARCH = "search"
    DEFINITION = "definition"
    REFERENCES = "references"
    TEST = "test"
    PYTHON = "python"


LONGEST_REQUESTS = 20_000
_TAG = re.compile(rf"(?<!\S)`?<({'|'.join(Tool)})>(.*?)</\1>", re.DOTALL)


@dataclass(frozen=True)
class ToolRequest:
    tool: str
    """As the model wrote it, so perhaps no `Tool`."""
    input: str
    call_id: str | None = None
    """Of a native call."""

    def as_call(self) -> ToolCall:
        return ToolCall(self.call_id or "", "inspect", {"tool": self.tool, "input": self.input})


def native_spec() -> ToolSpec:
    """One function stands for all the tools, since a schema for each would be paid for in every call."""
    properties = {"tool": {"type": "string", "enum": list(map(str, Tool))}, "input": {"type": "string"}}
    schema = {"type": "object", "properties": properties, "required": list(properties)}
    return ToolSpec("inspect", render("inspect"), schema)


def tool_requests(reply: Reply) -> list[ToolRequest]:
    if reply.tool_calls:
        return list(map(_from_call, reply.tool_calls))
    tags = _TAG.finditer(reasoning(reply.text)[-LONGEST_REQUESTS:])
    return [ToolRequest(tag[1], tag[2].strip("\r\n")) for tag in tags]


def _from_call(call: ToolCall) -> ToolRequest:
    """A model may also call a tool by its own name, and name the argument as it likes."""
    arguments = dict(call.arguments)
    tool = arguments.pop("tool", call.name)
    return ToolRequest(str(tool), str(arguments.get("input", next(iter(arguments.values()), ""))), call.id)
