"""Fills a report's template. Compiling one takes far longer than filling it, so the compiled code is cached."""

import contextlib
from collections.abc import Mapping
from typing import Any

from jinja2 import Environment, FileSystemBytecodeCache, PackageLoader, StrictUndefined
from jinja2.bccache import Bucket
from platformdirs import user_cache_path

from heal.evidence.diagnostic import count, shorten
from heal.loop.result import Result
from heal.report.advice import advice_for
from heal.report.summary import figures
from heal_observe.controls import printable


class _Cache(FileSystemBytecodeCache):
    """One that cannot be used costs time, but never the report."""

    def __init__(self, kind: str) -> None:
        self._folder = user_cache_path("heal") / "templates"
        # Both kinds of report share a template, which compiles differently for each.
        super().__init__(str(self._folder), f"%s.{kind}.cache")

    def load_bytecode(self, bucket: Bucket) -> None:
        with contextlib.suppress(OSError, EOFError):
            super().load_bytecode(bucket)

    def dump_bytecode(self, bucket: Bucket) -> None:
        with contextlib.suppress(OSError):
            self._folder.mkdir(0o700, parents=True, exist_ok=True)
            super().dump_bytecode(bucket)


def render(kind: str, result: Result, filters: Mapping[str, Any], **values: object) -> str:
    """`kind` is md or html. Each has its own `code` and `text` filters, by which quoted text stays text."""
    templates = Environment(
        loader=PackageLoader("heal.report"),
        bytecode_cache=_Cache(kind),
        autoescape=kind == "html",
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    shared: dict[str, Any] = {"shorten": shorten, "counted": count}
    templates.filters.update({**shared, **filters})
    template = templates.get_template(f"report.{kind}.j2")
    report = template.render(result=result, figures=figures(result), advice=advice_for(result), **values)
    return printable(report).strip() + "\n"
