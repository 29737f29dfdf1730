"""Uses the wait for the baseline to import what comes after it. The sandbox's start needs none of that."""

import importlib
import threading

FOR_A_VERDICT = ("heal.verdict.judge", "heal_lsp.connection")
FOR_A_MODEL = ("heal.loop.mending", "heal.agent.models.calls")
SHORT_SUITE_SECONDS = 3


def preload(modules: tuple[str, ...]) -> None:
    """Not at once: beside a short suite and its reruns, litellm needs the other core."""
    timer = threading.Timer(SHORT_SUITE_SECONDS, lambda: list(map(importlib.import_module, modules)))
    timer.daemon = True
    timer.start()
