"""SWE-agent's trajectories. They have no times, and tokens only for the whole run."""

from contextlib import suppress

from heal_observe.collect import edits
from heal_observe.collect.converters.claude_code import text_of
from heal_observe.collect.scribe import Scribe
from heal_observe.collect.sources import fingerprint
from heal_observe.store.columns import Row, parse_json


def convert(document: Row, scribe: Scribe) -> None:
    steps: list[Row] = document.get("trajectory") or []
    if not steps:  # A demonstration, or a run that has only begun.
        return
    info: Row = document.get("info") or {}
    history: list[Row] = document.get("history") or []
    config = document.get("replay_config")
    session = f"{scribe.source.name.removesuffix('.traj')}-{fingerprint([steps[0], config])[:8]}"
    scribe.session(session)
    with suppress(KeyError, TypeError, ValueError):
        scribe.thread.model = (parse_json(config) if isinstance(config, str) else config or {})["agent"]["model"][
            "name"
        ]
    with suppress(KeyError, TypeError, ValueError):
        state = steps[0]["state"]
        scribe.describe({"workspace.path": (parse_json(state) if isinstance(state, str) else state)["working_dir"]})
    task = next((said["content"] for said in history if said["role"] == "user" and not said.get("is_demo")), "")
    scribe.prompt(session, None, text_of(task))
    for number, step in enumerate(steps):
        key = f"{session}:{number}"
        scribe.reply(key, None)
        scribe.say(step.get("thought") or step.get("response"))
        # On the first call, since the last is another one each time that the file grows.
        if not number and (stats := info.get("model_stats")) and stats.get("tokens_sent"):
            scribe.usage(stats["tokens_sent"], stats.get("tokens_received"), cost=stats.get("instance_cost"))
        if words := (step.get("action") or "").split(maxsplit=1):
            scribe.call(key, None, words[0] if words[0].isidentifier() else "bash", {"command": step["action"]})
            scribe.result(key, None, step.get("observation"), milliseconds=(step.get("execution_time") or 0) * 1000)
    end_run(info, scribe)


def end_run(info: Row, scribe: Scribe) -> None:
    if status := info.get("exit_status"):
        error = None if status.lower() == "submitted" else status
        scribe.end_turn(scribe.thread.session, None, error, edits.in_git_diff(info.get("submission") or ""))
