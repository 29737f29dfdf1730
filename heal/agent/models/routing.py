"""From a model's name and address to how litellm reaches it, and what it can do."""

import os
from typing import Any

from heal.agent.models.chat import ModelRefused, Profile
from heal.agent.models.library import litellm
from heal.agent.models.route import Prefill, Route
from heal.agent.models.served import DEFAULT_WINDOW, Served, Server, ask_server


def find_route(name: str, api_base: str | None) -> Route:
    provider, model = _provider_and_model(name, api_base)
    arguments: dict[str, Any] = {"model": f"{provider}/{model}"}
    ollama = provider == "ollama_chat"
    if ollama:
        api_base = api_base or os.environ.get("OLLAMA_API_BASE") or "http://localhost:11434"
    needed: list[str] = litellm().validate_environment(arguments["model"])["missing_keys"]
    missing_keys = tuple(key for key in needed if key.endswith("_API_KEY"))
    if api_base:
        if not api_base.lower().startswith(("http://", "https://")):
            raise ModelRefused("--api-base must start with http:// or https://, as in http://localhost:8080/v1.")
        arguments["api_base"] = api_base
        if missing_keys:
            arguments["api_key"] = "none"  # The clients insist on a key, even for a server that wants none.
            missing_keys = ()

    table: dict[str, dict[str, Any]] = {} if ollama else litellm().model_cost
    priced_as = next((key for key in (arguments["model"], model) if key in table), None)
    facts = table[priced_as] if priced_as else {}
    served = Served()
    if api_base and not facts:
        served = ask_server(api_base, model, os.environ.get(f"{provider.upper()}_API_KEY"), native_ollama=ollama)
    if ollama:
        arguments["num_ctx"] = served.window

    if served.server is not Server.OTHER:
        prefill = Prefill.CONTINUED
    elif facts.get("supports_assistant_prefill"):
        prefill = Prefill.CONTINUED_IF_FLAGGED
    else:
        prefill = Prefill.UNKNOWN if api_base and not facts else Prefill.UNSUPPORTED
    continuing = {"extra_body": {"continue_final_message": True, "add_generation_prompt": False}}
    window = (facts.get("max_input_tokens") or DEFAULT_WINDOW) if facts else served.window
    profile = Profile(
        name=name,
        provider=provider,
        window=window,
        max_output=facts.get("max_output_tokens") or window // 2,
        native_tools=bool(facts.get("supports_function_calling", served.native_tools)),
        input_price=facts.get("input_cost_per_token"),
        output_price=facts.get("output_cost_per_token"),
        takes_prefill=prefill is not Prefill.UNSUPPORTED,
    )
    return Route(
        profile=profile,
        arguments=arguments,
        prefill=prefill,
        prefill_arguments=continuing if served.server is Server.VLLM else {},
        marks_cache="claude" in model.lower(),  # The others cache a repeated prefix unasked.
        priced_as=priced_as,
        missing_keys=missing_keys,
    )


def _provider_and_model(name: str, api_base: str | None) -> tuple[str, str]:
    prefix, _, model = name.partition("/")
    if model and prefix in litellm().provider_list:
        # litellm's `ollama` route flattens the conversation into one prompt.
        return "ollama_chat" if prefix == "ollama" else prefix, model
    if api_base:
        return "openai", name
    try:
        model, provider, *_ = litellm().get_llm_provider(name)
    except litellm().BadRequestError:
        raise ModelRefused(
            f"No provider is known for the model {name!r}. Write --model PROVIDER/NAME, or give an --api-base."
        ) from None
    return provider, model
