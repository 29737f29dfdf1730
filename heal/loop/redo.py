"""Applies or undoes the patch of a stored run."""

from pathlib import Path

from heal.errors import HealError
from heal.loop.runs import RunFolder
from heal.workspace.apply import Conflict, apply_patch, file_on_disk, patch_from_diff
from heal.workspace.patch import Change, File, Patch


def write_stored_patch(folder: RunFolder, forwards: bool) -> list[str]:
    """Only files exactly as the verdict saw them are patched. Undoing keeps later edits that are not in its way."""
    with folder.claimed():
        result = folder.load()
        if not (result.root and result.files and folder.patch.exists()):
            raise HealError(f"run {folder.id} ended as {result.status}, with no verified patch")
        root = Path(result.root)
        files = {path: file_on_disk(root / path) for path in result.files}
        before, after = ({path: pair[side] for path, pair in result.files.items()} for side in (0, 1))
        wanted = after if forwards else before
        now = {path: file and file.stamp for path, file in files.items()}
        if now == wanted:
            raise HealError(f"the patch of run {folder.id} is {'already' if forwards else 'not'} applied")
        if forwards and (changed := [path for path in files if now[path] != before[path]]):
            raise Conflict(f"{changed[0]} has changed since the patch was verified: run heal again")
        try:
            patch = patch_from_diff(folder.patch.read_bytes(), files.items(), reverse=not forwards)
        except HealError as error:
            raise Conflict(f"nothing was changed, since later edits are in the way ({error})") from None
        patch = Patch(tuple(_with_stored_mode(change, wanted[change.path]) for change in patch.changes))
        result.applied = forwards
        apply_patch(root, patch, folder.record(result))
    return list(result.files)


def _with_stored_mode(change: Change, stamp: str | None) -> Change:
    """git forgets the mode of a file that it brings back."""
    if change.before or not (change.after and stamp):
        return change
    return Change(change.path, None, File(change.after.content, int(stamp.split()[0], 8)))
