"""Which model to use when the user names none, and which class runs a named one."""

from collections.abc import Callable, Mapping

from heal.agent.models.chat import Model, ModelRefused
from heal.agent.models.hosted import HostedModel

LOCAL = "local"
DEFAULTS = {
    "ANTHROPIC_API_KEY": "anthropic/claude-sonnet-5-5",
    "OPENAI_API_KEY": "openai/gpt-6.2-sol",
    "GEMINI_API_KEY": "gemini/gemini-pro-latest",
    "DEEPSEEK_API_KEY": "deepseek/deepseek-v4-pro",
    "XAI_API_KEY": "xai/grok-4.7",
    "MISTRAL_API_KEY": "mistral/mistral-large-4",
    "MOONSHOT_API_KEY": "moonshot/kimi-k2.7-code",
    "OPENROUTER_API_KEY": "openrouter/openai/gpt-6.2-sol",
    "GROQ_API_KEY": "groq/openai/gpt-oss-120b",
}
"""For each provider, a mid-priced coding model from litellm's price table. The first key that is set decides."""


def default_model(environ: Mapping[str, str]) -> tuple[str, str]:
    """The model, and why it was chosen."""
    for variable, model in DEFAULTS.items():
        if environ.get(variable, "").strip():
            return model, f"{variable} is set"
    return LOCAL, "no provider's key is set"


def open_model(name: str, api_base: str | None = None, on_retry: Callable[[str], None] | None = None) -> Model:
    """Nothing loads before `warm_up` or a first use. `on_retry` also hears of the embedded model's download."""
    kind, _, source = name.partition("/")
    if kind != LOCAL:
        return HostedModel(name, api_base, on_retry)
    if api_base:
        raise ModelRefused("The embedded model has no --api-base. Name the server's model with --model.")
    from heal.agent.models.local import LocalModel

    return LocalModel(source or None, on_retry or (lambda _: None))
