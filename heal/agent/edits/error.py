"""Why a reply's edits were not applied, in words for the model."""

from heal_prompts import render


class EditError(Exception):
    """`str()` gives the message. It may quote the file, so it must be masked like any other source."""

    def __init__(self, problem: str, path: str = "", /, **details: object) -> None:
        super().__init__(render(f"edit_{problem}", path=path, **details))
        self.problem = problem
        self.path = path
        """Empty if the edit names no file."""
