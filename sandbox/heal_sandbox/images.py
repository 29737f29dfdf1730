"""Images to run tests in: the user's own, or Dockerfile.sandbox plus a project's dependencies, cached by their hash."""

import base64
import contextlib
import hashlib
import io
import json
import time
import uuid
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from docker.errors import APIError
from docker.types import LogConfig
from requests import RequestException

from heal_sandbox.attached import Attached
from heal_sandbox.docker_engine import NO_HEALTH_CHECK, SETUP_CAPABILITIES, Docker, engine_errors
from heal_sandbox.environment import Environment
from heal_sandbox.index import BUILD_FOLDER, index_access
from heal_sandbox.isolation import USER_ID, SandboxError
from heal_sandbox.janitor import LABEL, janitor

REPOSITORY = "heal-sandbox"
BUILD_SECONDS = 1800
_HERE = Path(__file__).parent
_PYTHON = "/opt/heal/bin/python"


@dataclass(frozen=True)
class Recipe:
    installs: Sequence[Sequence[str]]
    """The arguments of each `pip install`."""
    files: Mapping[str, bytes] = field(default_factory=dict[str, bytes])
    """What those arguments name."""
    needs_own_index: bool = False


def environment_of(engine: Docker, image: str, python: str = "python3") -> Environment:
    details = engine.inspect(image)
    config: dict[str, Any] = details["Config"]
    variables = dict(setting.partition("=")[::2] for setting in config.get("Env") or ())
    variables.setdefault("PATH", "/usr/local/bin:/usr/bin:/bin")
    return Environment(python, {}, variables, image=details["Id"], volumes=tuple(config.get("Volumes") or ()))


def build(engine: Docker, base: str, recipe: Recipe, say: Callable[[str], None]) -> Environment:
    with engine_errors():
        base_id = _fetch(engine, base, say)
        wanted = (base_id, USER_ID, _dockerfile(), recipe.installs, sorted(recipe.files.items()))
        tag = hashlib.sha256(repr(wanted).encode()).hexdigest()[:16]
        if not engine.api.images(f"{REPOSITORY}:{tag}"):
            say(f"Building an image with the project's dependencies on {base}. Later runs will reuse it.")
            _install(engine, _prepare(engine, base, base_id), recipe, tag)
    return environment_of(engine, f"{REPOSITORY}:{tag}", _PYTHON)


def prune_images(older_than: float, dry_run: bool = False) -> list[str]:
    """Remove the images that heal built over so many seconds ago, but none in use. Returns their names."""
    try:
        api = Docker().api
    except SandboxError:  # no engine, no images
        return []
    removed: list[str] = []
    with engine_errors():
        in_use = {container["ImageID"] for container in api.containers(all=True)}
        for image in api.images(REPOSITORY):
            if image["Id"] not in in_use and image["Created"] <= time.time() - older_than:
                for name in (name for name in image["RepoTags"] if name.startswith(f"{REPOSITORY}:")):
                    with contextlib.suppress(APIError):  # a run has just begun to use it
                        if not dry_run:
                            api.remove_image(name)
                        removed.append(name)
    return removed


def _dockerfile() -> bytes:
    """In the wheel it lies beside this file, and in a checkout at the top."""
    packaged = _HERE / "Dockerfile.sandbox"
    return (packaged if packaged.exists() else _HERE.parents[1] / packaged.name).read_bytes()


def _fetch(engine: Docker, base: str, say: Callable[[str], None]) -> str:
    with contextlib.suppress(SandboxError):
        return engine.inspect(base)["Id"]
    say(f"Pulling {base}.")
    engine.api.pull(base)
    return engine.inspect(base)["Id"]


def _prepare(engine: Docker, base: str, base_id: str) -> str:
    """Build Dockerfile.sandbox. Docker's own cache shares the result between projects."""
    steps = engine.api.build(
        fileobj=io.BytesIO(_dockerfile()),
        buildargs={"BASE_IMAGE": base_id, "USER_ID": str(USER_ID), "PACKAGES": ""},
        network_mode="none",
        forcerm=True,
        rm=True,
        decode=True,
        timeout=BUILD_SECONDS,
    )
    said, image = "", ""
    for step in steps:
        said, image = (said + step.get("stream", ""))[-600:], step.get("aux", {}).get("ID", image)
        if "error" in step:
            raise SandboxError(f"{base} cannot be built on: it needs a shell, and python3 with venv.\n{said.strip()}")
    return image


def _install(engine: Docker, prepared: str, recipe: Recipe, tag: str) -> None:
    """The one container with a network. It gets the index's credentials on stdin, and only memory holds them."""
    api, access, label = engine.api, index_access(), uuid.uuid4().hex
    if recipe.needs_own_index and not any("INDEX" in name for name in access.variables):
        # On the public index, a private package's name could be a stranger's.
        raise SandboxError("the project names a package index of its own: give it to pip too, as PIP_INDEX_URL")
    files = {path: base64.b64encode(content).decode() for path, content in {**recipe.files, **access.files}.items()}
    variables = access.variables | {"HOME": BUILD_FOLDER, "PIP_DISABLE_PIP_VERSION_CHECK": "1"}
    order = {"installs": recipe.installs, "files": files, "variables": variables}
    with janitor(label), contextlib.ExitStack() as stack:
        container = api.create_container(
            prepared,
            entrypoint=[_PYTHON, "-I", "-c", (_HERE / "guest/install.py").read_text()],
            working_dir=BUILD_FOLDER,
            stdin_open=True,
            healthcheck=NO_HEALTH_CHECK,
            use_config_proxy=False,
            labels={LABEL: label},
            host_config=api.create_host_config(
                cap_drop=["ALL"],
                cap_add=SETUP_CAPABILITIES,
                security_opt=["no-new-privileges"],
                tmpfs={BUILD_FOLDER: "exec"},
                log_config=LogConfig(type="json-file", config={"max-size": "1m"}),
            ),
        )["Id"]
        stack.callback(engine.remove, container)
        # Its output goes to the log: an attached stream that nobody reads would stall it.
        pipes = stack.enter_context(contextlib.closing(Attached(api, container, channels=["stdin"])))
        api.start(container)
        pipes.send(json.dumps(order).encode() + b"\n")
        try:
            failed = api.wait(container, timeout=BUILD_SECONDS)["StatusCode"]
        except RequestException:
            raise SandboxError(f"the dependencies were not installed within {BUILD_SECONDS // 60} minutes") from None
        if failed:
            raise SandboxError(f"pip could not install the project's dependencies:\n{engine.last_words(container)}")
        stack.callback(setattr, api, "timeout", api.timeout)
        api.timeout = BUILD_SECONDS
        api.commit(container, REPOSITORY, tag, changes=['ENTRYPOINT [""]', 'CMD ["python3"]', f'LABEL {LABEL}=""'])
