"""What the project says about itself in pyproject.toml, setup.cfg and requirements files."""

import contextlib
import fnmatch
import posixpath
import re
import tomllib
from collections.abc import Iterable, Iterator
from typing import Any, cast

from heal.errors import HealError
from heal.workspace.tree import Tree

_LISTS = ("setup.cfg", "Pipfile", "environment.y*ml", "*requirements*.txt", "requirements/*", "*/requirements/*")
_LIST = re.compile("|".join(map(fnmatch.translate, _LISTS)))
_NAME = re.compile(r"^[\s-]*([A-Za-z][\w.-]*)\s*(?:[\[<>!~;@#]|==|=[\d\"]|= [\"{]|$)")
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
    names = (found[1] for path in tree.paths for line in _requirements(tree, path) if (found := _NAME.match(line)))
    return any(_plain(name) in spellings or _plain(name.partition("-")[0]) == wanted for name in names)


def _requirements(tree: Tree, path: str) -> Iterable[str]:
    name = posixpath.basename(path)
    if name == "pyproject.toml":
        with contextlib.suppress(HealError):  # some other project's, or a test's
            return list(_under_dependencies(read_toml(tree, path), inside=False))
    if name == "setup.py":
        lists = re.findall(r"_requires?\s*=\s*(\[.*?\]\s*[,)]|\{.*?\})", tree.text(path), re.DOTALL)
        return re.findall(r"[\"']([^\"']+)[\"']", "".join(lists))
    return tree.lines(path) if _LIST.match(name) or _LIST.match(path) else ()


def _under_dependencies(value: Any, inside: bool) -> Iterator[str]:
    """The keys and strings under any key that has "dependenc" in it, which covers PEP 621, groups, Poetry and uv."""
    if isinstance(value, dict):
        for key, item in cast(dict[str, Any], value).items():
            yield from [key] * (inside and not isinstance(item, list))
            yield from _under_dependencies(item, inside or "dependenc" in key)
    elif isinstance(value, list) and inside:
        yield from (item for item in cast(list[object], value) if isinstance(item, str))


def _plain(name: str) -> str:
    return re.sub(r"^python-|-(python|binary|headless)\b|[-_.]", "", name.lower())
