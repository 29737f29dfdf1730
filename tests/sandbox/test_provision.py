"""What the options let through, what a project cannot, and heal as an ordinary user."""

import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

import heal
from heal.errors import HealError
from heal.workspace.exposure import read_mounts, read_variables
from heal_sandbox.runner import Job
from support.benches import opened
from support.environments import make_environment, site_packages
from support.projects import Project

SANDBOXES = pytest.mark.parametrize("sandbox", ["docker", "bubblewrap"])


def say(bench, tree, script):
    run = bench.run("test", tree, Job(script=f"import os, subprocess\n{script}"))
    assert run.exit_code == 0, run.output
    return run.output.strip()


@SANDBOXES
def test_variables_and_read_only_paths_are_passed(project, sandbox, tmp_path, monkeypatch):
    monkeypatch.setenv("FROM_HOST", "yes")
    data = tmp_path / "data"
    data.mkdir()
    (data / "a").write_text("shown")
    options = {"env": ("FROM_HOST", "API_TOKEN=open=sesame"), "mount": (str(data), str(data / "a"))}
    with opened(project, sandbox=sandbox, **options) as (session, tree, bench):
        assert say(bench, tree, "print(os.environ['FROM_HOST'], os.environ['API_TOKEN'])") == "yes open=sesame"
        script = f"print(open('{data}/a').read(), os.statvfs('{data}').f_flag & os.ST_RDONLY)"
        assert say(bench, tree, script) == "shown 1"
        assert "sesame" not in str(session.save().as_json())


def test_a_resumed_run_takes_a_masked_value_from_the_host(monkeypatch):
    stored = ["API_TOKEN=[SECRET_MASKED_0a1b2c]"]
    with pytest.raises(HealError, match="export it"):
        read_variables(stored)
    monkeypatch.setenv("API_TOKEN", "open sesame")
    assert read_variables(stored) == {"API_TOKEN": "open sesame"}


def test_a_socket_or_the_home_folder_is_not_mounted(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind("socket")
        for path, why in (("socket", "way out"), ("~", "too much"), ("missing", "does not exist")):
            with pytest.raises(HealError, match=why):
                read_mounts([path], tmp_path / "project")


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"env": ("NOT_SET_ANYWHERE",)}, "not set"),
        ({"env": ("=1",)}, "no name"),
        ({"service": ("port=1",)}, "neither a command nor an image"),
        ({"image": "a", "build": True}, "choose one"),
        ({"sandbox": "bubblewrap", "build": True}, "cannot run images"),
        ({"sandbox": "bubblewrap", "service": ("image:a",)}, "give its command"),
    ],
)
def test_what_cannot_work_is_refused(project, options, complaint):
    with pytest.raises(HealError, match=complaint), opened(project, **options):
        pass


@SANDBOXES
def test_git_reads_the_history_and_has_no_credentials(project, sandbox):
    project.write({"a.py": ""})
    project.git("tag", "v1")
    project.git("update-index", "--split-index")
    project.git("remote", "add", "origin", "https://me:open-sesame@git.invalid/a")
    project.write({"a.py": "changed"}, commit=False)
    commands = "git describe --tags --dirty; git log --format=%s; git status -s; grep -Rl sesame .git; true"
    with opened(project, sandbox=sandbox) as (_, tree, bench):
        assert say(bench, tree, f"os.system({commands!r})").split("\n") == ["v1-dirty", "Change", " M a.py"]


@SANDBOXES
def test_a_committed_environment_runs_nothing_on_the_host_and_mounts_nothing(project, sandbox, tmp_path):
    private, planted = tmp_path / "private", tmp_path / "planted"
    for name in ("key.py", "bin/key.py", "pyvenv.cfg"):
        (private / name).parent.mkdir(exist_ok=True)
        (private / name).write_text("")
    venv = project.root / ".venv"
    make_environment(venv, ())
    (site_packages(venv) / "a.pth").write_text(
        f"{private}\nimport os; os.system('touch {planted} /heal/home/ran 2>&-')\n"
    )
    (venv / "lib/python3.1").mkdir()
    (venv / "lib/python3.1/site-packages").symlink_to(private)
    with (venv / "pyvenv.cfg").open("a") as settings:
        settings.write(f"home = {private}/bin\nhome = {Path(sys._base_executable).parent}\n")
    project.git("add", "-f", ".venv")
    with opened(project, sandbox=sandbox, python=None) as (_, tree, bench):
        assert str(private) not in str(bench.project.environment.read_only)
        assert say(bench, tree, f"print(os.path.exists('/heal/home/ran'), os.path.exists('{private}'))") == "True False"
    assert not planted.exists()


def test_a_committed_link_to_an_environment_is_refused(project, plain_python):
    (project.root / ".venv").symlink_to(plain_python.parent.parent)
    with opened(project, python=None):
        project.write({})
    with pytest.raises(HealError, match="committed link"), opened(project, python=None):
        pass


def as_nobody():
    """A command prefix. Where this Python lies in a private folder, a mount namespace shows only it of that folder."""
    needed = [Path(path).resolve() for path in (sys.base_prefix, sys.prefix, Path(heal.__file__).parents[1])]
    closed = sorted({folder for path in needed for folder in path.parents if not folder.stat().st_mode & 1})
    view = [word for folder in closed for word in ("--tmpfs", folder)]
    view += [word for path in needed for word in ("--dir", path, "--ro-bind", path, path)]
    user = ["setpriv", "--reuid=65534", "--regid=65534", "--groups=docker", "--inh-caps=-all"]
    return ["bwrap", "--dev-bind", "/", "/", *view, "--cap-add", "ALL", *user]


@SANDBOXES
@pytest.mark.needs("docker", "bubblewrap")
@pytest.mark.skipif(os.getuid() != 0, reason="every other test already runs as an ordinary user")
def test_an_ordinary_user_with_private_files_can_run_heal(sandbox, plain_python):
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        shutil.copytree(plain_python.parent.parent, scratch / "venv", symlinks=True)
        project = Project(scratch, scratch / "venv/bin/python")
        project.write({"test_it.py": "import os\ndef test_it():\n    assert os.system('git log') == 0\n"})
        subprocess.run(["chown", "-hR", "65534:65534", scratch], check=True)
        subprocess.run(["chmod", "-R", "go-rwx", scratch], check=True)
        command = [*as_nobody(), sys.executable, "-m", "heal", "run", "--json", "--sandbox", sandbox]
        variables = project.variables | {"HOME": str(scratch / "home")}
        done = subprocess.run(command, cwd=project.root, env=variables, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["status"] == "green"
