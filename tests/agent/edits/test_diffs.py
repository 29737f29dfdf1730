import os
import subprocess

import pytest

from heal.agent.edits.reply import reasoning
from support.edits import edit, problem

HEAD = "--- a/a.py\n+++ b/a.py\n"
FILES = {"a.py": b"a\nb\nc\n\na\nb\nd\n", "other.py": b"x\n"}


def test_what_git_writes_gives_the_bytes_that_git_had(tmp_path):
    body = b"".join(b"line %d\n" % number for number in range(30))
    before = {
        'caf\u00e9 "x".py': b"a\n",
        "with space.py": b"a\nb",
        "crlf.txt": b"a\r\nb\r\n",
        "gains newline": b"a",
        "loses newline": b"a\n",
        "doc.md": b"```\n-- x\n```\n<<<<<<< SEARCH\n",
        "gone.py": b"going\n\n",
        "old name.py": body,
        "moved.py": body.upper(),
    }
    after = {
        'caf\u00e9 "x".py': b"b\n",
        "with space.py": b"A\nb",
        "crlf.txt": b"a\r\nB\r\nc\r\n",
        "gains newline": b"a\n",
        "loses newline": b"a",
        "doc.md": b"```\n++ y\n```\n<<<<<<< SEARCH\n@@ -1 +1 @@\n</think>\n",
        "new name.py": body.replace(b"line 2\n", b"").replace(b"line 25", b"late"),
        "sub/moved.py": body.upper(),
        "empty one.py": b"",
        "new.bat": b"x\r\ny",
    }

    def git(*arguments):
        environment = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
        return subprocess.check_output(["git", *arguments], cwd=tmp_path, env=environment, timeout=30).decode()

    def tree(files):
        for name in before:
            (tmp_path / name).unlink(missing_ok=True)
        for name, content in files.items():
            (tmp_path / name).write_bytes(content)
        git("add", "--all")
        return git("write-tree").strip()

    (tmp_path / "sub").mkdir()
    git("init", "-q")
    patch = git("diff", "-M", tree(before), tree(after))
    wanted = dict.fromkeys(before) | after
    assert edit(patch, before) == wanted
    assert edit(f"Why.\n```diff\n{patch}```\n- done", before) == wanted


@pytest.mark.parametrize(
    "reply",
    [
        HEAD + "@@ -5,2 +5,2 @@\n a\n-b\n+B\n",
        HEAD + "@@ -1,9 +1,2 @@\n a\n-b\n+B\n d\n",
        HEAD + "@@ ... @@\n\n a\n-b\n+B\n d\n\nThat is all.",
        HEAD + "@@ -6,2 +6,2 @@\n-b\n+B\n d\n\n- a list\n- in the prose",
        HEAD + "@@ -6,2 +6,2 @@\n-b\n+B\n d\n-- \n2.39\n",
        HEAD + "@@ -6,0 +7 @@\n+B\n@@ -6 +5,0 @@\n-b\n",
        "```diff\n" + HEAD + "@@ -1 +1 @@\na\n-b\n+B\nd\n```",
        "--- a.py.orig\t2020-01-01\n+++ a.py\t2020-01-02\n@@ -6,2 +6,2 @@\n-b\n+B\n d\n",
        "a.py\n```diff\n@@ -6,2 +6,2 @@\n-b\n+B\n d\n```",
        "1. Fix:\n   ```diff\n   --- a/a.py\n   +++ b/a.py\n   @@ @@\n   -b\n   +B\n    d\n   ```",
    ],
)
def test_a_careless_diff_is_placed_by_its_context(reply):
    assert edit(reply, FILES) == {"a.py": b"a\nb\nc\n\na\nB\nd\n"}
    assert "@@" not in reasoning(reply)


def test_a_line_number_counts_from_before_the_earlier_hunks():
    reply = HEAD + "@@ -3 +3,3 @@\n c\n+1\n+2\n@@ -5,2 +7,2 @@\n a\n-b\n+B\n"
    assert edit(reply, FILES) == {"a.py": b"a\nb\nc\n1\n2\n\na\nB\nd\n"}


@pytest.mark.parametrize(
    "reply, wanted",
    [
        (HEAD + "@@ -4,2 +4,2 @@\n a\n-b\n+B\n", "ambiguous"),
        (HEAD + "@@ -1,2 +1,2 @@\n z\n-b\n+B\n", "miss"),
        (HEAD + "@@ @@\n+B\n", "no_context"),
        (HEAD, "incomplete"),
        ("```diff\n" + HEAD + "@@ -3 +3 @@\n-c\n+half a li", "incomplete"),
        (HEAD + "@@ -2,3 +2,3 @@\n-b\n-c\n+B", "incomplete"),
        ("```diff\n" + HEAD + "@@ -2,6 +2,6 @@\n-b\n+B\n c\n", "incomplete"),
        (HEAD + "@@ -3,3 +3,3 @@\n-c\n+C\na\n-b\n+B\n", "incomplete"),
        ("--- /dev/null\n+++ b/a.py\n@@ -0,0 +1 @@\n+a\n", "exists"),
        ("--- a/a.py\n+++ /dev/null\n@@ -3 +0,0 @@\n-c\n", "partial_deletion"),
        ("diff --git a/a.py b/other.py\nrename from a.py\nrename to other.py\n", "exists"),
        ("diff --git a/../x b/y\ncopy from ../x\ncopy to y\n", "forbidden"),
        ("diff --git a/a.py b/a.py\nold mode 100644\nnew mode 100755\n", "binary"),
        ("diff --git a/l b/l\nnew file mode 120000\n--- /dev/null\n+++ b/l\n@@ -0,0 +1 @@\n+a.py\n", "binary"),
    ],
)
def test_a_doubtful_diff_goes_back(reply, wanted):
    assert problem(reply, FILES) == wanted
