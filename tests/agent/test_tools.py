import pytest

from heal.agent.tool_requests import ToolRequest
from heal.agent.tools import RESULT_CHARACTERS, Toolbox
from support.benches import opened
from support.projects import AREA, Project

SECRET = "correct-horse-battery-9"
FILES = AREA | {
    "shapes.py": """
        from area import area

        SIDE = 3

        class Square:
            def size(self):
                return area(SIDE, SIDE)
    """,
    "long.txt": "".join(f"row {number}\n" for number in range(1, 5001)),
    "as.txt": "a" * 5000 + "!\n",
    "settings.py": f"DEFAULT = '{SECRET}'\n",
    ".env": f"DB_PASSWORD={SECRET}\nGREETING=private\n",
    ".gitignore": "credentials.json\n",
    "credentials.json": '"private"',
}


@pytest.fixture(scope="module")
def use(tmp_path_factory, plain_python):
    project = Project(tmp_path_factory.mktemp("tools"), plain_python).write(FILES)
    (project.scratch / "outside.txt").write_text("private")
    (project.root / "out.txt").symlink_to("../outside.txt")
    (project.root / "env.txt").symlink_to(".env")
    with opened(project) as (session, tree, bench):
        judge = session.open_judge(bench, tree, session.take_baseline(bench, tree))
        toolbox = Toolbox(bench, judge.checker, session.masker.mask, session.recorder)
        candidate = tree.with_files(
            {"area.py": b"import math\n\ndef area(width, height):\n    return width - height\n"}
        )
        yield lambda tool, text: toolbox.use(ToolRequest(tool, text), candidate)


def test_reading_shows_the_candidates_text_a_range_of_it_or_a_folder(use):
    assert use("read", "area.py:4-4").text == "    return width - height"
    assert "last line is 4" in use("read", "area.py:90-99").text
    assert "shapes.py" in use("read", ".").text and ".env" not in use("read", ".").text


@pytest.mark.parametrize("name", [".env", "env.txt", "../outside.txt", "out.txt", ".git/config", "credentials.json"])
def test_what_is_not_the_projects_source_cannot_be_read(use, name):
    assert "cannot be read" in use("read", name).text


def test_search_sees_neither_private_files_nor_into_secrets(use):
    assert use("search", r"SIDE = \d").text == "shapes.py:3: SIDE = 3"
    assert use("search", "private").text == use("search", "correct-h").text == "Nothing was found."
    assert SECRET not in use("search", "DEFAULT").text + use("read", "settings.py").text


def test_a_pattern_that_would_backtrack_for_ever_ends_and_a_broken_one_is_text(use):
    assert use("search", "^(a+)+$").text == "Nothing was found."
    assert "shapes.py:7" in use("search", "area(SIDE").text


def test_a_large_result_leaves_its_head_its_tail_and_a_handle(use):
    answer = use("read", "long.txt")
    assert len(answer.text) < RESULT_CHARACTERS and f"read {answer.handle}:" in answer.text
    assert answer.text.startswith("row 1\n") and answer.text.endswith("row 5000")
    assert use("read", f"{answer.handle}:2500-2501").text == "row 2500\nrow 2501"


def test_definitions_and_references_come_from_the_language_server(use):
    assert use("definition", "shapes.py:7 area").text.startswith("area.py, lines 3-4\ndef area")
    assert "def size" in use("definition", "Square").text
    assert "SIDE = 3" in use("definition", "SIDE").text
    assert "shapes.py:7: return area(SIDE, SIDE)" in use("references", "area").text
    assert use("definition", "nowhere").text == "Nothing was found."


def test_one_test_runs_on_the_candidate(use):
    assert "assert 0 == 4" in use("test", "test_area.py::test_square").text
    assert "No such test" in use("test", "test_area.py::test_nothing").text


def test_a_snippet_runs_on_the_candidate_without_dotenv_and_its_output_is_masked(use):
    source = "import os, area, settings\nprint(area.area(5, 1), os.path.exists('.env'), settings.DEFAULT)\n1 / 0"
    text = use("python", source).text
    assert "4 False [" in text and SECRET not in text and "ZeroDivisionError" in text


def test_an_unknown_tool_is_answered_with_the_known_ones(use):
    assert "read, search" in use("shell", "ls").text
