"""Reads a patch file, as people really save them, into a version of the project."""

import codecs
import os
import re
import tempfile
from pathlib import Path

from heal.errors import HealError
from heal.workspace import git
from heal.workspace.apply import patch_from_diff
from heal.workspace.patch import File
from heal.workspace.tree import Tree

LARGEST_PATCH = 64 << 20
_NAMES = re.compile(rb"^--- ([^\t\n]+)(\t.*)?\n\+\+\+ ([^\t\n]+)(\t.*)?\n(?=@@ -(\d+(?:,\d+)?) \+(\d+(?:,\d+)?))", re.M)
_UNPREFIXED = re.compile(rb"^diff --git (.+) \1$", re.M)
_UNUSABLE = {
    rb"\r@@ -\d": "has CR alone for its line ends: save it with LF or CRLF",
    rb"^\+\+\+ [^\t\n]* \n@@ ": "has had spaces added to its lines, which changes what it says: save it again",
    rb"^Binary files .* differ$": "leaves out a binary file: make it with `git diff --binary`",
    rb"^Only in .*: ": "leaves out a new or deleted file: make it with `diff -ruN`",
    rb"^\x1b\[[\d;]*m(diff|---) ": "holds a terminal's colours: make it with `--no-color`",
    rb"^Content-Transfer-Encoding: (quoted-printable|base64)": "is an encoded mail: save the patch itself",
    rb"^(new file mode|index \S+) 160000$": "changes a submodule, which heal cannot fetch",
}


def with_patch_file(tree: Tree, saved: bytes) -> Tree:
    if len(saved) > LARGEST_PATCH:
        raise HealError(f"the patch is larger than {LARGEST_PATCH >> 20} MiB")
    diff = _as_git_wrote_it(saved)
    for sign, cause in _UNUSABLE.items():
        if re.search(sign, diff, re.M):
            raise HealError(f"the patch {cause}")
    if not re.search(rb"^(diff --git|@@ -\d)", diff, re.M):
        raise HealError("the patch holds no unified diff: make it with `git diff` or `diff -u`")
    diff = _with_git_names(diff, tree)
    files = {path: _touchable(tree, path) for path in _paths(diff)}
    try:
        return tree.with_files(_applied(diff, files))
    except HealError as error:
        raise HealError(f"the patch does not apply to the files as they stand ({error})") from None


def _as_git_wrote_it(saved: bytes) -> bytes:
    if saved.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):  # PowerShell's `>`
        saved = saved.decode("utf-16", errors="replace").encode()
    diff = saved.removeprefix(codecs.BOM_UTF8)
    # A diff of CRLF files has CRLF in its hunks only.
    if re.search(rb"^(diff --git .*|@@ .* @@|\+\+\+ .*)\r$", diff, re.M):
        diff = diff.replace(b"\r\n", b"\n")
    return diff if diff.endswith(b"\n") else diff + b"\n"


def _with_git_names(diff: bytes, tree: Tree) -> bytes:
    """`diff -u` and `--no-prefix` name files in other ways than a/PATH and b/PATH."""
    if re.search(rb'^diff --git "?a/.* "?b/', diff, re.M):
        return diff

    def renamed(found: re.Match[bytes]) -> bytes:
        old, new = (os.fsdecode(name).strip('" ') for name in (found[1], found[3]))
        is_new = old == "/dev/null" or (found[5] == b"0,0" and _is_epoch(found[2]))
        is_gone = new == "/dev/null" or (found[6] == b"0,0" and _is_epoch(found[4]))
        path = os.fsencode(_meant(tree, old, new, is_new))
        names = b"/dev/null" if is_new else b"a/" + path, b"/dev/null" if is_gone else b"b/" + path
        return b"--- %b\t\n+++ %b\t\n" % names

    return _NAMES.sub(renamed, _UNPREFIXED.sub(rb"diff --git a/\1 b/\1", diff))


def _is_epoch(stamp: bytes | None) -> bool:
    """How `diff -N` marks a file that is not there."""
    return (stamp or b"").startswith((b"\t1970-01-01", b"\t1969-12-31"))


def _meant(tree: Tree, old: str, new: str, is_new: bool) -> str:
    names = [name.removeprefix(f"{tree.root}/").removeprefix("./") for name in (new, old) if name != "/dev/null"]
    if not names:
        raise HealError("the patch names no file")
    # Two folders that were compared, such as old/ and new/, are no part of the path.
    inner = [name.partition("/")[2] for name in names if "/" in name and not name.startswith(("/", "../"))]
    if is_new:
        compared = len(set(names)) > len(set(inner)) > 0 or (names[0][:2] == "b/" and "b" not in tree.snapshot.files)
        return inner[0] if compared else names[0]
    return next(filter(tree.file, [*names, *inner]), names[0])


def _paths(diff: bytes) -> set[str]:
    """git lists one name for each file, so the old name of a renamed one shows only in reverse."""
    with tempfile.TemporaryDirectory(prefix="heal-") as scratch:
        try:
            rows = [git.git(Path(scratch), "apply", "--numstat", "-z", *way, stdin=diff) for way in ([], ["-R"])]
        except HealError as error:
            raise HealError(f"the patch cannot be read ({error})") from None
    return {os.fsdecode(row.split(b"\t", 2)[-1]) for row in b"".join(rows).split(b"\0") if row}


def _touchable(tree: Tree, path: str) -> File | None:
    try:
        # With the file itself out of the way, a link that is replaced is not followed.
        if (tree.with_files({path: None}) if tree.file(path) else tree).resolve(path) != path:
            raise ValueError("it lies behind a link, or is not a plain path")
    except ValueError as why:
        raise HealError(f"the patch may not touch {path}: {why}") from None
    return tree.file(path)


def _applied(diff: bytes, files: dict[str, File | None]) -> dict[str, File | None]:
    try:
        return {change.path: change.after for change in patch_from_diff(diff, files.items()).changes}
    except HealError:
        crlf = {path for path, file in files.items() if file and _is_all_crlf(file.content)}
        if not crlf:
            raise
    # git's autocrlf, or an editor, took the CRs out of the patch.
    plain = {path: _replaced(file, b"\r\n", b"\n") if path in crlf else file for path, file in files.items()}
    changes = patch_from_diff(diff, plain.items()).changes
    return {c.path: _replaced(c.after, b"\n", b"\r\n") if c.path in crlf else c.after for c in changes}


def _is_all_crlf(content: bytes) -> bool:
    return content.count(b"\r\n") == content.count(b"\n") > 0


def _replaced(file: File | None, old: bytes, new: bytes) -> File | None:
    return file and File(file.content.replace(old, new), file.mode)
