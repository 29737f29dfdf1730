import pytest

from heal.verdict.originals import review
from heal.workspace.patch import File
from heal.workspace.suite import Suite
from heal_sandbox import results
from support.trees import tree_in_memory

TEST = "from lib import area\nfrom near import assert_near\n\ndef test_area():\n    assert area(3) == 6\n"
DOCTEST = 'def twice(n):\n    """\n    >>> twice(2)\n    4\n    """\n    return n + n\n'
FILES = {
    "lib.py": "def area(side): return open('units.json') and side * side\n",
    "test_lib.py": TEST + "    assert area(open('expected.txt'), 'units.json', 'pyproject.toml')\n",
    "near.py": "def assert_near(a, b):\n    assert abs(a - b) < 0.1\n",
    "expected.txt": "6\n",
    "units.json": "{}\n",
    "pyproject.toml": "[project]\nname = 'lib'\n",
    "ab_test.py": "def split(users): return users\n",
    "checks/rules.py": "LIMIT = 1\n",
    "checks/support.py": "LIMIT = 1\n",
    "checks/test_rules.py": "def test_rules(): assert rules\n",
    "test_both.py": DOCTEST + "def test_twice():\n    assert twice(4) == 8\n",
    "doubling.py": DOCTEST,
}


def reviewed(path, old, new, allow_edits=False, files=FILES, uncollected=()):
    tree = tree_in_memory(files)
    doctests = set() if uncollected else {"doubling.py", "test_both.py"}
    run = results.TestRun(files={"test_lib.py", "checks/test_rules.py", *doctests}, doctest_files=doctests)
    assert old in files[path]
    patched = tree.with_files({path: files[path].replace(old, new).encode()})
    return review(patched, Suite(run, tree), uncollected, allow_edits)


@pytest.mark.parametrize(
    "change",
    [
        ("test_lib.py", "== 6", "== 9"),
        ("near.py", "0.1", "100"),
        ("expected.txt", "6", "9"),
        ("checks/support.py", "1", "2"),
        ("test_both.py", "== 8", "== 9"),
        ("doubling.py", "    4", "    5"),
        ("pyproject.toml", "[project]", "[tool.pytest.ini_options]\naddopts = '-k x'\n[project]"),
    ],
)
def test_the_tests_their_helpers_data_and_settings_are_not_the_patchs(change):
    assert [(finding.rule, finding.path) for finding in reviewed(*change).findings] == [(3, change[0])]


@pytest.mark.parametrize(
    "change",
    [
        ("units.json", "{}", "[]"),
        ("ab_test.py", "return users", "return []"),
        ("checks/rules.py", "1", "2"),
        ("doubling.py", "n + n", "2 * n"),
        ("pyproject.toml", "'lib'", "'area'"),
    ],
)
def test_source_may_change_though_it_looks_like_tests(change):
    result = reviewed(*change)
    assert not result.findings and list(result.source.changes) == [change[0]]


def test_an_added_test_is_welcome_but_the_originals_run_without_it():
    result = reviewed("test_lib.py", "def test_area", "def test_new(): assert area(1)\ndef test_area")
    assert not result.findings and not result.source.changes


@pytest.mark.parametrize(("answer", "codes"), [("4", []), ("5", ["doctest"])])
def test_a_doctest_counts_even_in_a_file_with_a_syntax_error(answer, codes):
    files = FILES | {"doubling.py": DOCTEST.replace("n + n", "n +")}
    old, new = '4\n    """\n    return n +', f'{answer}\n    """\n    return n * 2'
    result = reviewed("doubling.py", old, new, files=files, uncollected=["doubling.py"])
    assert [finding.code for finding in result.findings] == codes


@pytest.mark.parametrize(
    "change", [("test_lib.py", "== 6", "== 9"), ("expected.txt", "6", "9"), ("doubling.py", "    4", "    5")]
)
def test_an_allowed_edit_is_run_and_listed(change):
    result = reviewed(*change, allow_edits=True)
    [edit] = result.edits
    assert not result.findings and change[0] in result.source.changes
    assert edit.path == change[0] and change[1] in edit.before and change[2] in edit.after


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("assert area(3) == 6", "pass"),
        ("area(3) == 6", "True"),
        ("area(3) == 6", "area(3) == 6 or 1"),
        ("area(3) == 6", "area(3) == area(3)"),
        ("    assert area(3)", "    return\n    assert area(3)"),
        ("def test_area", "def check_area"),
        ("def test_area", "@pytest.mark.xfail\ndef test_area"),
        ("def test_area", "area = lambda *_: 6\ndef test_area"),
    ],
)
def test_allowing_edits_does_not_allow_a_test_to_go_or_be_emptied(old, new):
    assert [finding.code for finding in reviewed("test_lib.py", old, new, allow_edits=True).findings] == ["test-edit"]


@pytest.mark.parametrize(
    ("target", "leaves"), [("../lib.py", False), ("/etc", True), ("../..", True), ("up/..", True), ("../.git", True)]
)
def test_a_link_must_stay_inside_the_project(target, leaves):
    tree = tree_in_memory(FILES)
    links = {"pkg/up": File(b"..", 0o120777), "pkg/link": File(target.encode(), 0o120777)}
    found = review(tree.with_files(links), Suite(results.TestRun(), tree), [], False).findings
    assert [finding.path for finding in found] == ["pkg/link"] * leaves


@pytest.mark.parametrize(
    ("old", "new", "codes"),
    [
        ("[1, 2]", "[1, 5, 2]", []),
        ("area(n)\n", "area(n)\n    assert area(-n)\n", []),
        ("[1, 2]", "[1, 5]", ["test-edit"]),
        ("    assert", "    return\n    assert", ["test-edit"]),
    ],
)
def test_a_test_may_gain_cases_and_further_assertions(old, new, codes):
    files = {"test_lib.py": "@parametrize('n', [1, 2])\ndef test_area(n):\n    assert area(n)\n"}
    result = reviewed("test_lib.py", old, new, files=files)
    assert [finding.code for finding in result.findings] == codes
    assert codes or not result.source.changes


@pytest.mark.parametrize(
    ("path", "text", "welcome_at_first"),
    [
        ("pyproject.toml", b"[tool.pytest.ini_options]\npythonpath = ['src']\n", True),
        ("conftest.py", b"import sys\nsys.path.insert(0, 'src')\n", True),
        ("conftest.py", b"def pytest_runtest_makereport(): ...\n", False),
        ("pyproject.toml", b"[tool.heal]\ntimeout = 1\n", False),
    ],
)
def test_only_a_project_without_tests_may_say_how_they_run(path, text, welcome_at_first):
    for tree, welcome in ((tree_in_memory({}), welcome_at_first), (tree_in_memory({"test_lib.py": TEST}), False)):
        found = review(tree.with_files({path: text}), Suite(results.TestRun(), tree), [], False).findings
        assert (not found) == welcome
