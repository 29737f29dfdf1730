"""heal's own parts on a project, in this process and a real sandbox: quicker than the whole command."""

import contextlib
from pathlib import Path

from heal.loop.runs import RunFolder
from heal.loop.session import open_session
from heal.loop.settings import Settings


@contextlib.contextmanager
def opened(project, **settings):
    """Yields the session, the project's tree, and a bench."""
    folder = Path(project.scratch, "run")
    folder.mkdir(exist_ok=True)
    chosen = Settings(**project.settings | settings)
    with open_session("run", chosen, RunFolder(folder)) as session, session.resources:
        tree = session.open_project()
        yield session, tree, session.open_bench(tree)
