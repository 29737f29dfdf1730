import json
from pathlib import Path

import pytest

from heal_observe.store import Store
from heal_observe.trajectory.analysis import analyze
from heal_observe.trajectory.compression import compress
from heal_observe.trajectory.files import load_file
from heal_observe.trajectory.runs import load_run
from heal_observe.trajectory.stored import load_session
from heal_observe.trajectory.turns import TrajectoryError
from heal_observe.trajectory.waste_index import WasteIndex
from support import risky_logs
from support.agent_logs import TOKEN, Logs, claude_session, codex_session, lines
from support.trajectories import PASSING, as_claude_rows, check_dag, edit, read, say, session, sh, use, user

RUNS = Path(__file__).parents[2] / "stored/version-1/runs"
UNTESTED = [user(), read(), edit(), say()]


@pytest.fixture
def logs(tmp_path, monkeypatch):
    return Logs(tmp_path, monkeypatch)


@pytest.mark.parametrize("rows", [claude_session(), codex_session("s1", 3)], ids=["claude-code", "codex"])
def test_a_file_gives_what_the_store_does_and_is_not_stored(logs, rows):
    path = logs.write("s1.jsonl", b"\xef\xbb\xbf" + lines(rows).replace(b"\n", b"\r\n\r\n"))
    from_file = load_file(path)
    assert not logs.home.exists()
    logs.collect(path)
    assert analyze(from_file) == analyze(load_session(Store(logs.home), "s"))
    check_dag(analyze(from_file).as_json(), len(from_file.turns))


def test_a_response_of_many_rows_is_one_turn(logs):
    turns = load_file(logs.write("s1.jsonl", claude_session())).turns
    assert [(turn.role, len(turn.calls), turn.tokens_out) for turn in turns] == [
        ("user", 0, 0), ("assistant", 2, 30), ("tool", 0, 0), ("tool", 0, 0), ("assistant", 0, 7),
    ]  # fmt: skip


@pytest.mark.parametrize("place", ["s1/subagents/agent-a.jsonl", "agent-a.jsonl"])
def test_a_sub_agent_stands_between_its_errand_and_its_report(logs, place):
    rows = as_claude_rows(session(user(), use("Task", {"prompt": "Find the total"}, "In cart.py"), say()))
    late = [row | {"timestamp": row["timestamp"].replace("10:00", "10:05")} for row in rows[3:]]
    errand = as_claude_rows(session(user("Find the total"), read(), say("In cart.py")), start=10, agentId="a")
    logs.write(place, errand)
    steps = analyze(load_file(logs.write("s1.jsonl", rows[:3] + late))).steps
    assert [(step.sub_agent, step.parent_ids) for step in steps] == [
        (None, (-1,)), (None, (1,)), ("a", (2,)), ("a", (3,)), ("a", (4,)), (None, (2, 5)), (None, (6,)),
    ]  # fmt: skip


def test_of_several_sessions_the_last_is_taken_unless_one_is_named(logs):
    path = logs.write("both.jsonl", as_claude_rows(session(user()), "old") + as_claude_rows(session(user()), "new", 9))
    assert (load_file(path).session, load_file(path, "ol").session) == ("new", "old")
    assert "2 sessions" in load_file(path).notes[0]


def test_a_prefix_must_fit_one_session_but_a_whole_id_always_does(logs):
    logs.collect(*(logs.write(f"{name}.jsonl", as_claude_rows(session(user()), name)) for name in ("ab", "abc")))
    assert load_session(Store(logs.home), "ab").session == "ab"
    for name, complaint in (("a", "2 sessions start with"), ("x' OR 1 --", "no file, run or session")):
        with pytest.raises(TrajectoryError, match=complaint):
            load_session(Store(logs.home), name)


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (b"", "is empty"),
        (b"\x89PNG\0\xff", "no log that heal knows"),
        (b'{"name": "a package"}\n', "no log that heal knows"),
        (b'{"type": "summary", "leafUuid": "u"}\n', "has no messages"),
        (b'{"messages": []}\n', "has no messages"),
        (b'{"messages": [{"role": "user", "content": "hi"}, 7]}\n', "message 2 needs a role"),
    ],
)
def test_a_file_that_is_no_session_is_refused_with_the_reason(logs, content, complaint):
    with pytest.raises(TrajectoryError, match=complaint):
        load_file(logs.write("odd.jsonl", content))


def test_a_session_without_content_keeps_its_shape(logs, monkeypatch):
    monkeypatch.setenv("HEAL_CAPTURE_CONTENT", "false")
    logs.collect(logs.write("s1.jsonl", as_claude_rows(session(user(), read(), edit(), sh("pytest", PASSING), say()))))
    trajectory = load_session(Store(logs.home), "s1")
    assert "without content" in trajectory.notes[0]
    assert check_dag(analyze(trajectory).as_json(), 8)[2]["title"] == "Change files with Edit once"
    assert analyze(trajectory).waste == []


def test_secrets_are_masked_even_if_the_store_kept_them(logs, monkeypatch):
    monkeypatch.setenv("HEAL_MASK", "none")
    monkeypatch.setenv("SHOP_PASSWORD", "correct-horse-battery")
    told = session(user(f"Use {TOKEN}"), sh("login correct-horse-battery", f"{'x ' * 120}{TOKEN}{' y' * 900}"))
    told.turns.extend(sh("grep --color=always ghp_ x", f"\x1b[01;31m{TOKEN[:4]}\x1b[m\x1b[K{TOKEN[4:]} \\u001b[m"))
    logs.collect(logs.write("s1.jsonl", as_claude_rows(told)))
    chat = logs.write("chat.jsonl", [{"messages": [{"role": "user", "content": f"{TOKEN} correct-horse-battery"}]}])
    for trajectory in (load_session(Store(logs.home), "s1"), load_file(chat)):
        said = compress(trajectory) + json.dumps(list(analyze(trajectory).as_json()))
        assert "MASKED" in said and "Fake00" not in said and "horse" not in said


