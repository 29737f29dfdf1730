"""One pyright server for a run, which checks candidate texts without their touching the user's folder."""

import json
import os
import re
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any, Self, TypeVar
from urllib.parse import unquote, urlsplit

from heal_lsp.config import CERTAIN_RULES, is_checked, project_settings, server_settings
from heal_lsp.errors import LspError, ServerDied
from heal_lsp.process import language_server
from heal_lsp.view import view_line

if TYPE_CHECKING:
    from heal_lsp.connection import Connection

__all__ = ["Location", "LspError", "Problem", "Pyright", "Severity"]

T = TypeVar("T")
_SOURCE = (".py", ".pyi")


class Severity(StrEnum):
    ERROR = "error"
    WARNING = "warning"
    INFORMATION = "information"


_SEVERITIES = dict(enumerate(Severity, 1))


@dataclass(frozen=True)
class Problem:
    path: str
    line: int
    rule: str
    """Empty for a syntax error."""
    severity: Severity
    message: str


@dataclass(frozen=True, order=True)
class Location:
    path: str
    line: int


class Pyright:
    """Paths are posix and relative to `root`. Lines count from 1, and columns, in code points, from 0.

    Safe to share between threads: calls take turns, and leaving the context interrupts the one under way.
    """

    def __init__(
        self, root: Path, search_paths: Sequence[str], python_version: str, timeout: float = 60, confined: bool = False
    ) -> None:
        """If `confined`, the server reads no file outside `root` but its own."""
        self._confined = confined
        self._root = root.resolve()
        self._search_paths = [os.path.realpath(self._root / path) for path in search_paths]
        self._python_version = python_version
        self._timeout = timeout
        self._project = project_settings(self._root, confined)
        self._overlay: dict[str, str | None] = {}
        self._turn = threading.Lock()
        self._lifetime = threading.RLock()
        self._resources = ExitStack()
        self._closed = False
        self._process = None
        self._connection: Connection | None = None
        self._open: dict[str, str] = {}
        self._version = 0
        self._shown = b""

    def __enter__(self) -> Self:
        self._launch()
        return self

    def __exit__(self, *_: object) -> None:
        self._closed = True
        self._stop()

    def overlay(self, files: Mapping[str, str | None]) -> None:
        """Replaces the whole set of candidate texts. None stands for a deleted file."""
        overlay = {_inside(path): text for path, text in files.items()}
        with self._turn:
            self._overlay = overlay

    def diagnostics(self, paths: Iterable[str]) -> list[Problem]:
        """In a file that the project keeps from pyright, only syntax errors and `CERTAIN_RULES`."""
        wanted = list(dict.fromkeys(map(_inside, paths)))
        return self._ask(lambda server: [found for path in wanted for found in self._problems(server, path)])

    def definition(self, path: str, line: int, column: int) -> list[Location]:
        return self._ask(lambda server: self._locate(server, "textDocument/definition", _inside(path), line, column))

    def references(self, path: str, line: int, column: int) -> list[Location]:
        """The uses of a name, without its declaration."""

        def search(server: "Connection") -> list[Location]:
            words = re.finditer(r"\w+", self._line(_inside(path), line))
            if name := next((word[0] for word in words if word.start() <= column <= word.end()), None):
                for source in {*self._overlay, *_sources(self._root)}:  # pyright searches only what is open.
                    if name in (self._text(source) or ""):
                        self._sync(server, source)
            return self._locate(server, "textDocument/references", _inside(path), line, column)

        return self._ask(search)

    def _ask(self, question: Callable[["Connection"], T]) -> T:
        with self._turn:
            try:
                return self._attempt(question)
            except ServerDied:
                return self._attempt(question)

    def _attempt(self, question: Callable[["Connection"], T]) -> T:
        try:
            server = self._connection = self._connection or self._connect()
            for path in {*self._open, *self._overlay}:
                self._sync(server, path)
            if self._show_tree():  # pyright caches folder listings and resolved imports.
                server.request("workspace/executeCommand", {"command": "pyright.restartserver", "arguments": []})
            return question(server)
        except LspError:
            self._stop()
            raise

    def _launch(self) -> None:
        with self._lifetime, ExitStack() as stack:
            if self._closed:
                raise LspError("pyright has been closed.")
            self._view = stack.enter_context(tempfile.TemporaryFile(buffering=0))
            self._shown = b""
            self._show_tree()
            self._process = stack.enter_context(language_server(self._view.fileno()))
            self._resources = stack.pop_all()

    def _stop(self) -> None:
        with self._lifetime:
            self._resources.close()
            self._process = self._connection = None

    def _connect(self) -> "Connection":
        from heal_lsp.connection import Connection  # Slow to import, which node's own start can hide.

        while (process := self._process) is None:
            self._launch()
        self._open = {}
        self._show_tree()
        server = Connection(process, self._timeout)
        server.request(
            "initialize",
            {
                "processId": None,
                "rootUri": self._root.as_uri(),
                "workspaceFolders": [{"uri": self._root.as_uri(), "name": "project"}],
                "capabilities": {"textDocument": {"diagnostic": {"dynamicRegistration": True}}},
            },
        )
        server.notify("initialized", {})
        return server

    def _show_tree(self) -> bool:
        """Tells the server which files exist. True if that is news."""
        files = {
            path: None if text is None else ""
            for path, text in sorted(self._overlay.items())
            if (text is None) == (self._root / path).exists()
        }
        settings = server_settings(self._project, self._root, self._search_paths)
        files["pyrightconfig.json"] = json.dumps(settings, default=str)
        line = view_line(self._root, files, self._search_paths, self._python_version, self._confined)
        with self._lifetime:
            if line == self._shown or self._view.closed:
                return False
            self._view.write(line)
            self._shown = line
            return True

    def _sync(self, server: "Connection", path: str) -> bool:
        """Gives the server a file's present text. False if there is no such Python file."""
        text = self._text(path)
        if text == self._open.get(path):
            return text is not None
        self._version += 1
        document = {"uri": self._uri(path), "version": self._version}
        if text is None:
            del self._open[path]
            server.notify("textDocument/didClose", {"textDocument": document})
            return False
        if path not in self._open:
            server.notify("textDocument/didOpen", {"textDocument": {**document, "languageId": "python", "text": text}})
        if path in self._open or path in self._overlay:  # Opening alone would leave the file's importers stale.
            server.notify("textDocument/didChange", {"textDocument": document, "contentChanges": [{"text": text}]})
        self._open[path] = text
        return True

    def _problems(self, server: "Connection", path: str) -> Iterator[Problem]:
        if not self._sync(server, path):
            return
        checked = is_checked(self._project, path)
        for item in server.request("textDocument/diagnostic", {"textDocument": {"uri": self._uri(path)}})["items"]:
            rule, severity = item.get("code", ""), _SEVERITIES.get(item.get("severity", 1))
            if severity and (checked or not rule or rule in CERTAIN_RULES):
                yield Problem(path, item["range"]["start"]["line"] + 1, rule, severity, item["message"])

    def _locate(self, server: "Connection", method: str, path: str, line: int, column: int) -> list[Location]:
        if not self._sync(server, path) or line < 1:
            return []
        utf16_column = len(self._line(path, line)[:column].encode("utf-16-le", "surrogatepass")) // 2
        position = {"line": line - 1, "character": utf16_column}
        params = {"textDocument": {"uri": self._uri(path)}, "position": position}
        places: list[Any] = server.request(method, {**params, "context": {"includeDeclaration": False}}) or []
        return sorted(
            {
                Location(file.relative_to(self._root).as_posix(), place["range"]["start"]["line"] + 1)
                for place in places
                if (file := Path(unquote(urlsplit(str(place["uri"])).path))).is_relative_to(self._root)
            }
        )

    def _text(self, path: str) -> str | None:
        if not path.endswith(_SOURCE):
            return None
        if path in self._overlay:
            text = self._overlay[path]
            return text and text.removeprefix("\ufeff")
        file = self._root / path
        try:
            return file.read_text("utf-8-sig", errors="replace") if file.is_file() else None
        except OSError:
            return None

    def _line(self, path: str, line: int) -> str:
        return "".join(re.split(r"\r\n?|\n", self._text(path) or "")[line - 1 : line])

    def _uri(self, path: str) -> str:
        return (self._root / path).as_uri()


def _inside(path: str) -> str:
    relative = PurePosixPath(path)
    if relative.is_absolute() or ".." in relative.parts:
        raise ValueError(f"{path} is not a path inside the project.")
    return str(relative)


def _sources(root: Path) -> Iterator[str]:
    """The project's Python files, without those of its environments."""
    for folder, subfolders, files in os.walk(root):
        subfolders[:] = [
            name for name in subfolders if not name.startswith(".") and name not in ("node_modules", "site-packages")
        ]
        prefix = Path(folder).relative_to(root)
        yield from ((prefix / name).as_posix() for name in files if name.endswith(_SOURCE))
