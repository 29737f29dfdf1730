"""Asks a model server what it is and how much its model can read."""

import re
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, TypeVar

import httpx
from pydantic import BaseModel, ValidationError

DEFAULT_WINDOW = 32_768
_OLLAMA_DEFAULT_WINDOW = 4_096
_SECONDS = 2.0
_Answer = TypeVar("_Answer", bound=BaseModel)


class Server(Enum):
    LLAMA_CPP = auto()
    VLLM = auto()
    OLLAMA = auto()
    OTHER = auto()


@dataclass(frozen=True)
class Served:
    server: Server = Server.OTHER
    window: int = DEFAULT_WINDOW
    native_tools: bool = False


class _Card(BaseModel):
    """One model in a server's list."""

    id: str = ""
    name: str = ""
    owned_by: str | None = None
    max_model_len: int | None = None
    context_length: int | None = None


class _Cards(BaseModel):
    data: list[_Card] = []
    models: list[_Card] = []


class _Slot(BaseModel):
    n_ctx: int = 0


class _Properties(BaseModel):
    default_generation_settings: _Slot = _Slot()


class _Shown(BaseModel):
    parameters: str = ""
    capabilities: list[str] = []
    model_info: dict[str, Any] | None = None


def ask_server(api_base: str, model: str, key: str | None, *, native_ollama: bool) -> Served:
    """A server that does not answer, or answers something else, gets the defaults."""
    base = api_base.rstrip("/")
    root = base.removesuffix("/v1")
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    # Loading the certificates takes longer than all the questions, and plain HTTP has no use for them.
    with httpx.Client(headers=headers, timeout=_SECONDS, verify=not base.lower().startswith("http://")) as client:
        cards = _ask(client, f"{base}/models", _Cards).data
        card = next((card for card in cards if card.id == model), cards[0] if len(cards) == 1 else _Card())
        if card.owned_by == "llamacpp":
            slot = _ask(client, f"{root}/props", _Properties).default_generation_settings
            return Served(Server.LLAMA_CPP, slot.n_ctx or DEFAULT_WINDOW)
        if window := card.max_model_len or card.context_length:
            return Served(Server.VLLM if card.owned_by == "vllm" else Server.OTHER, window)
        shown = _ask(client, f"{root}/api/show", _Shown, {"model": model})
        if shown.model_info is None:
            return Served()
        if native_ollama:
            trained = (size for name, size in shown.model_info.items() if name.endswith(".context_length"))
            window = _pinned_window(shown) or min(next(trained, DEFAULT_WINDOW), DEFAULT_WINDOW)
        else:
            # This route ignores `num_ctx` and silently cuts the prompt to the window that the model is loaded with.
            running = _ask(client, f"{root}/api/ps", _Cards).models
            loaded = (card.context_length for card in running if card.name in (model, f"{model}:latest"))
            window = _pinned_window(shown) or next(loaded, None) or _OLLAMA_DEFAULT_WINDOW
        return Served(Server.OLLAMA, window, "tools" in shown.capabilities)


def _pinned_window(shown: _Shown) -> int | None:
    setting = re.search(r"^num_ctx\s+(\d+)", shown.parameters, re.MULTILINE)
    return int(setting[1]) if setting else None


def _ask(client: httpx.Client, url: str, shape: type[_Answer], body: dict[str, str] | None = None) -> _Answer:
    try:
        response = client.request("POST" if body else "GET", url, json=body)
        return shape.model_validate_json(response.raise_for_status().content)
    except (httpx.HTTPError, httpx.InvalidURL, ValidationError):
        return shape()
