import re
from pathlib import Path

import pytest

from heal.errors import HealError
from heal.service.configuration import Configuration, load_configuration


@pytest.fixture
def load(tmp_path):
    def load(text):
        (tmp_path / "service.toml").write_bytes(text.encode())
        return load_configuration(tmp_path / "service.toml")

    return load


def test_the_manuals_example_loads_however_it_is_saved(load):
    manual = (Path(__file__).parents[2] / "docs/channels.md").read_text()
    text = "\n".join(re.findall(r"```toml\n(.*?)```", manual, re.DOTALL))
    assert load(text).tenants and load("\ufeff" + text.replace("\n", "\r\n")) == load(text)


def test_only_the_default_file_may_be_missing(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    assert load_configuration() == Configuration()
    with pytest.raises(HealError, match="cannot be read"):
        load_configuration(tmp_path / "service.toml")


def test_names_are_compared_as_their_platforms_do(load):
    text = '[tenants.a]\nrepositories = [" Team/Shop"]\ndefault_repository = "team/shop"\n'
    tenant = load(text + 'people = { github = ["@Member"], slack = ["t1/u1"] }').tenants["a"]
    assert (tenant.home_repository, tenant.people.github, tenant.people.slack) == ("Team/Shop", {"member"}, {"T1/U1"})


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("[gateway]\nprot = 1", "gateway.prot is not a known key"),
        ("[gateway]\nport = 70000", "gateway.port should be less"),
        ("[slack]", "slack.signing-secret-env is missing"),
        ("[gateway", "not valid TOML"),
        ('[github]\napi = "https://git.example.invalid/api/v3"', "github needs both url and api"),
        ('[tenants."../a"]', "tenants.../a must be"),
        ('tenants.a.repositories = "a/b"', "tenants.a.repositories must be a list"),
        ('tenants.a.repositories = ["a/.."]', "tenants.a.repositories[0] must be"),
        ('tenants.a.default-repository = "a/b"', "not among its repositories"),
        ("tenants.a.github.installation = 1", "needs github.app-id"),
        ('tenants.a.repositories = ["a/b"]\ntenants.b.repositories = ["A/B"]', "belongs to tenants.a"),
        ('tenants.a.people.slack = ["T1/U1"]\ntenants.b.people.slack = ["t1/u1"]', "tenants.b.people.slack has"),
    ],
)
def test_a_mistake_is_named_by_its_key(load, text, complaint):
    with pytest.raises(HealError, match=re.escape(complaint)):
        load(text)


@pytest.mark.parametrize("key", ["webhook-secret-env", "webhook-secret"])
def test_a_secret_in_the_file_is_refused_and_not_repeated(load, key):
    with pytest.raises(HealError, match=f"github.{key}") as raised:
        load(f'[github]\n{key} = "hunter2hunter2"')
    assert "hunter2" not in str(raised.value)
