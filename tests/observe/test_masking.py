import json
import re
import reprlib
import string
from pathlib import Path
from urllib.parse import quote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from heal_observe.masking import Masker, UnknownPlaceholder, secret_values

BODY = "Fake00" * 6
TOKEN = "ghp_" + BODY
KNOWN = "host-value-7f3a91c2-and-a-long-end"
BEGIN, END = (f"-----{edge} RSA PRIVATE KEY-----" for edge in ("BEGIN", "END"))
PREFIXES = ["ghp_", "github_pat_", "sk-", "sk-ant-api03-", "sk_live_", "glpat-", "xoxb-", "AIza", "hf_", "LTAI"]
SHAPES = [
    *(prefix + BODY for prefix in PREFIXES),
    "AKIA" + "FAKE00" * 2 + "FAKE",
    f"aws_secret_access_key = {BODY}abcd",
    f"AKIA{'A' * 16},{BODY}abcd",
    f"eyJ{BODY}.eyJ{BODY}.{BODY}",
    f"'Authorization': 'Bearer {BODY}'",
    f"Authorization: Basic {BODY}==",
    f"https://deploy:{BODY}@example.invalid/v1",
    f"redis://:{BODY}@{BODY}@example.invalid",
    f"jdbc:mysql://example.invalid/db?user=a&password={BODY}",
    f"{BEGIN}\n{BODY}\n{BODY}\nFake00==\n{END}",
    repr(f"{BEGIN}\n{BODY}\n{BODY}"),
]
quick = settings(derandomize=True, deadline=None, database=None, max_examples=150)
pieces = st.sampled_from([*SHAPES, KNOWN, KNOWN[:9], KNOWN[-9:], "...", " ", "\n", "[TOKEN_MASKED_abcd]", "\ud800"])
texts = st.lists(pieces | st.text(max_size=4), max_size=8).map("".join)


@pytest.mark.parametrize("name", ["API_KEY", "GITHUB_TOKEN", "PGPASSWORD", "MYSQL_PWD", "DB_PASS", "clientSecret"])
def test_a_secret_name_gives_its_value_if_long_enough(name):
    assert secret_values({name: "12345678", f"A_{name}": "1234567", f"B_{name}": None}) == ["12345678"]


def test_other_names_give_nothing():
    names = "PWD OLDPWD SSH_AUTH_SOCK KEYBOARD TOKEN_FILE TOKENIZERS_PARALLELISM GIT_AUTHOR_NAME MONKEY PATH MAX_TOKENS"
    assert secret_values(dict.fromkeys(names.split(), "long enough")) == []


@pytest.mark.parametrize("text", SHAPES)
def test_a_token_shape_is_masked(text):
    assert "fake00" not in Masker().mask(f"value: {text}\n").lower()
    assert "fake00" not in Masker().mask(repr(f"line\n{text}".replace("\\n", "\n"))).lower()


@pytest.mark.parametrize(
    "code",
    [
        'f"postgres://{user}:{password}@{host}" "amqp://%s:%s@%s" "ftp://user:password@host" "db://a:${PASS}@b"',
        'f"Bearer {token}"  # Bearer authentication, with keys like sk-... or ghp_...',
        "task-runner-with-a-long-name-2 sk-fading-circle-animation-delay hf_hub_download x[..., 0]",
        "http://localhost:8080/a@b ada@example.invalid 10.0.0.1 git@host:repo.git http://host:80...",
        f'if text.startswith("{BEGIN}"):\n    return convertedFromTheOldFormat(text, "{END}")',
    ],
)
def test_code_about_secrets_is_unchanged(code):
    assert Masker().mask(code) == code


def test_real_source_is_unchanged():
    source = "".join(file.read_text() for file in Path(pytest.__file__).parent.parent.glob("_pytest/*.py"))
    assert len(source) > 100_000
    assert Masker([KNOWN]).mask(source) == source


@pytest.mark.parametrize("spell", [str, repr, json.dumps, lambda s: repr(s.encode()), lambda s: quote(s, safe="")])
def test_a_known_value_is_masked_however_it_is_printed(spell):
    secret = "Fake00'\\\"é\nFake00"
    assert "Fake00" not in Masker([secret]).mask(spell(secret))


def test_a_placeholder_depends_on_the_value_alone():
    assert Masker().mask(TOKEN) == Masker([TOKEN]).mask(f"Bearer {TOKEN}").removeprefix("Bearer ")
    assert Masker().mask(TOKEN) != Masker().mask(TOKEN + "1")
    assert re.fullmatch(r"\[APIKEY_MASKED_\w{6}\]", Masker().mask(TOKEN))


@pytest.mark.parametrize("text", SHAPES)
def test_no_cut_reveals_a_shape_that_was_seen_whole(text):
    masker = Masker()
    masker.mask(text)
    for at in range(len(text)):
        for cut in (f"{text[:at]}...", f"...{text[at:]}", f"{text[:at]}...{text[at + 9 :]}"):
            assert "fake00fake00" not in masker.mask(cut).lower(), cut


@pytest.mark.parametrize(
    "cut",
    [reprlib.repr(TOKEN), TOKEN[:14] + "...", "{'A...e00Fake00Fake00'}", "a://b:Fake00Fa...", "...b:Fake00Fake@h"],
)
def test_a_cut_shape_is_masked_though_never_seen_whole(cut):
    assert "Fake00" not in Masker().mask(cut)


@quick
@given(st.text(string.ascii_lowercase, min_size=12, max_size=40), st.integers(5, 11), st.integers(5, 11))
def test_both_sides_of_a_cut_known_value_are_masked(secret, head, tail):
    masked = Masker([secret]).mask(f"'{secret[:head]}...{secret[-tail:]}'")
    assert re.fullmatch(r"'\[\w+\]\.\.\.\[\w+\]'", masked)


@quick
@given(texts)
def test_masking_is_idempotent_and_leaves_no_known_value(text):
    masker = Masker([KNOWN, "_MASKED_"])
    masked = masker.mask(text)
    assert masker.mask(masked) == masked
    assert KNOWN not in masked


@quick
@given(texts)
def test_a_masked_file_is_restored_exactly_by_another_masker(source):
    assert Masker([KNOWN]).restore(Masker([KNOWN]).mask(source), source) == source


def test_a_secret_from_elsewhere_is_never_restored():
    masker = Masker([KNOWN])
    for text in (masker.mask(KNOWN), masker.mask(TOKEN + "1"), "[APIKEY_MASKED_0000]"):
        with pytest.raises(UnknownPlaceholder, match=re.escape(text)):
            masker.restore(text, f"token = '{TOKEN}'")


def test_json_is_masked_at_every_depth():
    masked = Masker().mask(TOKEN)
    value = {TOKEN: [(TOKEN, 1.5, None, True), Path(TOKEN)]}
    assert Masker().mask_json(value) == {masked: [[masked, 1.5, None, True], masked]}


def test_a_key_right_after_a_colour_is_masked():
    key = "sk-" + "a1B2" * 8
    assert key not in Masker([]).mask(f"\x1b[1;31m{key}\x1b[0m")
