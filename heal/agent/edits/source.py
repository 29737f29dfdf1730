"""A file being edited. Each line keeps its own bytes, so only the lines that an edit adds are ever encoded."""

import re
import tokenize
from codecs import BOM_UTF8
from collections import deque
from contextlib import suppress
from io import BytesIO

from heal.agent.edits.change import Change, Step
from heal.agent.edits.error import EditError

_UNDECODABLE = re.compile("[\udc80-\udcff\ufffd]+")


def as_shown(line: str) -> str:
    """The line as a model can quote it: without BOM or line ending, and with one mark for undecodable bytes."""
    return line.removesuffix("\r") if line.isascii() else _UNDECODABLE.sub("\ufffd", line).strip("\ufeff\r")


def encoding_of(path: str, data: bytes) -> str:
    if path.endswith((".py", ".pyi", ".pyw")):
        with suppress(SyntaxError):
            return tokenize.detect_encoding(BytesIO(data).readline)[0].removesuffix("-sig")
    return "utf-8"


class Source:
    def __init__(self, path: str, data: bytes, encoding: str | None = None) -> None:
        if b"\0" in data:
            raise EditError("binary", path)
        self.path = path
        self._encoding = encoding or encoding_of(path, data)
        self._bom = BOM_UTF8 if data.startswith(BOM_UTF8) else b""
        data = data.removeprefix(self._bom)
        # A lone CR ends lines only in a file that has no other ending.
        separator = b"\r" if b"\r" in data and b"\n" not in data else b"\n"
        self._newline = b"\r\n" if 2 * data.count(b"\r\n") > data.count(b"\n") else separator
        *ended, last = data.split(separator)
        self._raw = [(line[:-1], b"\r\n") if line.endswith(b"\r") else (line, separator) for line in ended]
        if last:
            self._raw.append((last, self._newline))
        self.final_newline = not last
        self.lines = [as_shown(self._decode(body)) for body, _ in self._raw]

    @property
    def text(self) -> str:
        return "".join(f"{line}\n" for line in self.lines)

    def __bytes__(self) -> bytes:
        data = b"".join(body + ending for body, ending in self._raw)
        if self._raw and not self.final_newline:
            data = data.removesuffix(self._raw[-1][1])
        return self._bom + data.removeprefix(self._bom)

    def apply(self, change: Change, start: int) -> None:
        """Make a change whose old lines were found at `start`."""
        end = start
        result: list[tuple[bytes, bytes]] = []
        endings: deque[bytes] = deque()  # A line that takes another's place takes its ending,
        undecodable: deque[str] = deque()  # and the bytes that the model could only quote as marks.

        def unmarked(mark: re.Match[str]) -> str:
            return undecodable.popleft() if undecodable else mark[0]

        for step, line in change.steps:
            if step is Step.ADD:
                ending = endings.popleft() if endings else self._newline
                line = _UNDECODABLE.sub(unmarked, line)
                result.append((self._encode(line.removesuffix("\r")), b"\r\n" if line.endswith("\r") else ending))
                continue
            body, ending = self._raw[end]
            end += 1
            if step is Step.KEEP:
                result.append((body, ending))
                endings.clear()
            else:
                endings.append(ending)
                undecodable.extend(_UNDECODABLE.findall(self._decode(body)))
        self._raw[start:end] = result
        self.lines[start:end] = [as_shown(self._decode(body)) for body, _ in result]

    def _decode(self, body: bytes) -> str:
        return body.decode(self._encoding, "surrogateescape")

    def _encode(self, line: str) -> bytes:
        try:
            return line.encode(self._encoding, "surrogateescape")
        except UnicodeEncodeError as error:
            character = ascii(line[error.start])
            raise EditError("encoding", self.path, encoding=self._encoding, character=character) from None
