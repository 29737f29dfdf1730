"""The secrets in a project's .env files, under any of their usual names and however they were saved."""

import contextlib
import io
import re
from collections.abc import Iterator

from dotenv.parser import parse_stream

from heal.workspace.snapshot import Snapshot
from heal_observe.masking import secret_values
from heal_sandbox.borrowed import small_text

_NAME = re.compile(r"(?:^|/)(?:\.(?:flask)?env(?:rc)?(?:[._-][^/]*)?|[^/]+\.env(?:\.\w+)?)$")
_EXAMPLE = re.compile(r"(?:example|sample|template)[^/]*$")
_ASSIGNMENT = re.compile(r"(?m)^[# \t]*(?:export[ \t]+)?([\w.-]+)[ \t]*=(.*)")


def dotenv_secrets(snapshot: Snapshot) -> Iterator[str]:
    for path in snapshot.files:
        if "env" in path and _NAME.search(path) and not _EXAMPLE.search(path):
            # A linked file is read through its link. The sandbox may not see it, but a test's output could hold it.
            with contextlib.suppress(OSError):
                for name, value in _assignments(small_text(snapshot.root / path)):
                    yield from secret_values({name: value})


def _assignments(text: str) -> Iterator[tuple[str, str | None]]:
    yield from ((entry.key, entry.value) for entry in parse_stream(io.StringIO(text)) if entry.key)
    # A test that prints the file also shows what a parser passes over: lines that are commented out, or malformed.
    yield from ((name, value.strip(" \t\"'")) for name, value in _ASSIGNMENT.findall(text))
