import stat

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from heal.workspace.apply import patch_from_diff
from heal.workspace.patch import Change, File, Patch

PLAIN, EXECUTABLE, LINK = stat.S_IFREG | 0o644, stat.S_IFREG | 0o755, stat.S_IFLNK | 0o777
lines = st.sampled_from([b"a\n", b"b\r\n", b"\n", b"--- x\n", b"\x0c\n", b"\xe9\n", b"no end", b"\0", b"\r"])
files = st.none() | st.builds(File, st.lists(lines, max_size=8).map(b"".join), st.sampled_from([PLAIN, EXECUTABLE]))
names = st.sampled_from(["a.py", "größen lib/x y.py", 'q"uote\\.txt', "tab\there", "deep/er/file"])


def facts(patch):
    return [(c.path, c.after and (c.after.content, c.after.git_mode)) for c in patch.changes]


@settings(derandomize=True, max_examples=120, deadline=None)
@given(names, files, files)
def test_git_makes_of_the_diff_exactly_the_patch(name, before, after):
    patch = Patch((Change(name, before, after),))
    if before != after:
        assert facts(patch_from_diff(patch.diff, [(name, before)])) == facts(patch)


@pytest.mark.parametrize(
    ("before", "after"), [(File(b"text\n", PLAIN), File(b"target", LINK)), (File(b"old", LINK), File(b"new", LINK))]
)
def test_a_link_survives_the_diff(before, after):
    patch = Patch((Change("name", before, after),))
    assert facts(patch_from_diff(patch.diff, [("name", before)])) == facts(patch)


def test_new_lines_are_those_added_or_replaced():
    change = Change("a", File(b"1\n2\n3\n4\n", PLAIN), File(b"1\nx\n3\n4\ny\n", PLAIN))
    assert (change.new_lines, change.first_line) == ([2, 5], 2)
