"""What goes into a built image, for each way that projects declare it."""

import pytest

from heal.errors import HealError
from heal.workspace.dependencies import Dependencies
from heal.workspace.snapshot import take_snapshot
from heal.workspace.tree import Tree


def needs(project, files, folder="."):
    project.write(files, commit=False)
    with take_snapshot(project.root) as snapshot:
        found = Dependencies(Tree(snapshot), project.root / folder)
        lists = {name.removesuffix(".txt"): set(text.decode().splitlines()) for name, text in found.files.items()}
        return lists | {"python": found.python, "own": set(found.own)}


def test_pyproject_gives_its_test_extras_and_groups_but_not_itself(project):
    pyproject = """
        [project]
        name = "Shop"
        requires-python = ">=3.9,<3.12"
        dependencies = ["a>=1; os_name == 'posix'"]
        optional-dependencies = { test = ["b", "shop[fast]"], fast = ["c"], docs = ["unwanted"] }
        [dependency-groups]
        dev = ["d", { include-group = "lint" }]
        lint = ["e", { include-group = "dev" }]
    """
    found = needs(project, {"pyproject.toml": pyproject})
    assert found["wanted"] == {"pytest", "a>=1; os_name == 'posix'", "b", "c", "d", "e"}
    assert found["python"] == "3.11"


def test_uv_lock_pins_versions_and_finds_workspace_members(project):
    lock = """
        package = [
            { name = "a", version = "1", resolution-markers = ["python_full_version < '3.10'"] },
            { name = "a", version = "2", resolution-markers = ["python_full_version >= '3.10'"] },
            { name = "g", version = "1", source = { git = "https://git.invalid/g?tag=v1#abc" } },
            { name = "part", version = "1", source = { editable = "parts/part" } },
        ]
    """
    files = {
        "uv.lock": lock,
        "pyproject.toml": 'project = { name = "app", dependencies = ["part", "g @ git+https://git.invalid/g@v1"] }',
        "parts/part/pyproject.toml": 'project = { name = "part", dependencies = ["a"] }',
        "requirements.txt": "stale",
    }
    found = needs(project, files)
    assert (found["wanted"], found["own"]) == ({"pytest", "a", "g"}, {"", "parts/part"})
    assert found["pins"] == {
        "a==1 ; (python_full_version < '3.10')",
        "a==2 ; (python_full_version >= '3.10')",
        "g @ git+https://git.invalid/g@abc",
    }


def test_poetrys_spelling_becomes_pips(project):
    pyproject = """
        [tool.poetry.dependencies]
        python = "~3.10"
        a = "^0.2.3"
        b = { version = "1.*", extras = ["x"], python = "<3.11" }
        unwanted = { version = "*", optional = true }
        [tool.poetry.group.test.dependencies]
        c = "^7.1"
    """
    found = needs(project, {"pyproject.toml": pyproject, "poetry.lock": '[[package]]\nname = "c"\nversion = "7.4"'})
    assert found["wanted"] == {"pytest", "a>=0.2.3,<0.3", "b[x]==1.* ; (python_full_version < '3.11')", "c>=7.1,<8"}
    assert (found["pins"], found["python"]) == ({"c==7.4"}, "3.10")


def test_requirements_files_are_read_as_people_save_them(project):
    files = {
        "app/requirements/dev.txt": b"\xef\xbb\xbf-r more.txt  # why\r\n-c ../pins.in\r\n-e .[test]\r\n\r\n a \r\n",
        "app/requirements/more.txt": "-r dev.txt\nb==1 \\\n  --hash=sha256:00\n./vendor/w-1-py3-none-any.whl",
        "app/vendor/w-1-py3-none-any.whl": "wheel",
        "app/pins.in": "a[x]==3",
        "app/setup.cfg": "[options]\ninstall_requires =\n  c\n[options.extras_require]\ntest = d",
        "app/requirements-docs.txt": "unwanted",
    }
    found = needs(project, files, "app")
    assert found["wanted"] == {"pytest", "a", "b==1", "c", "d", "./project/app/vendor/w-1-py3-none-any.whl"}
    assert (found["pins"], found["hashed"]) == ({"a==3"}, {"b==1    --hash=sha256:00"})


@pytest.mark.parametrize(
    ("files", "complaint"),
    [
        ({"requirements.txt": "-r ../outside.txt"}, "not in the project"),
        ({"requirements.txt": "-e ../sibling"}, "--image"),
        ({"requirements.txt": "a = = 1"}, "not a valid requirement"),
        ({"pyproject.toml": "project = { dependencies = 1 }"}, "project.dependencies"),
        ({"uv.lock": "package = [1]"}, "uv.lock"),
    ],
)
def test_what_cannot_be_installed_is_refused_with_its_cause(project, files, complaint):
    with pytest.raises(HealError, match=complaint):
        needs(project, files)
