"""Projects as people keep them, seen from inside a real sandbox."""

import os
import subprocess
import sys

import pytest

from heal.errors import HealError
from heal.verdict.baseline import take_baseline
from heal.workspace.environment import lay_out
from heal.workspace.snapshot import take_snapshot
from heal_sandbox.borrowed import borrow
from heal_sandbox.environment import Environment
from heal_sandbox.results import Outcome
from heal_sandbox.runner import Job
from support.benches import opened
from support.environments import make_environment, site_packages
from support.projects import AREA


def laid_out(root, site):
    with take_snapshot(root) as snapshot:
        return lay_out(snapshot, root, Environment("python", {}, {}, (site,)), ["-x"])


@pytest.mark.parametrize("installed", ["site", "another checkout", "a link"])
@pytest.mark.parametrize("module", ["shop/__init__.py", "acme/shop/__init__.py"])
def test_the_candidate_comes_before_an_installed_copy(tmp_path, installed, module):
    root, site, other = tmp_path / "project", tmp_path / "site", tmp_path / "other"
    site.mkdir()
    for folder in (root / "src", {"site": site, "another checkout": other / "src"}.get(installed, root / "src")):
        (folder / module).parent.mkdir(parents=True, exist_ok=True)
        (folder / module).touch()
    if installed == "a link":
        other.symlink_to(root)
    (site / "shop.pth").write_text(f"{other}/src\n")
    assert laid_out(root, site).environment.variables["PYTHONPATH"] == str(root / "src")


def test_the_options_in_the_variable_come_before_the_arguments(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTEST_ADDOPTS", "-m 'not slow'")
    assert laid_out(tmp_path, tmp_path).arguments == ["-m", "not slow", "-x"]
    monkeypatch.setenv("PYTEST_ADDOPTS", "-m 'not slow")
    with pytest.raises(HealError, match="PYTEST_ADDOPTS cannot be read: no closing quotation"):
        laid_out(tmp_path, tmp_path)


def test_an_environment_with_system_packages_sees_the_users_too(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONUSERBASE", str(tmp_path / "user"))
    site_packages(tmp_path / "user").mkdir(parents=True)
    python, root = tmp_path / "venv/bin/python", tmp_path / "project"
    for options, shown in (([], False), (["--system-site-packages"], True)):
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", *options, tmp_path / "venv"], check=True)
        assert (str(site_packages(tmp_path / "user")) in borrow(python, root).read_only) is shown


def test_a_git_file_that_points_at_nothing_is_no_repository(tmp_path):
    (tmp_path / ".git").write_text("gitdir: ../gone/.git/worktrees/a\n")
    (tmp_path / "a.py").touch()
    assert list(laid_out(tmp_path, tmp_path).files) == ["a.py"]


def test_tests_can_commit_and_write_beside_what_is_too_large_to_copy(project):
    project.write({".gitignore": "var/\n.tox/\n", "var/logs/last.log": "old", "var/model.bin": "big"})
    os.truncate(project.root / "var/model.bin", 1 << 30)
    python = make_environment(project.root / ".tox/py", ())
    script = """
        echo new >>var/logs/last.log; cat var/logs/last.log; head -c3 var/model.bin; git status -s
        git init -q /tmp/new && git -C /tmp/new commit -q --allow-empty -m done && git -C /tmp/new log --format=%s
    """
    with opened(project, python=str(python)) as (_, tree, bench):
        for _ in range(2):
            assert (
                bench.run("test", tree, Job(script=f"import os; os.system({script!r})")).output == "oldnew\nbigdone\n"
            )
    assert project.read("var/logs/last.log") == "old"


def test_one_of_the_tests_that_the_user_named_can_run_alone(project):
    tests = ("test_area.py::test_rectangle", "test_area.py::test_square")
    with opened(project.write(AREA), pytest_args=tests) as (_, tree, bench):
        run = bench.run("test", tree, Job(tests[1:]))
    assert run.with_outcome(Outcome.PASSED) == list(run.results) == [tests[1]]


def test_a_test_that_mocks_os_path_keeps_its_frames(project):
    test = "import os, area\ndef test_it(monkeypatch):\n"
    test += "    monkeypatch.setattr(os.path, 'isfile', lambda _: False)\n    area.area(1, None)\n"
    with opened(project.write(AREA | {"test_area.py": test})) as (_, tree, bench):
        failure = bench.run("test", tree, Job()).failures["test_area.py::test_it"]
    assert [frame.path for frame in failure.frames] == ["test_area.py", "area.py"]


def test_an_environment_that_cannot_start_is_an_error_and_no_failing_test(project, tmp_path):
    python = make_environment(tmp_path / "broken", ())
    (site_packages(tmp_path / "broken") / "a.pth").write_text("import sys; sys.exit('it is broken')\n")
    with opened(project.write(AREA), python=str(python)) as (_, tree, bench), pytest.raises(HealError, match="broken"):
        take_baseline(bench, tree)
