import difflib
from contextlib import suppress

from hypothesis import given, settings
from hypothesis import strategies as st

from heal.agent.edits.reply import EditError, has_edit, reasoning
from support.edits import block, edit

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=200)
endings = st.sampled_from([b"\n", b"\r\n"])
noise = st.lists(st.tuples(st.binary(max_size=6).map(lambda line: line.translate(None, b"\0\n")), endings), max_size=5)
AWKWARD = ["", "a", "  a", "\t", "```", "-- a", "++ b", "@@", "=======", "<think>", "\\ x", "\x0c", "\u2028", "- é"]
awkward = st.lists(st.sampled_from(AWKWARD), max_size=12)
MARKUP = [
    "a.py",
    "<<<<<<< SEARCH",
    ">>>>>>> REPLACE",
    "--- a/a.py",
    "+++ b/a.py",
    "@@ -1 +1 @@",
    "-a",
    "+b",
    "</think>",
]


@seeded
@given(st.sampled_from([b"", b"\xef\xbb\xbf"]), noise, endings, noise, st.booleans(), st.booleans())
def test_no_byte_outside_the_edit_changes(bom, above, ending, below, ended, as_diff):
    head = bom + b"".join(map(b"".join, above))
    tail = ending + b"".join(map(b"".join, below))
    tail = tail if ended else tail.removesuffix(b"\n").removesuffix(b"\r")
    reply = "--- a.py\n+++ a.py\n@@ -9 +9 @@\n-old line\n+new line\n" if as_diff else block("old line", "new line")
    assert edit(reply, {"a.py": head + b"old line" + tail}) == {"a.py": head + b"new line" + tail}


@seeded
@given(awkward, awkward, st.integers(0, 3), st.sampled_from(["{}", "```diff\n{}```\n"]))
def test_a_true_diff_gives_the_new_text(old, new, context, wrapping):
    old, new = [f"{line}\n" for line in old], [f"{line}\n" for line in new]
    diff = "".join(difflib.unified_diff(old, new, "a/a.py", "b/a.py", n=context))
    files = {"a.py": "".join(old).encode()}
    assert files | edit(wrapping.format(diff), files) == {"a.py": "".join(new).encode()}


@seeded
@given(st.data())
def test_a_block_that_is_cut_off_changes_nothing(data):
    reply = block("a\nb", "c\nd").rstrip()
    cut = reply[: data.draw(st.integers(0, len(reply) - 1))]
    with suppress(EditError):
        assert edit(cut, {"a.py": b"a\nb\n"}) == {}


@seeded
@given(st.lists(st.sampled_from(AWKWARD + MARKUP), max_size=14).map("\n".join))
def test_any_reply_is_applied_or_refused(reply):
    assert len(reasoning(reply)) <= len(reply)
    with suppress(EditError):
        assert bool(edit(reply, {"a.py": b"a\n"})) == has_edit(reply)
