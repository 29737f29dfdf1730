"""What the project says about itself in pyproject.toml, setup.cfg and requirements files."""

import fnmatch
import posixpath
import re
import tomllib
from typing import Any

from heal.errors import HealError
from heal.workspace.tree import Tree

_MANIFESTS = ("pyproject.toml", "setup.cfg", "setup.py", "Pipfile", "environment.y*ml", "*requirements*.txt")
_NAME = re.compile(r"""(?:^[\s-]*|["'])([A-Za-z][\w.-]*)(?=\s*(?:[\[<>=!~;@#"']|$))""", re.MULTILINE)
# Distributions whose module has a name that cannot be told from theirs.
_DISTRIBUTIONS = {
    "pil": "pillow",
    "bs4": "beautifulsoup4",
    "sklearn": "scikitlearn",
    "skimage": "scikitimage",
    "cv2": "opencv",
    "attr": "attrs",
    "mysqldb": "mysqlclient",
    "crypto": "pycryptodome",
}


def read_toml(tree: Tree, path: str) -> dict[str, Any]:
    try:
        return tomllib.loads(tree.text(path))
    except tomllib.TOMLDecodeError as error:
        raise HealError(f"{path} is not valid TOML: {error}") from None


def is_declared_dependency(tree: Tree, module: str) -> bool:
    """Whether a top-level module, which is not the project's own, is one that the project says it needs."""
    own = re.compile(rf"(^|/){re.escape(module)}(\.py|/__init__\.py)$")
    if "." in module or any(own.search(path) for path in tree.paths):
        return False
    wanted = _plain(module)
    spellings = {wanted, f"py{wanted}", f"{wanted}py", _DISTRIBUTIONS.get(wanted, wanted)}
    manifests = [path for path in tree.paths if _is_manifest(path)]
    # The project's own name is no dependency.
    texts = (re.sub(r"(?m)^\s*name\s*=.*$", "", tree.text(path)) for path in manifests)
    names = {name for text in texts for name in _NAME.findall(text)}
    return any(_plain(name) in spellings or _plain(name.partition("-")[0]) == wanted for name in names)


def _is_manifest(path: str) -> bool:
    folder, name = posixpath.split(path)
    listed = posixpath.basename(folder) == "requirements" and name.endswith((".txt", ".in"))
    return listed or any(fnmatch.fnmatch(name, pattern) for pattern in _MANIFESTS)


def _plain(name: str) -> str:
    return re.sub(r"^python-|-(python|binary|headless)\b|[-_.]", "", name.lower())
