import pytest

from heal_observe.configuration import Configuration, ConfigurationError
from heal_observe.policy import Policy, without_content

SAMPLES = {
    "apiKey": "ghp_" + "a1B2" * 9,
    "variable": "plain-words-only",
    "databaseUrl": "postgres://app:s3cr3t@db/app",
    "email": "ci@example.org",
    "ipAddress": "192.0.2.7",
    "phone": "13800138000",
    "idCard": "11010519491231002X",
    "bankCard": "4111 1111 1111 1111",
}


def policy(file=None, **variables):
    return Policy.load(Configuration({"APP_PASSWORD": SAMPLES["variable"], **variables}, file or {}))


def hidden_by(policy):
    text = policy.mask(" and ".join(SAMPLES.values()))
    return {name for name, sample in SAMPLES.items() if sample not in text}


def test_everything_is_masked_by_default_and_nothing_under_none():
    assert hidden_by(policy()) == set(SAMPLES)
    assert hidden_by(policy({"mask": "all"}, HEAL_MASK="none")) == set()


@pytest.mark.parametrize("name", SAMPLES)
def test_custom_masks_only_the_named_types(name):
    assert hidden_by(policy({"mask": "custom", "mask_types": [name]})) == {name}


def test_a_variables_value_is_masked_by_its_type_though_it_also_has_a_shape():
    assert "apiKey" in hidden_by(policy(HEAL_MASK="custom", HEAL_MASK_TYPES="variable", GH_TOKEN=SAMPLES["apiKey"]))


def test_what_only_resembles_personal_data_stays():
    text = "@pytest.fixture 127.0.0.1 1.2.3.4.5 0.13800138000 4111111111111112 pkg@1.2.3 1798876800000000000"
    assert policy().mask(text) == text


def test_own_patterns_mask_content_but_neither_ids_nor_the_shape_of_spans():
    event = {
        "event.id": "42",
        "error.message": "ticket 42",
        "heal.spans": [{"span_id": "42", "attributes": {"n": "42"}}],
    }
    stored = policy(HEAL_MASK_PATTERNS=r"\d{2,3}").for_log(event)
    spans = [{"span_id": "42", "attributes": {"n": "[CUSTOM_MASKED]"}}]
    assert stored == {"event.id": "42", "error.message": "ticket [CUSTOM_MASKED]", "heal.spans": spans}
    assert without_content(event) == {"event.id": "42", "heal.spans": [{"span_id": "42"}]}


def test_content_stays_local_unless_the_agents_switch_says_otherwise():
    chosen = policy({"capture_content": {"codex": True, "cursor": False}})
    answers = [(chosen.captures(agent), chosen.captures(agent, remote=True)) for agent in ("heal", "codex", "cursor")]
    assert answers == [(True, False), (True, True), (False, False)]
    assert "error.message" not in chosen.for_log({"gen_ai.agent.type": "cursor", "error.message": "x"})
    assert not policy({"capture_content": False}).captures("heal")


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        ({"HEAL_MASK": "some"}, "none, all or custom"),
        ({"HEAL_MASK": "custom"}, "HEAL_MASK_TYPES"),
        ({"HEAL_MASK_TYPES": "mail"}, "the types are"),
        ({"HEAL_MASK_PATTERNS": "("}, "no regular expression"),
        ({"HEAL_CAPTURE_CONTENT": "codex=maybe"}, "AGENT=true"),
    ],
)
def test_a_bad_setting_is_refused_with_its_cause(variables, cause):
    with pytest.raises(ConfigurationError, match=cause):
        policy(**variables)
