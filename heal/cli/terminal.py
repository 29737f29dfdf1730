"""Progress on stderr, as a view of the event stream: live on a terminal, plain lines elsewhere."""

import contextlib
import sys
from collections.abc import Generator, Mapping
from pathlib import Path
from typing import Any

from heal.loop.result import Result
from heal.report.summary import figures
from heal_observe.controls import printable

_COLOURS = ("green", "yellow", "red")
MOST_FINDINGS = 10


class PlainTerminal:
    def on_event(self, event: Mapping[str, Any]) -> None:
        match event:
            case {"heal.event": "notice"}:
                self.line(event["heal.message"])
            case {"event.name": "tool.call"}:
                self.busy(event.get("heal.purpose", event["gen_ai.tool.name"]))
            case {"event.name": "tool.result", "heal.purpose": "baseline", "gen_ai.tool.call.result": counts}:
                self.line(f"Baseline: {', '.join(f'{n} {outcome}' for outcome, n in counts.items()) or 'no tests'}")
            case {"event.name": "llm.request"}:
                self.busy(f"asking {event['gen_ai.request.model']}")
            case {"heal.event": "iteration"}:
                self.line(f"{event['heal.title']} ({event['heal.strategy']}): {event['heal.outcome']}")
                for finding in event["heal.findings"][:2]:
                    self.line(f"  {finding}", "dim")
            case _:
                pass

    def close_with(self, result: Result, report: Path, show_diff: bool) -> None:
        if result.proved_a_patch and show_diff and result.command == "run":
            self.diff(result.diff)
        if result.status == "rejected":
            for finding in result.findings[:MOST_FINDINGS]:
                place = f"{finding.place}: " if finding.test and finding.place else ""
                self.line(f"  rule {finding.rule}: {place}{finding.summary}")
        if result.status.exit_code and result.sandbox:
            self.line(f"Report: {report}")
        elif result.files and not result.applied and result.command == "run":
            self.line(f"To apply it: heal apply {result.run_id}")
        closing = f"{result.status}: {result.reason}" + (f" ({figures(result)})" if result.status != "error" else "")
        self.line(closing, f"bold {_COLOURS[result.status.exit_code]}")

    def busy(self, activity: str) -> None:
        pass

    def line(self, text: str, style: str = "") -> None:
        with contextlib.suppress(BrokenPipeError):
            print(printable(text), file=sys.stderr, flush=True)

    def diff(self, text: str) -> None:
        print(printable(text), end="", flush=True)


class LiveTerminal(PlainTerminal):
    def __init__(self) -> None:
        from rich.console import Console

        self._console = Console(stderr=True, markup=False, highlight=False, emoji=False)
        self.status = self._console.status("starting")
        # rich would otherwise send stdout, and so the JSON, through stderr.
        self.status._live._redirect_stdout = False  # pyright: ignore[reportPrivateUsage]

    def busy(self, activity: str) -> None:
        from rich.text import Text

        self.status.update(Text(printable(activity)))

    def line(self, text: str, style: str = "") -> None:
        self._console.print(printable(text), style=style, soft_wrap=True)

    def diff(self, text: str) -> None:
        from rich.console import Console
        from rich.syntax import Syntax

        self.status.stop()
        if sys.stdout.isatty():
            Console().print(Syntax(printable(text).rstrip(), "diff", theme="ansi_dark", word_wrap=True))
        else:
            super().diff(text)


@contextlib.contextmanager
def open_terminal() -> Generator[PlainTerminal]:
    if not sys.stderr.isatty():
        yield PlainTerminal()
        return
    terminal = LiveTerminal()
    with terminal.status:
        yield terminal
