"""A tenant's token for GitHub: its own, or one made for its installation of the App."""

from githubkit import AppAuthStrategy, GitHub

from heal.ci.forge import REQUEST_SECONDS
from heal.ci.github import explained
from heal.errors import HealError
from heal.service.configuration import Configuration


def github_token(configuration: Configuration, tenant: str, repository: str) -> str:
    """Blocks, and may raise Busy. An installation's token lasts an hour, and opens only this repository."""
    github, own = configuration.github, configuration.tenants.get(tenant)
    if not own or not own.repository(repository):
        raise HealError(f"{repository} is not among tenants.{tenant}.repositories")
    if own.github.token_env:
        return own.github.token_env.read()
    if not (own.github.installation and github.app_id and github.private_key_env):
        raise HealError(f"tenants.{tenant}.github needs token-env or installation")
    app = AppAuthStrategy(github.app_id, github.private_key_env.read())
    client = GitHub(app, base_url=github.api, timeout=REQUEST_SECONDS, http_cache=False, auto_retry=False)
    try:
        app.get_auth_flow(client).get_jwt()  # pyright: ignore[reportAttributeAccessIssue, reportUnknownMemberType]
    except RuntimeError:
        raise HealError("a GitHub App needs PyJWT: install githubkit[auth-app]") from None
    except Exception:  # githubkit would report it as a failure of the network, which is worth a retry.
        raise HealError(f"{github.private_key_env.root} must hold the App's private key, as PEM") from None
    with explained():
        scope = [repository.partition("/")[2]]
        made = client.rest.apps.create_installation_access_token(own.github.installation, repositories=scope)
        return made.json()["token"]
