"""What the build of a repository's image is told. A requirement can run its own code there, and read all of it."""

import contextlib
import os
import re
from collections.abc import Generator, Iterator, Mapping

from heal_sandbox.index import index_access

_LOGIN = re.compile(r"(?:^|(?<=://)|(?<=\s))([^\s/]+)@")


def passwords_in(variables: Mapping[str, str]) -> Iterator[str]:
    """A login with no colon is a token."""
    return (login.split(":", 1)[-1] for value in variables.values() for login in _LOGIN.findall(value))


@contextlib.contextmanager
def building_with(own: Mapping[str, str]) -> Generator[None]:
    """The machine's settings lose their logins but keep their addresses, so that no public index takes their place."""
    shared = {name: _LOGIN.sub("", value) for name, value in index_access().variables.items() if _LOGIN.search(value)}
    changes = {**shared, "PIP_CLIENT_CERT": "", **own}
    before = {name: os.environ[name] for name in changes if name in os.environ}
    os.environ.update(changes)
    try:
        yield
    finally:
        for name in changes:
            del os.environ[name]
        os.environ.update(before)
