import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from heal_lsp.pyright import Location, LspError, Pyright

FILES = {
    "src/shop/__init__.py": "",
    "src/shop/prices.py": "def total(count: int) -> int:\n    return count\n",
    "app.py": "from shop.prices import total\nimport library\n\nprint('😀😀😀😀😀😀😀😀', total(1), library.VALUE)\n",
    "other.py": "from shop import prices\n\nprices.total(2)\n",
}


def write(root, files):
    for path, text in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text)
    return root


def project(folder, extra=None, **options):
    root = write(folder / "a prøject: #1 100%", FILES | (extra or {}))
    site = write(folder / "site-packages", {"library.py": "VALUE = 1\n"})
    return Pyright(root, [str(root / "src"), str(site)], "3.9.2", **options)


def rules(pyright, *paths):
    return [problem.rule for problem in pyright.diagnostics(paths)]


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with project(tmp_path_factory.mktemp("lsp")) as pyright:
        yield pyright


@pytest.fixture
def pyright(running):
    running.overlay({})
    return running


def test_a_change_breaks_its_importer_until_the_overlay_is_replaced(pyright):
    assert rules(pyright, "app.py") == []
    pyright.overlay({"src/shop/prices.py": "def total() -> int:\n    return 0\n"})
    [problem] = pyright.diagnostics(["app.py"])
    assert (problem.path, problem.line, problem.rule, problem.severity) == ("app.py", 4, "reportCallIssue", "error")
    pyright.overlay({})
    assert rules(pyright, "app.py") == []


def test_new_modules_resolve_and_never_reach_the_disk(pyright):
    importer = {"app.py": "from shop.tax.rates import VAT\nimport fresh\n"}
    pyright.overlay(importer)
    assert rules(pyright, "app.py") == ["reportMissingImports"] * 2
    pyright.overlay(importer | {"src/shop/tax/rates.py": "VAT = missing\n", "fresh.py": ""})
    assert rules(pyright, "app.py", "src/shop/tax/rates.py") == ["reportUndefinedVariable"]
    assert pyright.definition("app.py", 1, 28) == [Location("src/shop/tax/rates.py", 1)]
    pyright.overlay(importer)
    assert rules(pyright, "app.py") == ["reportMissingImports"] * 2
    assert {str(file.relative_to(pyright._root)) for file in pyright._root.rglob("*.*")} == set(FILES)


def test_a_deleted_module_no_longer_resolves(pyright):
    pyright.overlay({"src/shop/prices.py": None})
    assert rules(pyright, "app.py", "src/shop/prices.py") == ["reportMissingImports"]
    pyright.overlay({})
    assert rules(pyright, "app.py") == []


@pytest.mark.parametrize("text", ["x = (1,\n", "match 1:\n    case _: pass\n", "return 1\n"])
def test_a_syntax_error_for_the_projects_python_has_no_rule(pyright, text):
    pyright.overlay({"app.py": text})
    assert "" in rules(pyright, "app.py")


def test_bom_crlf_and_other_kinds_of_file_are_clean(pyright):
    pyright.overlay({"app.py": "\ufeffx = 1\r\nprint(x)\r\n", "notes.md": "not python ("})
    assert rules(pyright, "app.py", "notes.md", "absent.py") == []


def test_definitions_count_code_points_and_stay_inside_the_root(pyright):
    assert pyright.definition("app.py", 4, 18) == [Location("src/shop/prices.py", 1)]
    assert pyright.definition("app.py", 4, 1) == []


def test_references_reach_files_that_were_never_asked_about(pyright):
    found = pyright.references("src/shop/prices.py", 1, 5)
    assert found == [Location("app.py", 1), Location("app.py", 4), Location("other.py", 3)]


def test_a_path_outside_the_root_is_refused(pyright):
    with pytest.raises(ValueError, match="inside the project"):
        pyright.diagnostics(["../x.py"])


