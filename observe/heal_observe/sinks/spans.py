"""Derives a turn's spans from its events: ENTRY > AGENT > STEP > LLM and TOOL, with the sandbox's spans beneath."""

import bisect
from collections import defaultdict
from typing import Any

from pydantic import BaseModel, TypeAdapter, ValidationError

from heal_observe.policy import Event
from heal_observe.sinks.calls import Call, model_calls, tool_calls
from heal_observe.sinks.tree import Kind, Node, Note
from heal_observe.sinks.turns import Turn, time_of, turn_key

_PARENT_CALL = "gen_ai.subagent.parent_tool_call.id"
_ABOUT_THE_EVENT = frozenset(
    {"event.id", "event.name", "time_unix_nano", "observed_time_unix_nano", "user.id", "heal.spans"}
    | {"trace_id", "span_id", "parent_span_id", "gen_ai.turn.start", "gen_ai.turn.end"}
)
_DEEPEST = 100


def trace_of(turn: Turn) -> Node:
    subagents, own = defaultdict[tuple[str, str], Turn](list), Turn()
    for event in turn:
        delegated = event.get("gen_ai.agent.scope") == "subagent"
        (subagents[event.get(_PARENT_CALL, ""), event.get("gen_ai.agent.id", "")] if delegated else own).append(event)
    if not own:  # A sub-agent with ids of its own.
        own = turn
        subagents.clear()
    agent = _agent(own, f"{turn_key(turn[0])} agent")
    tools = [node for step in agent.children for node in (step, *step.children) if node.kind in (Kind.TOOL, Kind.TASK)]
    by_call = {tool.attributes.get("gen_ai.tool.call.id"): tool for tool in tools}
    for (call_id, agent_id), events in subagents.items():
        subagent = _agent(events, f"{agent.id} {call_id} {agent_id}")
        (by_call.get(call_id) or _running_at(subagent.start, tools) or agent).adopt(subagent)
    for event in own:
        if "heal.spans" in event:
            _hang_sandbox_spans(event, [tool for tool in tools if tool.name.endswith(" pytest")] or [agent])
    attributes = _entry_attributes(own) | {"gen_ai.operation.name": "enter"}
    entry = Node(Kind.ENTRY, "enter_ai_application_system", turn_key(turn[0]), agent.start, agent.end, attributes)
    entry.failed = attributes.get("heal.outcome") == "error" or "error.type" in attributes
    entry.adopt(agent)
    entry.fit()
    _identify(entry, _identity(own))
    return entry


def _agent(events: Turn, seed: str) -> Node:
    name, calls = _identity(events)["gen_ai.agent.name"], model_calls(events)
    attributes: Event = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": name}
    for call in calls:
        for key, amount in call.fields.items():
            if key.startswith("gen_ai.usage.") and isinstance(amount, int | float):
                attributes[key] = attributes.get(key, 0) + amount
    agent = Node(Kind.AGENT, f"invoke_agent {name}", seed, time_of(events[0]), time_of(events[-1]), attributes)
    agent.notes = [
        Note(event.get("heal.event", event["event.name"]), time_of(event), _attributes(event))
        for event in events
        if not event["event.name"].startswith(("llm.", "tool.call", "tool.result", "agent.input"))
    ]
    steps = [_step(call, number) for number, call in enumerate(calls, 1)]
    places = {call.fields.get("gen_ai.step.id"): place for place, call in enumerate(calls)}
    for tool in tool_calls(events):
        if not calls:  # A STEP needs a model call.
            agent.adopt(_tool(tool, Kind.TASK))
            continue
        # The step that the tool names, unless others would begin in between. Else the last to have begun.
        begun = bisect.bisect(calls, tool.start, key=lambda call: call.start)
        named = places.get(tool.fields.get("gen_ai.step.id", ""))
        place = named if named is not None and named <= begun else max(begun - 1, 0)
        call, step = calls[place], steps[place]
        if not call.opened:  # Only its end was logged, perhaps after the tools it asked for.
            step.children[0].start = min(step.children[0].start, tool.start)
        precedes = call.opened and tool.start < call.start and tool.end <= call.start
        step.adopt(_tool(tool, Kind.TASK if precedes else Kind.TOOL))
    for step in steps:
        agent.adopt(step)
    return agent


