import pytest

from heal.agent.models.chat import ModelRefused
from heal.agent.models.choice import DEFAULTS, default_model, open_model
from heal.agent.models.library import litellm
from heal.agent.models.routing import find_route


@pytest.mark.parametrize("variable", DEFAULTS)
def test_each_key_chooses_a_priced_model_that_reads_that_key(variable, monkeypatch):
    monkeypatch.delenv(variable, raising=False)
    name, why = default_model({variable: "set"})
    route = find_route(name, None)
    assert variable in why
    assert variable in route.missing_keys
    assert route.profile.input_price > 0
    assert route.profile.window >= 100_000
    assert route.profile.native_tools
    assert "successor_model" not in litellm().model_cost[route.priced_as]


def test_without_a_key_the_embedded_model_is_chosen():
    assert default_model({"OPENAI_API_KEY": " "})[0] == "local"


@pytest.mark.parametrize(
    "name, kind", [("local", "LocalModel"), ("local/a/b", "LocalModel"), ("localish", "HostedModel")]
)
def test_the_name_decides_who_runs_the_model(name, kind):
    assert type(open_model(name)).__name__ == kind


def test_the_embedded_model_takes_no_address():
    with pytest.raises(ModelRefused, match="--api-base"):
        open_model("local", "http://server.invalid/v1")
