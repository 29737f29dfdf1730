import json

import pytest

from heal_observe.collect import hooks
from heal_observe.collect.declarations import CollectError, load_agents
from support.agent_logs import TOKEN

THEIRS = {
    "claude-code": {"model": "é", "hooks": {"Stop": [{"hooks": [{"type": "command", "command": "say done"}]}]}},
    "qoder": {"theme": "dark"},
    "cursor": {"version": 1, "hooks": {"stop": [{"command": "say done"}]}},
}


@pytest.mark.parametrize("name", THEIRS)
def test_a_hook_goes_in_once_and_comes_out_leaving_the_users_settings(logs, name):
    (agent,) = load_agents([name])
    original = (json.dumps(THEIRS[name], indent=4, ensure_ascii=False) + "\n").replace("\n", "\r\n").encode()
    path = logs.write("dotfiles/settings", original)
    link = hooks.settings_file(agent)
    link.parent.mkdir()
    link.symlink_to(path)
    for _ in range(2):
        hooks.install(agent, logs.home, ["heal"])
    assert path.read_text().count("--hook") == len(agent.hooks.events)
    assert hooks.remove(agent) and not hooks.remove(agent)
    assert link.is_symlink() and path.read_bytes() == original


@pytest.mark.parametrize("text", [b"{ // mine\n}", b"[]", b'{"hooks": {"Stop": "x"}}'])
def test_settings_that_are_not_understood_are_left_alone(logs, text):
    path = logs.write(".claude/settings.json", text)
    with pytest.raises(CollectError, match="left as it is"):
        hooks.install(*load_agents(["claude-code"]), logs.home, ["heal"])
    assert path.read_bytes() == text


def test_cursors_hooks_give_tokens_once_and_replace_its_transcript(logs):
    tokens = {"input_tokens": 80, "output_tokens": 8}
    payloads = {
        "beforeSubmitPrompt": {"prompt": f"Use {TOKEN}"},
        "afterAgentThought": {"text": "Hm."},
        "afterShellExecution": {"command": "ls"},
        "postToolUseFailure": {"tool_name": "Shell", "tool_use_id": "t\nmore", "duration": 0.4},
        "afterAgentResponse": {"text": "No.", **tokens},
        "stop": {"status": "completed", **tokens},
    }
    for name, payload in payloads.items():
        common = {"hook_event_name": name, "conversation_id": "a", "generation_id": "g", "user_email": "a@b.invalid"}
        hooks.receive(*load_agents(["cursor"]), logs.home, json.dumps(common | payload).encode())
    row = {"role": "user", "message": {"content": [{"type": "text", "text": "Use it"}]}}
    logs.write(".cursor/projects/shop/agent-transcripts/a/a.jsonl", [row])
    assert logs.collect()["cursor"].unknown == 0
    assert logs.totals() == (1, 2, 80, 8, 1, 1, 1)
    assert TOKEN.encode() not in logs.kept_bytes() and b"b.invalid" not in logs.kept_bytes()
