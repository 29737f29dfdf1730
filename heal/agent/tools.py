"""What each tool does. They read the candidate's tree or run in the sandbox, and all that they return is bounded."""

import itertools
import re
import textwrap
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from heal.agent.reading import Line, Reader, ToolError, whole_word
from heal.agent.tool_requests import Tool, ToolRequest
from heal.evidence.definitions import Definition, definitions
from heal.evidence.static import Checker
from heal.workspace.bench import Bench
from heal.workspace.tree import Tree, is_dotenv
from heal_lsp.pyright import Location, LspError, Pyright
from heal_observe.recorder import Recorder
from heal_observe.trajectory.cutting import head_and_tail
from heal_prompts import render
from heal_sandbox.runner import Job

RESULT_CHARACTERS = 6000
LINE_CHARACTERS = 400
MOST_LINES_FOUND = 200
MOST_DEFINITIONS = 3
SNIPPET_SECONDS = 30
_SPAN = re.compile(r"(.*?)(?::(\d{1,9})(?:-(\d{1,9}))?)?", re.DOTALL)


@dataclass(frozen=True)
class Answer:
    request: ToolRequest
    handle: str
    """By which `read` shows the whole result, or any of its lines."""
    text: str


@dataclass
class Toolbox:
    bench: Bench
    checker: Checker
    mask: Callable[[str], str]
    recorder: Recorder
    _stored: dict[str, str] = field(default_factory=dict[str, str])

    def use(self, request: ToolRequest, tree: Tree) -> Answer:
        tools: dict[str, Callable[[Reader, str], str]] = {
            Tool.READ: self._read,
            Tool.SEARCH: self._search,
            Tool.DEFINITION: self._definition,
            Tool.REFERENCES: self._references,
            Tool.TEST: self._test,
            Tool.PYTHON: self._python,
        }
        handle = f"#{len(self._stored) + 1}"
        with self.recorder.tool(request.tool if request.tool in tools else "unknown", {"input": request.input}) as call:
            try:
                if request.tool not in tools or not request.input.strip():
                    raise ToolError("unknown", reason=", ".join(Tool))
                text = tools[request.tool](Reader(tree, self.mask), textwrap.dedent(request.input).strip())
            except ToolError as error:
                text = str(error)
            self._stored[handle] = self.mask(text.encode(errors="replace").decode())
            call.result = text = _head_and_tail(self._stored[handle], handle)
        return Answer(request, handle, text)

    def _read(self, reader: Reader, wanted: str) -> str:
        name, first, last = _span(wanted)
        folder = name.removeprefix("./").strip("/").removesuffix(".")
        if name in self._stored:
            lines = self._stored[name].split("\n")
        elif not (lines := [path for path in reader.paths() if not folder or path.startswith(f"{folder}/")]):
            lines = reader.text(name).split("\n")
        if first and not last:
            first, last = max(first - 20, 1), first + 40
        return "\n".join(lines[max(first - 1, 0) : last or None]) or render("tool_nothing", lines=len(lines))

    def _search(self, reader: Reader, pattern: str) -> str:
        return _listing(reader.search(pattern))

    def _definition(self, reader: Reader, wanted: str) -> str:
        tree = reader.tree
        places = self._locate(reader, wanted, Pyright.definition)[:MOST_DEFINITIONS]
        found = [(piece, piece.source(tree)) for piece in (_piece_at(tree, place) for place in places)]
        return render("tool_definitions", found=found) or render("tool_nothing", lines=None)

    def _references(self, reader: Reader, wanted: str) -> str:
        places = self._locate(reader, wanted, Pyright.references)
        lines = ((place, reader.tree.lines(place.path)[place.line - 1 : place.line]) for place in places)
        return _listing(Line(place.path, place.line, "".join(line)) for place, line in lines)

    def _locate(
        self, reader: Reader, wanted: str, ask: Callable[[Pyright, str, int, int], list[Location]]
    ) -> list[Location]:
        """`wanted` is a name, or `path:line name` for the one that a given line means."""
        tree, (where, _, name) = reader.tree, wanted.removesuffix("()").rpartition(" ")
        word = re.compile(whole_word(name.rpartition(".")[2]))
        self.checker.new_errors(tree.original).result()  # It waits until the checker has done with pyright.
        try:
            self.checker.pyright.overlay({path: tree.file(path) and tree.text(path) for path in tree.changes})
            places = {
                place
                for path, line in _starting_points(reader, where, name, word)
                for number, column in _first_use(tree, path, line, word)
                for place in ask(self.checker.pyright, path, number, column)
            }
        except LspError as error:
            raise ToolError("pyright", reason=str(error)) from None
        return sorted(place for place in places if tree.file(place.path))

    def _test(self, reader: Reader, test: str) -> str:
        run = self.bench.run("the test that the model asked for", reader.tree, Job([test]))
        return render("tool_test", results=list(run.results.values())[:MOST_LINES_FOUND])

    def _python(self, reader: Reader, source: str) -> str:
        # A snippet could print a secret in a spelling that no mask knows.
        tree = reader.tree.with_files(dict.fromkeys(filter(is_dotenv, reader.tree.snapshot.files)))
        job = Job(script=source.replace("\0", ""), seconds=min(SNIPPET_SECONDS, self.bench.timeout))
        run = self.bench.run("the model's snippet", tree, job)
        self.bench.prepare_fresh()
        return render("tool_python", run=run)


