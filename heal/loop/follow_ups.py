"""Going on with a run: what its next turn is asked, and the patch that this turn starts from."""

from dataclasses import dataclass

from heal.errors import HealError
from heal.loop.result import Earlier, Result
from heal.loop.session import Session
from heal.workspace.apply import patch_from_diff
from heal.workspace.base import as_patch_over
from heal.workspace.tree import Tree


@dataclass(frozen=True)
class NextTurn:
    task: str | None
    message: str | None = None
    """Added to a task that is not done yet."""
    earlier: tuple[Earlier, ...] = ()

    @classmethod
    def after(cls, last: Result, message: str | None) -> "NextTurn":
        """Once a request is done, a message is the next one. Until then it is a hint."""
        if last.status.exit_code:
            return cls(last.settings.get("task"), message, tuple(last.earlier))
        return cls(message, None, (*last.earlier, Earlier.of(last)))


def with_earlier_patch(session: Session, found: Tree) -> Tree:
    """`found` is the user's files, which may or may not have that patch, and may have been edited since."""
    result = session.result
    if not result.files:
        return found
    tree, result.applied = _located(found, session.run.patch.read_bytes(), result)
    if result.applied and session.settings.no_apply:
        raise HealError(f"the patch of run {result.run_id} is applied: `heal undo` it first, or drop --no-apply")
    return tree


def _located(found: Tree, diff: bytes, result: Result) -> tuple[Tree, bool]:
    files = {path: found.file(path) for path in result.files}
    stamps = [file and file.stamp for file in files.values()]
    before, after = ([pair[side] for pair in result.files.values()] for side in (0, 1))
    is_applied = stamps == after or (result.applied and stamps != before)
    try:
        other = {c.path: c.after for c in patch_from_diff(diff, files.items(), reverse=is_applied).changes}
    except HealError:
        raise EditedSince(
            f"the lines that run {result.run_id} patched have been edited since: give the task to `heal run`"
        ) from None
    return as_patch_over(other, found) if is_applied else found.with_files(other), is_applied


class EditedSince(HealError):
    """The earlier patch can be neither found in the files nor put on them."""
