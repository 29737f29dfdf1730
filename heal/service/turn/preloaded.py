"""What the fork server imports once, so that no thread's process has to."""

import importlib
import os

from heal.agent.models.library import litellm

_MODULES = (
    "heal.service.turn.process",
    "heal.service.turn.session",
    "heal.cli.main",
    "heal.loop.mending",
    "heal.agent.models.calls",
    "heal.agent.models.routing",
    "heal.ci.github",
    "heal.workspace.dependencies",
    "heal.workspace.installation",
    "heal_lsp.connection",
    "heal_sandbox.images",
    "githubkit.rest",
    "openai.resources.chat",
)

os.nice(5)  # Acknowledgements and heartbeats come before these imports, and before each turn.
for module in _MODULES:
    importlib.import_module(module)
litellm()  # Last, since it also hides all that is loaded from the garbage collector, which keeps the pages shared.
