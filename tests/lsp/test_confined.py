import pytest

from heal_lsp.pyright import Pyright


@pytest.mark.parametrize("confined", [False, True])
@pytest.mark.parametrize("module", ["other", "..elsewhere.other"])
def test_a_confined_server_quotes_nothing_from_outside(tmp_path, module, confined):
    for folder in ("project", "elsewhere"):
        (tmp_path / folder).mkdir()
    (tmp_path / "elsewhere/other.py").write_text("from typing import Final\nWORD: Final = 'private'\n")
    (tmp_path / "project/pyrightconfig.json").write_text('{"extraPaths": ["../elsewhere"]}')
    (tmp_path / "project/a.py").write_text(f"from {module} import WORD\nx: int = WORD\ny: int = 'own'\n")
    with Pyright(tmp_path / "project", [], "3.12", confined=confined) as pyright:
        said = " ".join(problem.message for problem in pyright.diagnostics(["a.py"]))
    assert "'own'" in said and ("'private'" in said) != confined


@pytest.mark.parametrize("confined", [False, True])
@pytest.mark.parametrize("linked", [False, True])
def test_a_confined_server_takes_no_settings_from_outside(tmp_path, linked, confined):
    (project := tmp_path / "project").mkdir()
    (tmp_path / "other.json").write_text('{"reportAssignmentType": false}')
    if linked:
        (project / "pyrightconfig.json").symlink_to("../other.json")
    else:
        (project / "pyrightconfig.json").write_text('{"extends": "../other.json"}')
    (project / "a.py").write_text("x: int = 'own'\n")
    with Pyright(project, [], "3.12", confined=confined) as pyright:
        assert bool(pyright.diagnostics(["a.py"])) == confined