@pytest.mark.parametrize(
    "exchange",
    [
        [
            {
                "role": "assistant",
                "content": [{"type": "tool_use", "id": "1", "name": "Bash", "input": {"command": "pytest"}}],
            },
            {
                "role": "user",
                "content": [
                    {"type": "tool_result", "tool_use_id": "1", "content": [{"type": "text", "text": PASSING}]}
                ],
            },
        ],
        [
            {
                "role": "assistant",
                "tool_calls": [{"id": "1", "function": {"name": "bash", "arguments": '{"command": "pytest"}'}}],
            },
            {"role": "tool", "tool_call_id": "1", "content": PASSING},
        ],
        [{"role": "assistant", "content": "Test it.\n```bash\npytest\n```"}, {"role": "user", "content": PASSING}],
        [
            {
                "role": "assistant",
                "content": "<function=execute_bash>\n<parameter=command>pytest</parameter>\n</function>",
            },
            {"role": "user", "content": PASSING},
        ],
    ],
)
def test_long_insights_input_has_a_turn_for_each_message(logs, exchange):
    opening = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Run the tests"}]
    rows = [{"instance_id": "a", "messages": opening}, {"instance_id": "b", "messages": opening + exchange}]
    path = logs.write("output.jsonl", rows)
    steps = check_dag(analyze(load_file(path)).as_json(), 4)
    assert [step["title"] for step in steps] == ["Take in the request: Run the tests", "Check with pytest: 3 passed"]
    assert len(load_file(path, "a").turns) == 2


def test_heals_own_reruns_are_one_check_and_no_waste(logs):
    degraded, healed = (analyze(load_run(run / "events.jsonl")) for run in sorted(RUNS.iterdir()))
    assert [degraded, healed] == [analyze(load_file(run / "events.jsonl")) for run in sorted(RUNS.iterdir())]
    assert degraded.waste == healed.waste == []
    assert [step.parent_ids for step in degraded.steps] == [(-1,), (1,), (2,), (2, 3), (4,)]
    assert (degraded.steps[-1].abandons, healed.steps[-1].abandons) == ((4,), ())
    assert healed.steps[-1].title == "Check the candidate patch: 2 passed (accepted)"


def test_the_index_analyses_a_session_once_for_each_change(logs, tmp_path):
    index = WasteIndex(Store(logs.home), tmp_path / "cache")
    logs.collect(logs.write("a.jsonl", as_claude_rows(session(*UNTESTED), "a")))
    logs.collect(logs.write("b.jsonl", as_claude_rows(session(user(), say()), "b")))
    assert index.ranking() == ([], 2)
    assert (index.refresh(), index.refresh()) == (2, 0)
    assert [(each.session, each.by_kind) for each in index.ranking().sessions] == [
        ("a", {"untested_edit": 150}),
        ("b", {}),
    ]
    listed, whole = index.ranking().sessions[0], analyze(load_session(Store(logs.home), "a"))
    assert (listed.steps, listed.tokens, listed.wasted) == (len(whole.steps), whole.tokens, whole.wasted)

    logs.collect(logs.write("a.jsonl", as_claude_rows(session(*UNTESTED, sh("pytest", PASSING)), "a")))
    assert (index.ranking().pending, index.refresh()) == (1, 1)
    assert [each.wasted for each in index.ranking().sessions] == [0, 0]

    for file in (tmp_path / "cache").rglob("*.sqlite"):
        file.write_bytes(b"damaged" * 999)
    assert index.refresh() == 2
    Store(logs.home).forget(2e9)
    assert index.ranking() == ([], 0)


@pytest.mark.parametrize("key", ["hook_event_name", "event"])
@pytest.mark.parametrize("logs_calls", [True, False])
def test_a_log_of_hooks_is_a_session(tmp_path, key, logs_calls):
    call = {"tool_name": "Bash", "tool_input": {"command": "pytest"}}
    hooks = [
        {key: "SessionStart"},
        {key: "UserPromptSubmit", "prompt": f"Test with {TOKEN}"},
        *[{key: "PreToolUse", **call}] * logs_calls,
        {key: "PostToolUse", **call, "tool_response": {"stdout": "3 passed", "stderr": ""}},
        {key: "Stop"},
    ]
    lines = [json.dumps(hook | {"session_id": "s1"}) for hook in hooks]
    (path := tmp_path / "hooks.log").write_text("\ufeff" + "\r\n".join([*lines, lines[1][:30]]))
    told = load_file(path)
    assert (told.session, told.agent, len(told.notes)) == ("s1", "claude-code", 1)
    assert [turn.role for turn in told.turns] == ["user", "assistant", "tool", "assistant"]
    assert told.turns[3].text == ""
    assert told.turns[1].calls[0].output == "3 passed" and TOKEN not in told.turns[0].text


ASKED = [{"role": "user", "content": "Go"}]


@pytest.mark.parametrize(
    ("name", "content", "agent"),
    [
        ("a.json", lines(claude_session()), "claude-code"),
        ("a.txt", risky_logs.swe_agent([("ls", "")]) | {"history": ASKED}, "swe-agent"),
        ("a.jsonl", [risky_logs.swe_agent([("ls", "")])], "swe-agent"),
        ("a.json", json.dumps({"instance_id": "a", "messages": ASKED}, indent=2).encode(), "long-insight"),
    ],
    ids=["lines as json", "a document as text", "a document as lines", "indented"],
)
def test_a_file_is_known_by_its_content(logs, name, content, agent):
    assert load_file(logs.write(name, content)).agent == agent
