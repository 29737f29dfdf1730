"""A version of the project as a model may read it: source files only, and masked."""

import re
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from heal.workspace.tree import Tree, is_dotenv
from heal_prompts import render

LARGEST_FILE = 1 << 20
LONGEST_PATTERN = 500
SEARCH_SECONDS = 10


class ToolError(Exception):
    """The message goes back to the model."""

    def __init__(self, why: str, name: str = "", reason: str = "") -> None:
        super().__init__(render("tool_error", why=why, name=name, reason=reason))


@dataclass(frozen=True)
class Line:
    path: str
    number: int
    text: str


@dataclass(frozen=True)
class Reader:
    tree: Tree
    mask: Callable[[str], str]

    def paths(self) -> list[str]:
        """Python first, since that is where a search most often aims."""
        paths = (path for path in self.tree.paths if not is_dotenv(path) and not self.tree.snapshot.is_ignored(path))
        return sorted(paths, key=lambda path: (not path.endswith(".py"), path))

    def resolve(self, name: str) -> str:
        try:
            path = self.tree.resolve(name)
        except ValueError as error:
            raise ToolError("forbidden", name, str(error)) from None
        if self.tree.file(path) is None:
            raise ToolError("no file", name)
        # Ignored files are where people keep credentials. Generated modules are the exception.
        if self.tree.snapshot.is_ignored(path) and not path.endswith((".py", ".pyi")):
            raise ToolError("ignored", name)
        if not self._is_text(path):
            raise ToolError("not text", name)
        return path

    def text(self, name: str) -> str:
        """Masked whole, since a part of a file may hold only a part of a secret."""
        return self.mask(self.tree.text(self.resolve(name))).removesuffix("\n")

    def search(self, pattern: str) -> Iterator[Line]:
        """Lines are matched as masked, so that no pattern can spell out a secret."""
        matches, deadline = _matcher(pattern[:LONGEST_PATTERN]), time.monotonic() + SEARCH_SECONDS
        for path in self.paths():
            if time.monotonic() > deadline:
                raise ToolError("slow")
            if self._is_text(path) and matches(text := self.tree.text(path)):
                lines = enumerate(self.mask(text).split("\n"), 1)
                yield from (Line(path, number, line) for number, line in lines if matches(line))

    def _is_text(self, path: str) -> bool:
        content = self.tree.read(path) or b""
        return len(content) <= LARGEST_FILE and b"\0" not in content


def _matcher(pattern: str) -> Callable[[str], bool]:
    """pydantic's engine takes linear time, where Python's can be made to hang. What it refuses is plain text."""
    from pydantic_core import SchemaError, SchemaValidator, core_schema

    try:
        schema = core_schema.str_schema(pattern=f"(?m){pattern}", regex_engine="rust-regex")
        return SchemaValidator(schema).isinstance_python
    except (SchemaError, UnicodeError):
        return lambda text: pattern in text


def whole_word(name: str) -> str:
    return rf"\b{re.escape(name)}\b"
