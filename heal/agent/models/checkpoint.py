"""The files of an embedded model, from a folder, the hub's cache or the hub, and the prompt format they prescribe."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from jinja2 import Template, TemplateError
from jinja2.sandbox import ImmutableSandboxedEnvironment
from pydantic import BaseModel, ValidationError

from heal.agent.models.chat import Message, ModelRefused

_WANTED = ["*.json", "*.jinja", "model*.safetensors"]
_SUBFOLDERS = ["*/*"]  # other formats of the same weights, and training logs


class _Architecture(BaseModel):
    max_position_embeddings: int


class _AddedToken(BaseModel):
    content: str


class _Tokenizer(BaseModel):
    chat_template: str = ""
    bos_token: str | _AddedToken | None = None
    eos_token: str | _AddedToken | None = None


@dataclass(frozen=True)
class Checkpoint:
    folder: Path
    window: int
    template: Template
    special_tokens: Mapping[str, str]

    def prompt(self, messages: Sequence[Message]) -> str:
        """The conversation as the model was trained to read it, up to where its reply starts."""
        turns = [{"role": message.role, "content": message.text} for message in messages]
        try:
            return self.template.render(self.special_tokens, messages=turns, add_generation_prompt=True)
        except TemplateError as error:
            raise ModelRefused(f"The chat template in {self.folder} cannot be used: {error}") from error


def obtain(source: str, announce: Callable[[str], None]) -> Checkpoint:
    folder = Path(source).expanduser()
    return _read(folder.resolve() if folder.is_dir() else _from_hub(source, announce))


def _from_hub(name: str, announce: Callable[[str], None]) -> Path:
    from huggingface_hub import snapshot_download  # pyright: ignore[reportUnknownVariableType]
    from huggingface_hub.utils.tqdm import disable_progress_bars
    from rich.filesize import decimal

    # A model that is already here needs no network, and does not change under the user.
    with suppress(OSError, ValueError):
        cached = snapshot_download(name, allow_patterns=_WANTED, ignore_patterns=_SUBFOLDERS, local_files_only=True)
        if any(Path(cached).glob("*.safetensors")):
            return Path(cached)
    try:
        with disable_progress_bars():
            files = snapshot_download(name, allow_patterns=_WANTED, ignore_patterns=_SUBFOLDERS, dry_run=True)
            size = decimal(sum(file.file_size or 0 for file in files if file.will_download))
            announce(f"Downloading {name} ({size}) from the Hugging Face hub into its cache, once.")
            return Path(snapshot_download(name, allow_patterns=_WANTED, ignore_patterns=_SUBFOLDERS))
    except Exception as error:  # The hub's errors have no common base, and include those of its HTTP client.
        cause = str(error).partition("\n")[0]
        raise ModelRefused(
            f"{name} is not a folder, and the Hugging Face hub did not supply it ({cause}). "
            "Check the name and the network, or name another model with --model."
        ) from error


def _read(folder: Path) -> Checkpoint:
    try:
        architecture = _Architecture.model_validate_json((folder / "config.json").read_text(encoding="utf-8-sig"))
        tokenizer = _Tokenizer.model_validate_json((folder / "tokenizer_config.json").read_text(encoding="utf-8-sig"))
        separate = folder / "chat_template.jinja"
        text = separate.read_text(encoding="utf-8-sig") if separate.exists() else tokenizer.chat_template
        # The template is a stranger's code.
        template = ImmutableSandboxedEnvironment(trim_blocks=True, lstrip_blocks=True).from_string(text)
    except (OSError, UnicodeError, ValidationError, TemplateError) as error:
        cause = " ".join(str(error).splitlines()[:3])
        raise ModelRefused(f"{folder} does not hold a model in the Hugging Face format: {cause}") from error
    if not text:
        raise ModelRefused(f"The model in {folder} has no chat template. Choose an instruction-tuned one.")
    tokens = {"bos_token": tokenizer.bos_token, "eos_token": tokenizer.eos_token}
    special = {name: token if isinstance(token, str) else token.content for name, token in tokens.items() if token}
    return Checkpoint(folder, architecture.max_position_embeddings, template, special)
