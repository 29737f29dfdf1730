from support.projects import AREA

FIXED = "def area(width, height):\n    return width * height\n"


def test_a_refactoring_is_judged_without_loading_a_model_library(project):
    project.write(AREA | {"area.py": FIXED}).write(
        {"area.py": FIXED.replace("width * height", "height * width")}, False
    )
    answer = project.heal("verify", "--base", "HEAD", "--json", PYTHONPROFILEIMPORTTIME="1")
    assert (answer.code, answer["status"], answer["fixed"]) == (0, "accepted", [])
    assert answer["changed_lines"] == {"area.py": {"ran": [2], "missed": []}}
    assert "litellm" not in answer.stderr and project.changes == [" M area.py"]


def test_a_rejection_names_rule_file_and_line(project):
    patch = project.scratch / "change.diff"
    patch.write_text(
        "--- a/test_area.py\n+++ b/test_area.py\n@@ -4,2 +4,2 @@\n-    assert area(3, 4) == 12\n+    pass\n \n"
    )
    answer = project.write(AREA).heal("verify", "--patch", patch, "--json")
    [finding] = answer["findings"]
    assert (answer.code, finding["rule"], finding["file"], finding["line"]) == (1, 3, "test_area.py", 4)
    assert "Rule 3, `test_area.py:4`" in answer.report and not project.changes


def test_it_takes_a_patch_or_a_base(project):
    answer = project.heal("verify", "--json")
    assert (answer.code, answer["status"], answer["findings"]) == (2, "error", [])


def test_a_file_may_become_a_folder_and_a_folder_a_file(project):
    test = "from os.path import isfile\n\ndef test_both():\n    assert isfile('notes/a') and isfile('data')\n"
    project.write(
        {
            "paths.py": "NAMES = 'notes', 'notes/a', 'data', 'data/b'\n",
            "notes": "1",
            "data/b": "2",
            "test_layout.py": test,
        }
    )
    project.git("rm", "-qr", "notes", "data")
    answer = project.write({"notes/a": "1", "data": "2"}).heal("verify", "--json", "--base", "HEAD~")
    assert (answer["status"], answer["fixed"]) == ("accepted", ["test_layout.py::test_both"])
