"""The built image and the user's own, on a real base."""

import json
import subprocess
import time
import uuid

import pytest

from heal.errors import HealError
from heal_sandbox import images
from heal_sandbox.docker_engine import Docker
from heal_sandbox.images import prune_images
from heal_sandbox.isolation import SandboxError
from heal_sandbox.runner import Job
from support.benches import opened
from support.projects import edit

pytestmark = pytest.mark.needs("docker")

PAINT = {
    "pyproject.toml": """
        [project]
        name = "Paint-Shop"
        version = "3.1"
        scripts = { paint = "paint.cli:main" }
        [dependency-groups]
        test = ["colour"]
    """,
    "src/paint/__init__.py": "",
    "src/paint/cli.py": "def main():\n    print(2 + 3)\n",
    ".gitignore": "large.bin\n",
    "large.bin": bytes(17 << 20),
    "tests/test_paint.py": """
        import importlib.metadata, os, pwd, subprocess
        import colour

        def test_the_script_runs_the_candidate():
            assert subprocess.check_output(["paint"], cwd="/") == b"6\\n"

        def test_it_is_as_if_installed():
            assert (importlib.metadata.version("paint-shop"), colour.VERSION) == ("3.1", "1.0")
            assert os.path.getsize("large.bin") == 17 << 20 and os.listdir(".git/objects")
            assert pwd.getpwuid(os.getuid()).pw_name == "heal"

        def test_it_is_shut_in():
            assert open("/proc/net/route").readlines()[1:] == []
            assert "/heal-mounts" not in open("/proc/mounts").read() and not os.path.exists("/usr/bin/docker")
    """,
}


def docker(*arguments):
    return subprocess.check_output(["docker", *arguments])


def test_an_image_is_built_from_the_lock_reused_free_of_credentials_and_pruned(
    project, base_image, wheels, monkeypatch
):
    password = uuid.uuid4().hex
    pip = {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(wheels), "PIP_INDEX_URL": f"https://me:{password}@index.invalid"}
    pins = {"colour": "1.0", f"unused-{uuid.uuid4().hex}": "1"}  # no earlier test has built this
    lock = "".join(f'[[package]]\nname = "{name}"\nversion = "{version}"\n' for name, version in pins.items())
    project.write(PAINT | {"uv.lock": lock})
    fix = edit("src/paint/cli.py", "    print(2 + 3)", "    print(2 * 3)")
    answer = project.run([fix], "--sandbox", "docker", "--base-image", base_image, "--no-apply", **pip)
    assert answer["status"] == "healed", answer.stderr
    assert answer["fixed"] == ["tests/test_paint.py::test_the_script_runs_the_candidate"]

    monkeypatch.setenv("PIP_NO_INDEX", "1")
    with opened(project, sandbox="docker", base_image=base_image) as (_, _, bench):  # with no wheels to build from
        image = bench.project.environment.image
        (name,) = json.loads(docker("inspect", image))[0]["RepoTags"]
        bench.warm([1])
        assert name not in prune_images(older_than=0, dry_run=True)
    assert password.encode() not in docker("save", image)

    with opened(project, sandbox="docker", image=name, python=None) as (_, tree, bench):
        assert list(bench.run("test", tree, Job()).failures) == answer["fixed"]
    deadline = time.monotonic() + 30
    while docker("ps", "-aq", "--filter", f"ancestor={image}") and time.monotonic() < deadline:
        time.sleep(0.1)
    monkeypatch.setattr(images, "REPOSITORY", f"heal-test-{password}")  # to spare this machine's real ones
    docker("tag", name, f"{images.REPOSITORY}:1")
    docker("rmi", name)
    assert prune_images(older_than=3600) == []
    assert prune_images(older_than=0) == [f"{images.REPOSITORY}:1"]
    assert not docker("images", "-q", images.REPOSITORY)


def test_a_dependency_that_cannot_be_had_is_named(project, base_image, wheels):
    project.write({"requirements.txt": "colour==9\n", "test_it.py": ""})
    pip = {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(wheels)}
    answer = project.run([], "--sandbox", "docker", "--base-image", base_image, **pip)
    assert (answer["status"], answer.prompts) == ("error", [])
    assert "colour==9" in answer["reason"]


def test_a_remote_engine_gets_a_built_image_and_no_mounts(project, monkeypatch, tmp_path):
    def refuse_to_build(_, base, *__):
        raise SandboxError(f"would build on {base}")

    monkeypatch.setattr(Docker, "is_local", False)
    monkeypatch.setattr(images, "build", refuse_to_build)
    project.write({".python-version": "3.12.4\n"})
    with pytest.raises(SandboxError, match=r"would build on python:3\.12-slim"), opened(project, sandbox="auto"):
        pass
    with pytest.raises(HealError, match="--mount needs"), opened(project, sandbox="auto", mount=(str(tmp_path),)):
        pass


def test_an_image_that_is_not_there_is_not_pulled():
    with pytest.raises(SandboxError, match="docker pull heal-test-none"):
        Docker().inspect("heal-test-none")
