"""A `[tenants.NAME]` table: who may ask for work on what, and with which credentials and limits."""

from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from heal.loop.settings import Settings
from heal.service.allowances import Table, TenantLimits
from heal.service.values import Address, Login, Repository, Variable, Word, like

_SlackMember = Annotated[
    str, AfterValidator(str.upper), like("[TE][A-Z0-9]+/[UW][A-Z0-9]+", "a workspace's and a member's id: T012/U345")
]
_BuildVariable = Annotated[str, like(r"PIP_[A-Z_]+|(?i:(https?|no)_proxy)", "a variable of pip's, or a proxy's")]


class People(Table):
    """Each field is named for its channel."""

    github: frozenset[Login] = frozenset()
    slack: frozenset[_SlackMember] = frozenset()
    feishu: frozenset[Annotated[str, like(r"ou_\w+", "an open id, which starts with ou_")]] = frozenset()
    dingtalk: frozenset[Annotated[str, like(r"[^\s/]+/\S+", "an organisation's and a user's id: ding01/23")]] = (
        frozenset()
    )


class GitHubAccess(Table):
    token_env: Variable | None = None
    installation: int | None = Field(default=None, gt=0)
    """Of the App that `[github]` names."""
    failed_workflows: tuple[str, ...] = ()
    """The names of the workflows whose failure starts a run. `*` is all of them."""

    @model_validator(mode="after")
    def _has_one_credential(self) -> Self:
        if self.token_env and self.installation:
            raise ValueError("takes token-env or installation, not both")
        return self


class RunSettings(Table):
    """Each is the field of `Settings` with the same name."""

    model: Word | None = None
    strong_model: Word | None = None
    api_base: Address | None = None
    base_image: Word | None = None
    plan: bool = Settings.plan
    edge_tests: bool = Settings.edge_tests
    timeout: float | None = Field(default=None, gt=0)
    max_iterations: int = Field(default=Settings.max_iterations, ge=1)
    max_calls: int = Field(default=Settings.max_calls, ge=1)
    max_tokens: int = Field(default=Settings.max_tokens, ge=1)
    max_dollars: float = Field(default=Settings.max_dollars, gt=0)
    max_seconds: float = Field(default=Settings.max_seconds, gt=0)


class Tenant(Table):
    repositories: tuple[Repository, ...] = ()
    default_repository: Repository | None = None
    people: People = People()
    api_tokens_env: dict[Word, Variable] = Field(default_factory=dict)
    """By the name of whoever holds the token."""
    model_env: dict[Word, Variable] = Field(default_factory=dict)
    """From the variable that the provider reads, to the one that holds this tenant's value."""
    build_env: dict[_BuildVariable, Variable] = Field(default_factory=dict)
    """Likewise for pip, while the tenant's images are built."""
    github: GitHubAccess = GitHubAccess()
    run: RunSettings = RunSettings()
    limits: TenantLimits = TenantLimits()

    @model_validator(mode="after")
    def _owns_its_default(self) -> Self:
        if self.default_repository and not self.repository(self.default_repository):
            raise ValueError("has a default-repository that is not among its repositories")
        return self

    def repository(self, name: str) -> str | None:
        """As the file spells it, if the tenant may use it."""
        return next((own for own in self.repositories if own.lower() == name.lower()), None)

    @property
    def home_repository(self) -> str | None:
        """For a thread in which no message has named one: the default, or else the only one."""
        if self.default_repository:
            return self.repository(self.default_repository)
        return self.repositories[0] if len(self.repositories) == 1 else None
