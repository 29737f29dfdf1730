import pytest

from heal.errors import HealError
from heal.workspace.patch import File
from heal.workspace.patch_file import with_patch_file
from support.trees import tree_in_memory

TREE = tree_in_memory({"pkg/a.py": "x = 1\ny = 2\n", "dos.py": "x = 1\r\ny = 2\r\n"})
HUNK = b"@@ -1,2 +1,2 @@\n x = 1\n-y = 2\n+y = 3\n"
CLEAN = b"diff --git a/pkg/a.py b/pkg/a.py\n--- a/pkg/a.py\n+++ b/pkg/a.py\n" + HUNK
SAVED = {
    "clean": CLEAN,
    "CRLF": CLEAN.replace(b"\n", b"\r\n"),
    "BOM": b"\xef\xbb\xbf" + CLEAN,
    "PowerShell": CLEAN.decode().replace("\n", "\r\n").encode("utf-16"),
    "no final newline": CLEAN.rstrip(),
    "mail": b"From 1 Mon Sep 17 00:00:00 2001\nSubject: [PATCH] Fix\n\n---\n pkg/a.py | 2 +-\n\n"
    + CLEAN
    + b"-- \n2.47\n",
    "no prefix": CLEAN.replace(b" a/", b" ").replace(b" b/", b" "),
    "beside a copy": b"--- pkg/a.py.orig\t2027-01-01\n+++ pkg/a.py\t2027-01-01\n" + HUNK,
    "two folders": b"diff -ru old/pkg/a.py new/pkg/a.py\n--- old/pkg/a.py\n+++ new/pkg/a.py\n" + HUNK,
}


def new_file(path):
    return b"--- /dev/null\n+++ b/%b\n@@ -0,0 +1 @@\n+x\n" % path


@pytest.mark.parametrize("how", SAVED)
def test_a_patch_as_people_save_it_reads_like_a_clean_one(how):
    assert with_patch_file(TREE, SAVED[how]).changes == {"pkg/a.py": File(b"x = 1\ny = 3\n", 0o100644)}


@pytest.mark.parametrize("hunk", [HUNK, HUNK.replace(b"\n", b"\r\n").replace(b"@@\r", b"@@")])
def test_a_crlf_file_keeps_its_line_ends(hunk):
    assert with_patch_file(TREE, b"--- a/dos.py\n+++ b/dos.py\n" + hunk).read("dos.py") == b"x = 1\r\ny = 3\r\n"


def test_binary_files_modes_and_renames_come_through():
    wanted = TREE.with_files({"logo.png": b"\0\1", "dos.py": File(TREE.read("dos.py"), 0o100755)})
    rename = b"diff --git a/pkg/a.py b/b.py\nsimilarity index 100%\nrename from pkg/a.py\nrename to b.py\n"
    tree = with_patch_file(TREE, wanted.patch.diff + rename)
    assert tree.patch.diff == wanted.with_files({"pkg/a.py": None, "b.py": TREE.read("pkg/a.py")}).patch.diff


@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        (b"", "no unified diff"),
        (CLEAN.replace(b"\n", b"\r"), "CR alone"),
        (CLEAN.replace(b"\n", b" \n"), "spaces added"),
        (CLEAN[:-10], "cannot be read"),
        (CLEAN.replace(b"y = 2", b"y = 9"), "does not apply"),
        (CLEAN + b"Binary files a/x and b/x differ\n", "--binary"),
        (CLEAN + b"Only in new: b.py\n", "-ruN"),
        (new_file(b"../outside.py"), "outside.py"),
        (new_file(b".git/hooks/pre-commit"), r"\.git/hooks"),
    ],
)
def test_any_other_is_refused_with_its_cause(saved, cause):
    with pytest.raises(HealError, match=cause):
        with_patch_file(TREE, saved)
