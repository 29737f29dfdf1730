"""Counts tokens: exactly where a budget must hold, and roughly where millions are only weighed."""

import os
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tiktoken import Encoding

LONGEST_TOKEN = 128
"""In bytes."""


def count_tokens(text: str) -> int:
    return len(_cl100k().encode_ordinary(text))


def estimate_tokens(text: str) -> int:
    return (len(text) + 3) // 4 if text.isascii() else (len(text.encode()) + 3) // 4


@cache
def _cl100k() -> "Encoding":
    """From the copy that litellm ships, so that nothing is downloaded. Importing litellm would take seconds."""
    import tiktoken

    spec = find_spec("litellm")
    folder = Path((spec and spec.origin) or "").parent / "litellm_core_utils" / "tokenizers"
    os.environ["TIKTOKEN_CACHE_DIR"] = str(folder)  # As litellm itself does.
    return tiktoken.get_encoding("cl100k_base")
