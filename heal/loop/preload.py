"""Uses the wait for the baseline to import what a repair or a verdict would need. Not litellm: it may be green."""

import importlib
import threading

FOR_PYRIGHT = ("heal_lsp.connection",)
FOR_A_MODEL = ("heal.agent.models.calls",)


def preload(modules: tuple[str, ...]) -> None:
    threading.Thread(target=lambda: list(map(importlib.import_module, modules)), name="preload", daemon=True).start()
