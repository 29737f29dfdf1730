"""Applies or undoes the patch of a stored run."""

from pathlib import Path

from heal.errors import HealError
from heal.loop.runs import RunFolder
from heal.workspace.apply import Conflict, apply_patch, file_on_disk, patch_from_diff
from heal.workspace.patch import File


def write_stored_patch(folder: RunFolder, forwards: bool) -> list[str]:
    """Only files exactly as the verdict saw them are patched. Undoing keeps later edits that are not in its way."""
    with folder.claimed():
        result = folder.load()
        if not (result.root and result.files and folder.patch.exists()):
            raise HealError(f"run {folder.id} ended as {result.status}, with no verified patch")
        root = Path(result.root)
        files = {path: file_on_disk(root / path) for path in result.files}
        before, after = ({path: pair[side] for path, pair in result.files.items()} for side in (0, 1))
        now = {path: _hash(file) for path, file in files.items()}
        if now == (after if forwards else before):
            raise HealError(f"the patch of run {folder.id} is {'already' if forwards else 'not'} applied")
        if forwards and (changed := [path for path in files if now[path] != before[path]]):
            raise Conflict(f"{changed[0]} has changed since the patch was verified: run heal again")
        try:
            patch = patch_from_diff(folder.patch.read_bytes(), files.items(), reverse=not forwards)
        except HealError as error:
            raise Conflict(f"nothing was changed, since later edits are in the way ({error})") from None
        apply_patch(root, patch)
        result.applied = forwards
        folder.save(result)
    return list(result.files)


def _hash(file: File | None) -> str | None:
    return file and file.git_hash
