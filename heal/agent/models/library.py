"""Loads litellm: once, silent, offline, and as fast as it can be. Its import is the largest fixed cost of a repair."""

import functools
import gc
import importlib
import logging
import os
import threading
import warnings
from typing import Any

_ENVIRONMENT = {
    "LITELLM_MODE": "PRODUCTION",  # Otherwise it loads the project's .env into this process.
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
}
_SETTINGS = {
    "suppress_debug_info": True,  # Its hints go to stdout.
    "telemetry": False,
    "drop_params": True,
    "disable_streaming_logging": True,
    "disable_hf_tokenizer_download": True,
    "disable_token_counter": True,  # Loading a tokenizer is most of a first call, and servers report the real counts.
}
_loading = threading.Lock()


def litellm() -> Any:
    """The configured module. If another thread is loading it, this waits."""
    with _loading:
        return _load()


def defer_validators() -> None:
    """litellm's import would build a thousand, and a call uses a few. This holds for the whole process."""
    from pydantic import BaseModel, TypeAdapter

    BaseModel.model_config["defer_build"] = True
    TypeAdapter._defer_build = True  # pyright: ignore[reportPrivateUsage, reportAttributeAccessIssue]


@functools.cache
def _load() -> Any:
    os.environ.update(_ENVIRONMENT)
    for name in ("LiteLLM", "LiteLLM Router", "LiteLLM Proxy"):
        logging.getLogger(name).disabled = True
    warnings.filterwarnings("ignore", module="litellm")
    warnings.filterwarnings("ignore", message="Items? .* on TypedDict class|Pydantic serializer warnings")
    # What the import makes lives for ever: looking for garbage in it is wasted, now and later.
    collecting = gc.isenabled()
    gc.disable()
    try:
        module = importlib.import_module("litellm")
    finally:
        gc.freeze()
        if collecting:
            gc.enable()
    for name, value in _SETTINGS.items():
        setattr(module, name, value)
    return module