def _span(wanted: str) -> tuple[str, int, int]:
    """From `name`, `name:10` or `name:10-20`. A number that is not given is 0."""
    found = _SPAN.fullmatch(wanted.strip())
    assert found
    return found[1], int(found[2] or 0), int(found[3] or 0)


def _starting_points(reader: Reader, where: str, name: str, word: re.Pattern[str]) -> list[tuple[str, int]]:
    if where.strip():
        path, line, _ = _span(where)
        return [(reader.resolve(path), line or 1)]
    tree = reader.tree
    paths = [path for path in reader.paths() if path.endswith(".py") and word.search(tree.text(path))]
    pieces = (piece for path in paths for piece in definitions(tree, path) if f".{piece.name}".endswith(f".{name}"))
    starts: dict[tuple[str, str], int] = {}
    for piece in pieces:
        starts.setdefault((piece.path, piece.name), piece.first)
    points = [(path, line) for (path, _), line in starts.items()] or [(path, 1) for path in paths]
    return points[:MOST_DEFINITIONS]


def _first_use(tree: Tree, path: str, line: int, word: re.Pattern[str]) -> list[tuple[int, int]]:
    """The line and column of the first use from `line` on, if there is one."""
    lines = enumerate(tree.lines(path)[line - 1 :], line)
    uses = ((number, found.start()) for number, text in lines if (found := word.search(text.partition("#")[0])))
    return list(itertools.islice(uses, 1))


def _piece_at(tree: Tree, place: Location) -> Definition:
    """The function or statement there. A class comes with its body."""
    pieces = definitions(tree, place.path)
    piece = next((piece for piece in pieces if piece.first <= place.line <= piece.last), None)
    if piece is None:
        return Definition(place.path, place.line, place.line, "")
    members = (p.last for p in pieces if p.name == piece.name or p.name.startswith(f"{piece.name}."))
    is_class = tree.lines(place.path)[place.line - 1].lstrip().startswith("class ") and not piece.is_function
    return Definition(piece.path, piece.first, max(members), piece.name) if is_class else piece


def _listing(found: Iterable[Line]) -> str:
    lines = list(itertools.islice(found, MOST_LINES_FOUND + 1))
    listing = render("tool_lines", lines=lines[:MOST_LINES_FOUND], more=len(lines) > MOST_LINES_FOUND)
    return listing or render("tool_nothing", lines=None)


def _head_and_tail(text: str, handle: str) -> str:
    if len(text) <= RESULT_CHARACTERS:
        return text
    head, gap, tail = head_and_tail(text, RESULT_CHARACTERS * 2 // 3, RESULT_CHARACTERS // 4, LINE_CHARACTERS)
    between = [render("tool_gap", handle=handle, first=gap[0], last=gap[-1])] if gap else []
    return "\n".join([*head, *between, *tail])
