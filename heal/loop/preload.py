"""Uses the wait for the baseline to import what comes after it. The sandbox's start needs none of that."""

import importlib
import threading

FOR_A_VERDICT = ("heal.verdict.judge", "heal_lsp.connection")
FOR_A_MODEL = ("heal.loop.mending", "heal.agent.models.calls")
SANDBOX_SECONDS = 0.2
"""By then heal waits for the sandbox to start."""
SHORT_SUITE_SECONDS = 2
"""Beside a short suite and its reruns, litellm needs the other core."""


def preload(modules: tuple[str, ...], after: float) -> None:
    timer = threading.Timer(after, lambda: list(map(importlib.import_module, modules)))
    timer.daemon = True
    timer.start()