def _step(call: Call, number: int) -> Node:
    fields = call.fields
    model = fields.get("gen_ai.request.model") or fields.get("gen_ai.response.model") or "unknown"
    required = {"gen_ai.operation.name": "chat", "gen_ai.request.model": model, "gen_ai.provider.name": "unknown"}
    attributes = {
        "gen_ai.operation.name": "react",
        "gen_ai.step.id": fields.get("gen_ai.step.id"),
        "gen_ai.react.round": number,
        "gen_ai.react.finish_reason": next(iter(fields.get("gen_ai.response.finish_reasons", ())), None),
    }
    step_id = fields.get("parent_span_id") or f"{fields['event.id']} step"
    step = Node(Kind.STEP, "react step", step_id, call.start, call.end, attributes)
    step.adopt(_span(call, Kind.LLM, f"chat {model}", required))
    return step


def _tool(call: Call, kind: Kind) -> Node:
    name = call.fields.get("gen_ai.tool.name", "unknown")
    if kind is Kind.TASK:
        return _span(call, kind, f"run_task {name}", {"gen_ai.operation.name": "run_task", "gen_ai.task.name": name})
    required = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name, "gen_ai.tool.type": "function"}
    return _span(call, kind, f"execute_tool {name}", required)


def _span(call: Call, kind: Kind, name: str, required: Event) -> Node:
    span_id = call.fields.get("span_id") or call.fields["event.id"]
    return Node(
        kind, name, span_id, call.start, call.end, required | _attributes(call.fields), "error.type" in call.fields
    )


def _attributes(event: Event) -> Event:
    return {key: value for key, value in event.items() if key not in _ABOUT_THE_EVENT}


def _entry_attributes(events: Turn) -> Event:
    """The prompt, the last reply, and how the turn ended."""
    others = [event for event in events if event["event.name"] == "other"]
    ending = next((event for event in reversed(others) if event.get("gen_ai.turn.end")), Event())
    return _attributes(ending) | {
        "gen_ai.input.messages": _first(others, "gen_ai.input.messages_delta"),
        "gen_ai.output.messages": _first(events[::-1], "gen_ai.output.messages"),
    }


def _identity(events: Turn) -> Event:
    agent = _first(events, "gen_ai.agent.type") or "unknown"
    session = _first(events, "gen_ai.session.id") or turn_key(events[0])
    return {
        "gen_ai.session.id": session,
        "gen_ai.conversation.id": session,
        "gen_ai.turn.id": _first(events, "gen_ai.turn.id"),
        "gen_ai.user.id": _first(events, "user.id") or "unknown",
        "gen_ai.agent.name": _first(events, "gen_ai.agent.name") or agent,
        "gen_ai.framework": agent,
    }


def _identify(node: Node, identity: Event) -> None:
    if node.kind is Kind.AGENT:
        identity = identity | {"gen_ai.agent.name": node.attributes["gen_ai.agent.name"]}
    node.attributes |= identity | {"gen_ai.span.kind": node.kind.value}
    for child in node.children:
        _identify(child, identity)


def _first(events: Turn, key: str) -> Any:
    return next((event[key] for event in events if key in event), None)


def _running_at(moment: int, nodes: list[Node]) -> Node | None:
    """Or else the last to have begun by then."""
    begun = (node for node in nodes if node.start <= moment)
    return max(begun, key=lambda node: (moment <= node.end, node.start), default=None)


class _SandboxEvent(BaseModel):
    name: str
    attributes: Event = {}


class _SandboxSpan(_SandboxEvent):
    span_id: str
    parent_span_id: str | None = None
    start_time_unix_nano: int
    end_time_unix_nano: int
    status: str = ""
    events: list[_SandboxEvent] = []


_SANDBOX_SPANS = TypeAdapter(list[_SandboxSpan])


def _hang_sandbox_spans(event: Event, runs: list[Node]) -> None:
    try:
        root, *beneath = _SANDBOX_SPANS.validate_python(event["heal.spans"])
    except (ValidationError, ValueError):  # From elsewhere: the rest of the trace is still worth having.
        return
    logged = [run for run in runs if run.start <= time_of(event)] or runs
    run = _running_at(root.start_time_unix_nano, logged) or logged[-1]
    # A remote engine has a clock of its own.
    skew = 0 if run.start <= root.start_time_unix_nano <= run.end else run.start - root.start_time_unix_nano
    parents = dict[str | None, tuple[Node, int]]()
    for span in (root, *beneath):
        start, end = (min(time + skew, run.end) for time in (span.start_time_unix_nano, span.end_time_unix_nano))
        node = Node(Kind.TASK, span.name, span.span_id, start, end, dict(span.attributes), span.status == "ERROR")
        node.attributes["gen_ai.operation.name"] = "run_task"
        node.notes = [Note(note.name, end, note.attributes) for note in span.events]
        parent, depth = parents.get(span.parent_span_id, (run, 0))
        parent.children.append(node)
        parents[span.span_id] = (node, depth + 1) if depth < _DEEPEST else (parent, depth)
