"""Puts heal's hook into an agent's settings, takes it out again, and receives what the agent sends it."""

import fcntl
import json
import os
import shlex
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from heal_observe.collect.collector import collect
from heal_observe.collect.declarations import Agent, CollectError, Hooks, Layout
from heal_observe.collect.sources import spool
from heal_observe.policy import Policy, masked_json
from heal_observe.store.columns import Row, encoded, parse_json

_OURS = " collect --hook "


def settings_file(agent: Agent) -> Path:
    return (agent.folders()[0] / _declared(agent).settings).resolve()


def install(agent: Agent, home: Path, program: Sequence[str]) -> None:
    """`program` starts heal. The command ends well whatever happens, since a failing hook can stop the agent."""
    command = f"{shlex.join(['env', f'HEAL_HOME={home}', *program])}{_OURS}{shlex.quote(agent.name)} || true"
    _edit(agent, command)


def remove(agent: Agent) -> bool:
    """Whether there was a hook of heal's."""
    return _edit(agent, None)


def receive(agent: Agent, home: Path, text: bytes) -> None:
    hooks, payload = _declared(agent), parse_json(text)
    if not hooks.session:
        transcript = Path(payload.get("transcript_path") or "")
        places = [path for path in (transcript, transcript.with_suffix("")) if path.exists()] if transcript.name else []
        collect(home, [agent], places, local=True)
        return
    policy = Policy.load()
    record = {key: payload[key] for key in hooks.facts if key in payload} | {"heal.time": time.time()}
    if policy.captures(agent.name):
        content = {key: payload[key] for key in hooks.content if key in payload}
        record |= masked_json(content, policy.mask_secrets)
    folder = spool(home, agent)
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    path = folder / f"{quote(payload[hooks.session], safe='')}.jsonl"
    with os.fdopen(os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600), "ab") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        file.write(b"\n" + encoded(record))  # The line feed ends what a killed hook left.


def forget_payloads(home: Path, before: float) -> None:
    for path in home.glob("hooks/*/*.jsonl"):
        if path.stat().st_mtime < before:
            path.unlink()


def _declared(agent: Agent) -> Hooks:
    if not agent.hooks:
        raise CollectError(f"{agent.name} has no hooks")
    return agent.hooks


def _edit(agent: Agent, command: str | None) -> bool:
    hooks, path = _declared(agent), settings_file(agent)
    original = path.read_bytes() if path.exists() else b""
    try:
        settings: Row = json.loads(original) if original.strip() else {}
        before = json.dumps(settings)
        _take_out(settings, hooks.layout)
        if command:
            _put_in(settings, hooks, command)
    except (ValueError, TypeError, AttributeError) as error:
        raise CollectError(f"{path} is left as it is, since it is not a JSON file of settings: {error}") from None
    if changed := json.dumps(settings) != before:
        _write(path, settings, original)
    return changed


def _take_out(settings: Row, layout: Layout) -> None:
    table: dict[str, list[Row]] = settings.get("hooks", {})
    for event, entries in list(table.items()):
        kept = list[Row]()
        for entry in entries:
            inner: list[Row] = entry.get("hooks", []) if layout is Layout.NESTED else [entry]
            theirs = [hook for hook in inner if _OURS not in hook.get("command", "")]
            if theirs == inner or theirs:
                kept.append(entry if theirs == inner else entry | {"hooks": theirs})
        table[event] = kept
        if entries and not kept:
            del table[event]
            if not table and layout is Layout.NESTED:
                del settings["hooks"]


def _put_in(settings: Row, hooks: Hooks, command: str) -> None:
    entry: dict[str, Any] = {"hooks": [{"type": "command", "command": command}]}
    if hooks.layout is Layout.FLAT:
        entry = {"command": command}
        settings.setdefault("version", 1)
    for event in hooks.events:
        settings.setdefault("hooks", {}).setdefault(event, []).append(entry)


def _write(path: Path, settings: Row, original: bytes) -> None:
    """Whole or not at all, with the file's own indentation, line ends and mode."""
    second = next(iter(original.splitlines()[1:]), b"")
    indent = second[: len(second) - len(second.lstrip())].decode() or "  "
    text = json.dumps(settings, indent=indent, ensure_ascii=False) + "\n"
    path.parent.mkdir(parents=True, exist_ok=True)
    descriptor, spare = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    encoding = "utf-8-sig" if original.startswith(b"\xef\xbb\xbf") else "utf-8"
    with os.fdopen(descriptor, "w", encoding=encoding, newline="\r\n" if b"\r\n" in original else "\n") as file:
        file.write(text)
    if path.exists():
        Path(spare).chmod(path.stat().st_mode)
    Path(spare).replace(path)
