import pytest

from heal.errors import HealError
from heal.workspace import snapshot as snapshots
from heal.workspace.manifest import is_declared_dependency, read_toml
from heal.workspace.snapshot import take_snapshot
from heal.workspace.tree import Tree


@pytest.fixture
def tree(project):
    project.write({"pkg/a.py": "a = 1\n", ".env": "KEY=1\n", ".venv/pyvenv.cfg": ""})
    (project.root / "alias").symlink_to("pkg")
    (project.root / "outside").symlink_to(project.scratch)
    (project.root / "hooks").symlink_to(".git/hooks")
    (project.root / "loop").symlink_to("loop")
    with take_snapshot(project.root) as snapshot:
        yield Tree(snapshot)


@pytest.mark.parametrize("name", ["pkg/a.py", "./pkg/../pkg/a.py", "alias/a.py", "{root}/pkg/a.py"])
def test_names_of_one_file_resolve_alike(tree, name):
    assert tree.resolve(name.format(root=tree.root)) == "pkg/a.py"


@pytest.mark.parametrize(
    "name",
    [
        "../x",
        "/etc/x",
        "pkg/../../x",
        ".git/config",
        "pkg/.GIT/x",
        "outside/x",
        "hooks/pre-commit",
        "loop",
        ".env",
        ".venv/lib/x.py",
        "pkg",
        "pkg/a.py/b",
        "",
        "x" * 300,
    ],
)
def test_what_is_not_the_projects_source_is_refused(tree, name):
    with pytest.raises(ValueError, match=r"^it "):
        tree.resolve(name)


def test_later_edits_do_not_reach_the_snapshot(project, tree):
    project.write({"pkg/a.py": "a = 2\n"})
    assert tree.read("pkg/a.py") == b"a = 1\n"


def test_an_edit_back_to_the_original_is_no_change(tree):
    assert tree.with_files({"pkg/a.py": b"x"}).with_files({"pkg/a.py": b"a = 1\n"}).changes == {}


def test_small_ignored_files_are_copied_and_heavy_folders_only_shown(project, monkeypatch):
    monkeypatch.setattr(snapshots, "HEAVY_FOLDER_FILES", 3)
    project.write({".gitignore": "gen/\ndata/\n", "gen/version.py": "", **{f"data/{n}": "" for n in range(5)}})
    with take_snapshot(project.root) as snapshot:
        assert "gen/version.py" in snapshot.files
        assert snapshot.is_ignored("gen/version.py")
        assert list(snapshot.linked) == ["data"]


def test_a_project_past_the_limit_is_refused(project, monkeypatch):
    monkeypatch.setattr(snapshots, "MOST_FILES", 2)
    project.write({f"{n}.py": "" for n in range(4)})
    with pytest.raises(HealError, match="over 2 files"), take_snapshot(project.root):
        pass


def test_the_repositorys_git_configuration_runs_nothing(project):
    project.write({"a.py": "", ".gitattributes": "* filter=spy\n"})
    for setting in ("core.fsmonitor", "filter.spy.clean"):
        project.git("config", setting, f"touch {project.scratch}/ran #")
    project.write({"a.py": "changed"}, commit=False)
    with take_snapshot(project.root):
        assert not (project.scratch / "ran").exists()


def test_toml_as_windows_saves_it_reads_like_a_clean_file(tree):
    saved = tree.with_files({"pyproject.toml": b"\xef\xbb\xbf[tool.heal]  \r\ntimeout\t=  5\r\n"})
    assert read_toml(saved, "pyproject.toml") == {"tool": {"heal": {"timeout": 5}}}


def test_broken_toml_is_refused_with_its_line(tree):
    with pytest.raises(HealError, match=r"pyproject.toml is not valid TOML: .*line 2"):
        read_toml(tree.with_files({"pyproject.toml": b"[a]\nb = \n"}), "pyproject.toml")


@pytest.mark.parametrize(
    ("path", "text", "module", "declared"),
    [
        ("pyproject.toml", '[project]\ndependencies = ["psycopg[binary]>=3"]', "psycopg", True),
        ("pyproject.toml", '[tool.poetry.dependencies]\nPyYAML = "^6"', "yaml", True),
        ("requirements-dev.txt", "python-dateutil==2.9\r\n", "dateutil", True),
        ("requirements/test.txt", "Pillow\n", "PIL", True),
        ("setup.cfg", "[options]\ninstall_requires =\n    psycopg2-binary\n", "psycopg2", True),
        ("requirements.txt", "requests\n", "requsts", False),
        ("requirements.txt", "requests\n", "requests.adapter", False),
        ("requirements.txt", "pkg\n", "a", False),
        ("pyproject.toml", '[project]\nname = "orders"', "orders", False),
        ("pyproject.toml", '[tool.setuptools]\npy-modules = ["pricing"]', "pricing", False),
        ("pyproject.toml", '[project]\nversion = "1"', "version", False),
    ],
)
def test_a_missing_module_is_excused_only_if_it_is_a_declared_dependency(tree, path, text, module, declared):
    assert is_declared_dependency(tree.with_files({path: text.encode()}), module) is declared
