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
