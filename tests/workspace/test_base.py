import pytest

from heal.errors import HealError
from heal.workspace.base import as_patch_on
from heal.workspace.snapshot import take_snapshot
from heal.workspace.tree import Tree


def changes_since(project, ref):
    with take_snapshot(project.root) as snapshot:
        tree = as_patch_on(ref, Tree(snapshot))
        return {path: (tree.original.read(path), tree.read(path)) for path in tree.changes}


def test_commits_edits_and_untracked_files_since_the_base_are_the_patch(project):
    project.write({"a.py": "1", "old/b.py": "2", "dos.py": "3\n", ".gitignore": "built.py"})
    project.git("rm", "-q", "old/b.py")
    project.write({}).write({"a.py": "4", "new/c.py": "5", "built.py": "6", "dos.py": b"3\r\n"}, commit=False)
    assert changes_since(project, "HEAD~") == {"a.py": (b"1", b"4"), "old/b.py": (b"2", None), "new/c.py": (None, b"5")}


def test_the_repositorys_configuration_runs_nothing_and_its_index_stays(project):
    project.write({"a.py": "1", ".gitattributes": "* filter=x diff=x"}).write({"a.py": "2"}, commit=False)
    for key in ("filter.x.clean", "filter.x.smudge", "diff.x.textconv", "core.fsmonitor"):
        project.git("config", key, f"touch {project.scratch}/ran; cat")
    index = (project.root / ".git/index").read_bytes()
    assert list(changes_since(project, "HEAD")) == ["a.py"]
    assert not (project.scratch / "ran").exists() and (project.root / ".git/index").read_bytes() == index


def test_a_conftest_cannot_hide_behind_a_new_gitignore(project):
    project.write({"a.py": "1"}).write({".gitignore": "conftest.py\n.gitignore", "conftest.py": "2"}, commit=False)
    assert "conftest.py" in changes_since(project, "HEAD")


@pytest.mark.parametrize("ref", ["nowhere", "--all"])
def test_an_unknown_base_is_named(project, ref):
    with pytest.raises(HealError, match="no commit"):
        changes_since(project.write({"a.py": "1"}), ref)
