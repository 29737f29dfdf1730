import resource

import pytest

from heal.workspace.apply import Conflict, apply_patch
from heal.workspace.snapshot import take_snapshot
from heal.workspace.tree import Tree


@pytest.fixture
def patch(project):
    project.write({"a.py": "a = 1\n", "old/b.py": "b = 1\n"})
    (project.root / "a.py").chmod(0o640)
    with take_snapshot(project.root) as snapshot:
        return Tree(snapshot).with_files({"a.py": b"a = 2\n", "old/b.py": None, "z/new.py": b"#" * 100_000}).patch


def test_changes_deletes_and_creates_and_keeps_the_mode(project, patch):
    apply_patch(project.root, patch)
    assert project.changes == [" M a.py", " D old/b.py", "?? z/"]
    assert (project.root / "a.py").stat().st_mode & 0o777 == 0o640
    assert not (project.root / "old").exists()


@pytest.mark.parametrize("path", ["a.py", "old/b.py", "z/new.py"])
def test_nothing_is_written_if_any_file_changed_meanwhile(project, patch, path):
    project.write({path: "the user's work\n"})
    with pytest.raises(Conflict, match=path):
        apply_patch(project.root, patch)
    assert project.changes == []


def test_nothing_is_written_through_a_folder_that_became_a_link(project, patch):
    (project.scratch / "elsewhere").mkdir()
    (project.root / "z").symlink_to(project.scratch / "elsewhere")
    with pytest.raises(Conflict):
        apply_patch(project.root, patch)
    assert list((project.scratch / "elsewhere").iterdir()) == []


def test_a_disk_that_fills_up_at_the_last_file_leaves_no_trace(project, patch):
    limit = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, limit[1]))
    try:
        with pytest.raises(Conflict, match="could not be written"):
            apply_patch(project.root, patch)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limit)
    assert project.changes == []
    assert not (project.root / "z").exists()
