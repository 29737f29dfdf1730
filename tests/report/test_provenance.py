import json
from datetime import datetime
from pathlib import Path

import jsonschema
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from heal.cli.commands import invoke
from heal.errors import HealError
from heal.loop.result import Result
from heal.report.provenance import record_for, repository_path, trailer
from heal.workspace.patch import Change, File, Patch
from heal_observe.agent_trace import content_hash

SCHEMA = json.loads((Path(__file__).parent / "agent-trace/trace-record.schema.json").read_text())
LONG = "    height = abs(height) if signed else height"
BEFORE = "def area(width, height):\n    return None\n\n\ndef other():\n    return 0\n"
AFTER = f"def area(width, height):\n{LONG}\n    return 0\n\n\ndef other():\n    return 0\n"


def record(before, after, path="area.py", run_id="r1"):
    result = Result(run_id=run_id, command="run", started=datetime(2027, 1, 1), settings={}, repairs=1)
    change = Change(path, *(File(text.encode(), 0o100644) for text in (before, after)))
    return record_for(result, Patch((change,)).diff, "openai/gpt")


@pytest.fixture
def blamed(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("HEAL_HOME", str(tmp_path / "home"))
    for folder in (".git", ".agent-trace"):
        (tmp_path / folder).mkdir()

    def lines_by_run(text, *records, name="area.py"):
        for committed in records:
            (tmp_path / repository_path(committed)).write_text(json.dumps(committed))
        (tmp_path / name).write_bytes(text.encode())
        assert invoke(["blame", str(tmp_path / name), "--json"]) == 0
        printed = capsys.readouterr()
        lines_by_run.warnings = printed.err
        return {run["run_id"]: run["lines"] for run in json.loads(printed.out)["runs"]}

    return lines_by_run


@pytest.mark.parametrize("path", ["area.py", 'a "b" é/c\\d.py', "a b/a b.py"])
def test_a_record_is_valid_agent_trace(path):
    made = record(BEFORE, AFTER, path)
    jsonschema.validate(made, SCHEMA, format_checker=jsonschema.FormatChecker())
    assert made["files"][0]["path"] == path
    assert made["files"][0]["conversations"][0]["contributor"] == {"type": "ai", "model_id": "openai/gpt"}
    assert trailer(made) == f"Agent-Trace: {made['id']}"


def test_hashes_are_those_of_other_tools():
    assert content_hash(["a = 1\r", "b = 2"]) == "murmur3:3e92669c"
    assert content_hash(["é中"]) == "murmur3:77cdc5b3"


LINES = st.lists(st.sampled_from(["a", "", "++ b", "-- c", "@@ -1 +1 @@", "diff --git x", "d\x0ce"]), max_size=25)


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(LINES, LINES)
def test_each_range_holds_the_text_that_its_hash_names(before, after):
    made = record(*("".join(f"{line}\n" for line in lines) for lines in (before, after)))
    ranges = made["files"][0]["conversations"][0]["ranges"]
    written = [after[span["start_line"] - 1 : span["end_line"]] for span in ranges]
    assert [span["content_hash"] for span in ranges] == list(map(content_hash, written))
    assert set(after) - set(before) <= {line for lines in written for line in lines}


def test_an_id_cannot_choose_a_path():
    with pytest.raises(HealError, match="not a UUID"):
        repository_path({"id": "../setup"})


@pytest.mark.parametrize(
    ("today", "lines"),
    [
        (AFTER, [2, 3]),
        ("\ufeff" + AFTER.replace("\n", "\r\n"), [2, 3]),
        (f"def other():\n    return 0\n\ndef area(width, height):\n{LONG}\n    return 0\n", [5, 6]),
        (AFTER.replace("    return 0\n\n", "    return 1\n\n"), [2]),
        (BEFORE, None),
    ],
    ids=["as written", "CRLF and BOM", "moved", "partly edited", "undone"],
)
def test_blame_follows_the_lines(blamed, today, lines):
    assert blamed(today, record(BEFORE, AFTER)).get("r1") == lines


def test_a_common_line_elsewhere_is_not_taken_for_heals(blamed):
    assert blamed(BEFORE, record(BEFORE, BEFORE.replace("None", "0"))) == {}


def test_blame_follows_a_renamed_file(blamed):
    assert blamed(AFTER, record(BEFORE, AFTER), name="shapes.py") == {"r1": [2, 3]}


def test_a_damaged_record_is_named_and_hides_no_other(blamed):
    damaged = record(BEFORE, AFTER, run_id="r2") | {"files": 3}
    assert blamed(AFTER, record(BEFORE, AFTER), damaged) == {"r1": [2, 3]}
    assert f"{damaged['id']}.json is damaged" in blamed.warnings
