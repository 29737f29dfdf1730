import orjson
from hypothesis import given, settings
from hypothesis import strategies as st

from heal_observe import shapes
from heal_observe.collect.sieve import Sieve
from heal_observe.masking import Masker
from heal_observe.policy import Policy

BODY, KNOWN = "Fake00" * 6, 'host-"value"-7f3a91c2-and-a-long-end'
PREFIXES = "LTAI AKID sk- sk_live_ ghp_ github_pat_ glpat- xoxb- hooks.slack.com/services/ AIza ya29. GOCSPX- pypi-AgE"
SECRETS = [
    *(prefix + BODY for prefix in [*PREFIXES.split(), "hf_", "npm_", "gsk_", "xai-"]),
    *("AKIA" + "FAKE" * 4, f"AKIA{'A' * 16},{BODY}abcd", f"LTAI{'a' * 12} {BODY[:30]}", "ghp_Fa...ke00"),
    *(f"eyJ{BODY}.a.b", f"Bearer {BODY}", f'Authorization": "Basic {BODY}', f"secret_access_key={BODY}abcd"),
    *(f"PRIVATE KEY-----\n{BODY}\n-----END", f"db://a:{BODY}@host", "db://a:Fake...00", f"...a:{BODY}@"),
    *(f"?password={BODY}", f";pwd={BODY}", f"...{BODY}", f"SecretAccessKey: {BODY}abcd"),
]


def test_the_samples_cover_every_shape():
    """A new shape needs a sample here, and then a cue in the sieve."""
    for shape in shapes._SHAPES:
        assert any(shapes.re.search(shape.pattern, secret) for secret in SECRETS), shape.pattern


def test_whatever_the_masker_would_change_is_suspect():
    sieve = Sieve(Policy(Masker([KNOWN])))
    sieve.suspects(b"")
    pieces = st.sampled_from([*SECRETS, KNOWN, KNOWN[-9:], "...", "…", " ", "\n", "\x1b", '"', "%3D", "é", "a"])

    def check(text):
        if Masker([KNOWN]).mask(text) != text:
            assert sieve.suspects(text.encode()) and sieve.suspects(orjson.dumps(text))

    for secret in SECRETS:
        check(secret)
    quick = settings(derandomize=True, deadline=None, database=None, max_examples=300)
    quick(given(st.lists(pieces, max_size=3).map("".join))(check))()
    assert not sieve.suspects(b"task-runner reads https://example.invalid:80/a ... then stops")


def test_a_secret_met_once_is_known_without_its_surroundings():
    sieve = Sieve(Policy())
    assert "Fake00" not in str(sieve.mask([f"db://a:{BODY}@host", f"it is {BODY}"]))
