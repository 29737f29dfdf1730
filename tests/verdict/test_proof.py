"""What proves a task, on a real sandbox."""

import dataclasses

import pytest

from support.benches import opened
from support.projects import Project

SOURCE = "def shout(text):\n    return text.upper()\n"
WHISPER = SOURCE + "def whisper(text):\n    return text.lower()\n"
TEST = "from voice import shout\ndef test_shout():\n    assert shout('a') == 'A'\n"


@pytest.fixture(scope="module")
def verdict_on(tmp_path_factory, plain_python):
    def verdict_on(files, **settings):
        patched = tree.with_files({path: text.encode() for path, text in files.items()})
        return dataclasses.replace(judge, **settings).judge(patched)

    project = Project(tmp_path_factory.mktemp("proof"), plain_python).write({"voice.py": SOURCE, "test_voice.py": TEST})
    with opened(project) as (session, tree, bench):
        judge = session.open_judge(bench, tree, session.take_baseline(bench, tree), needs_proof=True)
        yield verdict_on


@pytest.mark.parametrize(
    ("claim", "codes"), [("whisper('A') == 'a'", []), ("True", ["no-proof"]), ("shout('b') == 'B'", ["no-proof"])]
)
def test_a_failed_import_proves_nothing_about_a_test_that_is_empty_or_beside_the_point(verdict_on, claim, codes):
    test = f"from voice import shout, whisper\ndef test_new():\n    assert {claim}\n"
    assert [finding.code for finding in verdict_on({"voice.py": WHISPER, "test_new.py": test}).findings] == codes


def test_an_allowed_edit_can_be_the_proof(verdict_on):
    files = {"voice.py": SOURCE.replace("upper()", "upper() + '!'"), "test_voice.py": TEST.replace("'A'", "'A!'")}
    verdict = verdict_on(files, allow_test_edits=True)
    assert verdict.accepted and verdict.fixed == ["test_voice.py::test_shout"]
