import base64
import hashlib
import sys
from pathlib import Path

import pytest

from heal.errors import HealError
from heal.workspace.project import find_python, find_root


@pytest.fixture(autouse=True)
def no_active_environment(monkeypatch):
    for name in ("VIRTUAL_ENV", "CONDA_PREFIX"):
        monkeypatch.delenv(name, raising=False)


def environment(folder):
    (folder / "bin").mkdir(parents=True)
    (folder / "bin/python").symlink_to(sys.executable)
    return folder / "bin/python"


def test_the_root_is_the_repository_else_the_nearest_project(tmp_path):
    (tmp_path / "service/tests").mkdir(parents=True)
    assert find_root(tmp_path / "service/tests") == tmp_path / "service/tests"
    (tmp_path / "service/pyproject.toml").touch()
    assert find_root(tmp_path / "service/tests") == tmp_path / "service"
    (tmp_path / ".git").mkdir()
    assert find_root(tmp_path / "service/tests") == tmp_path


def test_the_home_folder_is_no_project():
    with pytest.raises(HealError, match="--repo"):
        find_root(Path.home())


def test_the_projects_environment_comes_before_the_active_one(tmp_path, monkeypatch):
    active = environment(tmp_path / "active")
    monkeypatch.setenv("VIRTUAL_ENV", str(tmp_path / "active"))
    root = tmp_path / "project"
    assert find_python(None, root / "sub", root) == active
    own = environment(root / ".venv")
    assert find_python(None, root / "sub", root) == own
    assert find_python(str(tmp_path / "active"), root, root) == active


def test_poetrys_environment_is_found_without_poetry(tmp_path, monkeypatch):
    monkeypatch.setenv("POETRY_VIRTUALENVS_PATH", str(tmp_path / "environments"))
    digest = base64.urlsafe_b64encode(hashlib.sha256(str(tmp_path / "shop").encode()).digest()).decode()[:8]
    python = environment(tmp_path / f"environments/shop-{digest}-py3.12")
    assert find_python(None, tmp_path / "shop", tmp_path / "shop") == python


def test_a_broken_environment_is_an_error_and_no_reason_to_take_another(tmp_path):
    (tmp_path / ".venv/bin").mkdir(parents=True)
    (tmp_path / ".venv/bin/python").symlink_to("/nowhere/python")
    with pytest.raises(HealError, match="broken link"):
        find_python(None, tmp_path, tmp_path)


def test_a_project_that_the_repository_ignores_is_its_own_root(project):
    project.write({".gitignore": "scratch/\n", "scratch/shop/setup.py": "", "scratch/shop/tests/a": "", "kept/a": ""})
    assert find_root(project.root / "scratch/shop/tests") == project.root / "scratch/shop"
    assert find_root(project.root / "kept") == project.root
    project.git("add", "-f", "scratch")
    assert find_root(project.root / "scratch/shop/tests") == project.root
