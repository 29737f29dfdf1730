import json
from pathlib import Path

import jsonschema
import pytest

from heal_observe.events import EventLogError, json_schema, read_events
from heal_observe.masking import Masker
from heal_observe.recorder import Recorder

SCHEMA = Path(__file__).parents[2] / "docs" / "event.schema.json"


def test_the_published_schema_is_current():
    assert json.loads(SCHEMA.read_text()) == json.loads(json_schema()), "docs/events.md says how to renew it"


def test_recorded_events_fit_the_schema_and_survive_the_model(tmp_path):
    log = tmp_path / "events.jsonl"
    with Recorder(log, "run", Masker(), {}) as recorder, recorder.tool("edit", {"a": 1}, {"heal.iteration": 1}):
        pass
    for line, event in zip(log.read_text().splitlines(), read_events(log), strict=True):
        jsonschema.validate(json.loads(line), json.loads(SCHEMA.read_text()))
        assert event.model_dump(mode="json", exclude_none=True) == json.loads(line)


@pytest.mark.parametrize(
    ("line", "error"),
    [('{"heal.format_version": 2}', "format 2.*Upgrade heal"), ("{}", "line 1.*time_unix_nano"), ("[]", "line 1")],
)
def test_an_unreadable_log_says_why(tmp_path, line, error):
    (tmp_path / "log").write_text(line + "\n")
    with pytest.raises(EventLogError, match=error):
        list(read_events(tmp_path / "log"))
