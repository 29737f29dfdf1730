"""Reads the whole lines that a file has gained, and notices when it is no longer the same file."""

import io
import os
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import BinaryIO

import orjson

LONGEST_LINE = 64 << 20
_CHUNK = 1 << 17
_WITNESS = 1024


def stamp(path: str | os.PathLike[str]) -> str:
    status = os.stat(path)  # noqa: PTH116  # Called for each of many thousand files.
    return f"{status.st_ino}:{status.st_size}:{status.st_mtime_ns}"


@dataclass
class Tail:
    offset: int = 0
    witness: int = 0
    """A checksum of the file's first bytes and of those before the offset."""

    def continues(self, file: BinaryIO) -> bool:
        """False once the file was truncated, replaced or rewritten."""
        return self.witness == self._witness(file)

    def chunks(self, file: BinaryIO) -> Iterator[list[bytes]]:
        """Lines, some at a time. An overlong line comes as `?`, which is not JSON."""
        file.seek(self.offset)
        while chunk := file.read(_CHUNK):
            lines = io.BytesIO(chunk).readlines()  # Several times as fast as `split`.
            last = b"" if chunk.endswith(b"\n") else lines.pop() + file.readline(LONGEST_LINE)
            if len(last) >= LONGEST_LINE:
                while last and not last.endswith(b"\n"):
                    last = file.readline(_CHUNK)
                last = b"?\n"
            whole = not last or last.endswith(b"\n") or _is_object(last)
            self.offset = file.tell() - (0 if whole else len(last))
            yield [*lines, last] if whole and last else lines
            if not whole:
                return

    def settle(self, file: BinaryIO) -> None:
        """Makes the tail fit to be stored."""
        self.witness = self._witness(file)

    def _witness(self, file: BinaryIO) -> int:
        length = min(self.offset, _WITNESS)
        return length and zlib.crc32(
            b"".join([os.pread(file.fileno(), length, at) for at in (0, self.offset - length)])
        )


def _is_object(line: bytes) -> bool:
    """A last line needs no line feed if it is whole."""
    try:
        return isinstance(orjson.loads(line), dict)
    except ValueError:
        return False
