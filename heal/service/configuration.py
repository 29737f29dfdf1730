"""service.toml, which the gateway and every worker read. It names the variables that hold secrets, and holds none."""

import itertools
import os
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Self, cast

from pydantic import Field, ValidationError, model_validator
from pydantic_core import ErrorDetails

from heal.errors import HealError
from heal.service.allowances import Limits, Table
from heal.service.tenants import Tenant
from heal.service.values import Address, Login, Variable, Word, like
from heal.service.worker_settings import WorkerSettings
from heal_observe.configuration import user_file
from heal_observe.masking import secret_values

HOST_AND_PORT = r"[^\s/@]+:\d{1,5}"


class GatewaySettings(Table):
    host: Word = "127.0.0.1"
    port: int = Field(default=8787, ge=0, le=65535)
    """0 takes any free one."""
    request_bytes: int = Field(default=1_000_000, ge=1)
    message_characters: int = Field(default=20_000, ge=1, le=100_000)
    messages_per_minute: int = Field(default=600, ge=1)
    """For each tenant."""


class TemporalSettings(Table):
    address: Annotated[str, like(HOST_AND_PORT, "host:port")] | None = None
    """None has `heal serve` start a server of its own."""
    namespace: Word = "default"
    tls: bool = False
    api_key_env: Variable | None = None


class SnapshotSettings(Table):
    location: str | None = None
    """A folder, or s3://bucket/prefix. None is a folder in heal's home."""
    endpoint: Address | None = None
    region: Word | None = None
    access_key_env: Variable | None = None
    secret_key_env: Variable | None = None
    keep_days: float = Field(default=30, gt=0, le=36_500)


class GitHubSettings(Table):
    url: Address = "https://github.com"
    """Repositories are cloned from here."""
    api: Address = "https://api.github.com"
    mention: Login = "heal"
    webhook_secret_env: Variable | None = None
    """Without it GitHub holds the repositories, but is no channel."""
    app_id: int | None = Field(default=None, gt=0)
    private_key_env: Variable | None = None

    @model_validator(mode="after")
    def _is_one_server(self) -> Self:
        if (self.url == "https://github.com") != (self.api == "https://api.github.com"):
            raise ValueError("needs both url and api, or one server's token would go to another")
        return self


class SlackSettings(Table):
    signing_secret_env: Variable
    bot_token_env: Variable
    api: Address = "https://slack.com/api"


class FeishuSettings(Table):
    app_id: Word
    app_secret_env: Variable
    encrypt_key_env: Variable
    """Without one Feishu signs nothing."""
    verification_token_env: Variable
    api: Address = "https://open.feishu.cn"


class DingTalkSettings(Table):
    client_id: Word
    client_secret_env: Variable
    api: Address = "https://api.dingtalk.com"


_TenantName = Annotated[str, like("[a-z0-9][a-z0-9_-]{0,39}", "at most 40 small letters, digits, - or _")]


class Configuration(Table):
    gateway: GatewaySettings = GatewaySettings()
    temporal: TemporalSettings = TemporalSettings()
    snapshots: SnapshotSettings = SnapshotSettings()
    limits: Limits = Limits()
    worker: WorkerSettings = WorkerSettings()
    github: GitHubSettings = GitHubSettings()
    slack: SlackSettings | None = None
    feishu: FeishuSettings | None = None
    dingtalk: DingTalkSettings | None = None
    tenants: dict[_TenantName, Tenant] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _keeps_tenants_apart(self) -> Self:
        """A GitHub login may be in several, since there the repository says whose work it is."""
        owners: dict[tuple[str, str], str] = {}
        for name, tenant in self.tenants.items():
            claims = {
                "repositories": [repository.lower() for repository in tenant.repositories],
                "api-tokens-env": [variable.root for variable in tenant.api_tokens_env.values()],
                **{f"people.{channel}": people for channel, people in tenant.people if channel != "github"},
            }
            for key, values in claims.items():
                for value in values:
                    if (owner := owners.setdefault((key, value), name)) != name:
                        raise ValueError(f"tenants.{name}.{key} has {value}, which belongs to tenants.{owner}")
            if tenant.github.installation and not (self.github.app_id and self.github.private_key_env):
                raise ValueError(f"tenants.{name}.github.installation needs github.app-id and github.private-key-env")
        return self

    def secrets(self) -> list[str]:
        """Those in this process's variables: by their names, or since the file uses them as such."""
        named = (secret_values({"SECRET": os.environ.get(name)}) for name in _variables(self))
        return [*secret_values(os.environ), *itertools.chain.from_iterable(named)]


def _variables(value: object, key: str = "") -> Iterator[str]:
    if isinstance(value, Variable):
        yield value.root
    elif isinstance(value, Table | dict):
        for name, inner in dict(cast("dict[str, object]", value)).items():
            # A provider's variables may also be harmless, as a region is.
            if key != "model_env" or secret_values({name: "any value at all"}):
                yield from _variables(inner, name)


def default_file() -> Path:
    return user_file().with_name("service.toml")


def load_configuration(path: Path | None = None) -> Configuration:
    """Only the default file may be missing. Nobody can then start a run."""
    if path is None and not default_file().exists():
        return Configuration()
    path = path or default_file()
    try:
        return Configuration.model_validate(tomllib.loads(path.read_text("utf-8-sig")))
    except OSError as error:
        raise HealError(f"{path} cannot be read: {error.strerror}") from None
    except ValidationError as error:
        raise HealError(f"{path}: {'; '.join(map(complaint, error.errors()))}") from None
    except (ValueError, RecursionError) as error:
        raise HealError(f"{path} is not valid TOML in UTF-8: {error}") from None


def complaint(error: ErrorDetails) -> str:
    """Names the key and never the value, which may be a secret put in the wrong place."""
    key = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in error["loc"] if part != "[key]")
    known = {"extra_forbidden": "is not a known key", "missing": "is missing"}
    known |= dict.fromkeys(("tuple_type", "frozen_set_type"), "must be a list")
    known |= dict.fromkeys(("model_type", "dict_type"), "must be a table")
    said = known.get(error["type"]) or error["msg"].removeprefix("Value error, ").removeprefix("Input ")
    return f"{key.removeprefix('.')} {said}".strip()
