"""Cutting a change into hunks, narrowing them down, and telling when a patch takes them back."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from heal.ci.hunks import base_of, hunks_between, without
from heal.ci.triage import narrow
from heal.ci.undoing import only_undoes, undone_hunks
from heal.workspace.snapshot import take_snapshot
from heal.workspace.tree import Tree
from support.trees import tree_in_memory

seeded = settings(derandomize=True, deadline=None, database=None)
texts = st.lists(st.sampled_from(["a\n", "b\n", "c\r\n", "\n", "d"]), max_size=20).map("".join)


def versions(base, head, patch=()):
    def over(files):
        return tree.with_files({path: files[path].encode() if path in files else None for path in base | head})

    tree = tree_in_memory(head)
    return over(base), tree, over(head | dict(patch))


@seeded
@given(*[st.dictionaries(st.sampled_from(["a.py", "b.txt"]), texts)] * 2)
def test_taking_back_every_hunk_gives_the_base(old, new):
    base, head, _ = versions(old, new)
    assert without(head, hunks_between(base, head)).changes == base.changes


@seeded
@given(st.sets(st.integers(0, 39), min_size=1, max_size=4))
def test_narrowing_finds_exactly_the_parts_that_are_needed(needed):
    assert narrow(list(range(40)), needed.issubset) == sorted(needed)


@pytest.mark.parametrize("needed", [0, 377, 999])
def test_one_hunk_in_a_thousand_takes_at_most_twenty_runs(needed):
    runs = []
    assert narrow(list(range(1000)), lambda parts: runs.append(parts) or needed in parts) == [needed]
    assert len(runs) <= 20


@pytest.mark.parametrize(
    ("base", "head", "patched", "expected"),
    [
        ("x = a * b", "x = a + b", "x = a * b", "all"),
        ("x = a * b", "x = a + b", "x = (b * a)  # mended", "all"),
        ("x = a - b", "x = b - a", "x = a - b", "all"),
        ("x = a - b", "x = b - a", "x = abs(b - a)", "none"),
        ("def f():\n    return 1", 'def f():\n    "Two."\n    return 2', 'def f():\n    "Two."\n    return 1', "all"),
        ("x = f('a')", "x = f('a'", 'x = f("a")', "all"),
        ("x = a * b", "x = round(a * bb)", "x = round(a * b)", "none"),
        ("total = 1", "summ = 1", "amount = 1", "none"),
        ("x = 1\n\n\n\ny = 1", "x = 2\n\n\n\ny = 3", "x = 1\n\n\n\ny = 3", "part"),
        ("x = 1\n", "x = 1\ncheck(x)\nlog(x)\n", "x = 1\nlog(x)\n", "part"),
        ("x = 1\n", "x = 1\ncheck(y)\ny = 2\n", "x = 1\ny = 2\ncheck(y)\n", "none"),
    ],
)
def test_an_undo_is_told_from_a_repair(base, head, patched, expected):
    beside = {"NEWS.md": "Changed.", "test_new.py": "def test(): pass"}
    base, head, patched = versions({"a.py": base}, {"a.py": head} | beside, {"a.py": patched})
    in_part = undone_hunks(hunks_between(base, head), patched)
    whole = only_undoes(base, patched, lambda path: path.startswith("test_"))
    assert ("all" if whole else "part" if in_part else "none") == expected


def test_bringing_a_caller_in_line_undoes_nothing():
    old = {"a.py": "def f(): pass", "b.py": "f()"}
    base, _, patched = versions(old, old | {"a.py": "def g(): pass"}, {"b.py": "g()"})
    assert not only_undoes(base, patched, lambda _: False)


def test_the_base_keeps_generated_files_and_a_file_that_replaced_a_folder(project):
    project.write({"a.py": "old", "data/x": ""}).git("rm", "-rq", "data")
    project.write({"a.py": "new", "b.py": "added", "data": ""}).write({"_version.py": ""}, commit=False)
    with take_snapshot(project.root) as snapshot:
        base = base_of(Tree(snapshot), "HEAD~1", project.git("ls-files").split())
        assert {path: base.read(path) for path in base.changes} == {"a.py": b"old", "b.py": None}