def test_threads_share_one_server(pyright):
    pyright.overlay({"app.py": "print(missing)\n"})
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda _: rules(pyright, "app.py"), range(8))) == [["reportUndefinedVariable"]] * 8


@pytest.mark.parametrize(
    "config",
    [
        {
            "pyrightconfig.json": '{"extends": "ci/base.json", // ours\n "reportUndefinedVariable": false,}',
            "ci/base.json": '{"ignore": ["../old"], "venvPath": "..", "venv": ".venv", "reportCallIssue": "warning"}',
        },
        {
            "pyproject.toml": '[tool.pyright]\nexclude = ["**/old"]\nextraPaths = ["x"]\nreportCallIssue = "warning"\n'
            'executionEnvironments = [{root = ".", reportMissingImports = false}]\nvenvPath = "."\nvenv = ".venv"\n'
        },
    ],
)
def test_configuration_holds_but_hides_no_certain_error_and_runs_nothing(tmp_path, monkeypatch, config):
    faulty = "import absent, library, shop\nprint(missing)\nlen()\n"
    programs = {f".venv/bin/{name}": f"#!/bin/sh\n: >{tmp_path}/ran\n" for name in ("python", "python3", "node")}
    hook = {".venv/lib/python3.9/site-packages/hook.pth": f"import os; os.mkdir('{tmp_path}/ran')\n"}
    pyright = project(tmp_path, config | programs | hook | {"old/legacy.py": faulty, "new.py": faulty})
    for program in programs:
        (pyright._root / program).chmod(0o755)
    monkeypatch.setenv("PATH", str(pyright._root / ".venv/bin"))
    with pyright:
        assert sorted(rules(pyright, "old/legacy.py")) == ["reportMissingImports", "reportUndefinedVariable"]
        assert {problem.rule: problem.severity for problem in pyright.diagnostics(["new.py"])} == {
            "reportMissingImports": "error",
            "reportUndefinedVariable": "error",
            "reportCallIssue": "warning",
        }
    assert not (tmp_path / "ran").exists()


def test_a_dead_server_is_restarted_with_the_overlay(pyright):
    pyright.overlay({"app.py": "import fresh\nprint(missing)\n", "fresh.py": ""})
    before = pyright.diagnostics(["app.py"])
    pyright._process.kill()
    assert pyright.diagnostics(["app.py"]) == before != []


def test_a_stuck_server_is_an_error_even_with_its_pipe_full(tmp_path):
    with project(tmp_path, timeout=0.2) as pyright:
        stuck = pyright._process
        stuck.send_signal(signal.SIGSTOP)
        pyright.overlay({"app.py": "x = 1\n" * 100_000})
        with pytest.raises(LspError, match="did not answer"):
            pyright.diagnostics(["app.py"])
        assert stuck.poll() is not None


def test_closing_interrupts_a_waiting_call(tmp_path):
    with project(tmp_path) as pyright:
        pyright._process.send_signal(signal.SIGSTOP)
        threading.Timer(0.3, pyright.__exit__).start()
        with pytest.raises(LspError, match="closed"):
            pyright.diagnostics(["app.py"])


def test_the_server_ends_with_a_killed_parent_without_reading_its_input(tmp_path):
    script = """
import pathlib, subprocess, sys
from heal_lsp.pyright import Pyright
with Pyright(pathlib.Path.cwd(), [], "3.11") as pyright:
    holder = subprocess.Popen(["cat"], stdout=pyright._process.stdin)  # Like a busy server, it sees no end of input.
    print(pyright._process.pid, flush=True)
    holder.wait()
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], cwd=tmp_path, **pipes) as parent:
        state = ["ps", "-o", "stat=", "-p", str(int(parent.stdout.readline()))]
        parent.kill()
        deadline = time.monotonic() + 20
        while subprocess.run(state, capture_output=True).stdout.strip()[:1] not in (b"", b"Z"):
            assert time.monotonic() < deadline
            time.sleep(0.02)
