"""Writes what a run hands over into its folder."""

import json

from heal.loop.result import Result
from heal.loop.runs import RunFolder, write_private
from heal.report.markdown import render_report
from heal.report.provenance import record_for
from heal.report.timeline import author_of_patch, events_of


def write_reports(result: Result, folder: RunFolder) -> None:
    """The Markdown report, and the Agent Trace record of a verified patch that heal made."""
    write_private(folder.report, render_report(result, folder.events).encode())
    if result.proved_a_patch and result.command != "verify":
        model = result.model if result.calls else None
        if result.settings.get("strong_model"):
            model = author_of_patch(events_of(result, folder.events)) or model
        record = record_for(result, folder.patch.read_bytes(), model)
        write_private(folder.provenance, f"{json.dumps(record, indent=1)}\n".encode())


def write_html(result: Result, folder: RunFolder) -> None:
    """Only on demand, since it reads all the events back."""
    from heal.report.html import render_html

    write_private(folder.html, render_html(result, folder.events).encode())
