"""From the settings, the sandbox that tests run in and all that it shows them."""

from collections.abc import Callable

from heal.loop.settings import Settings
from heal.workspace.environment import lay_out
from heal.workspace.project import find_python
from heal.workspace.tree import Tree
from heal_observe.masking import Masker
from heal_sandbox.borrowed import borrow
from heal_sandbox.choice import choose_sandbox
from heal_sandbox.isolation import Sandbox
from heal_sandbox.runner import Project


def provision(settings: Settings, tree: Tree, masker: Masker, say: Callable[[str], None]) -> tuple[Sandbox, Project]:
    folder = settings.repo.resolve()
    sandbox = choose_sandbox(settings.sandbox)
    environment = borrow(find_python(settings.python, folder, tree.root), tree.root)
    return sandbox, lay_out(tree.snapshot, folder, environment, settings.pytest_args)
