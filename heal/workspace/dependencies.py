"""What a project's tests need installed: from its lock, else its requirements files, and from pyproject.toml."""

import posixpath
import re
from collections.abc import Iterable
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name

from heal.errors import HealError
from heal.workspace.distribution import TESTING, distributions_around, read_distribution
from heal.workspace.locks import LOCKS, Lock, read_lock
from heal.workspace.tree import Tree

_KINDS = "|".join([*TESTING, "base", "common", "main"])
_REQUIREMENTS = re.compile(rf"((({_KINDS})[-_])?requirements|requirements[-_./]({_KINDS})|tests?/requirements)\.txt")
_OPTION = re.compile(r"(-[a-z]|--[a-z-]+)[\s=]*(.*)")
_PATH = re.compile(r"(?:file:(?!//))?(\.[^\[;]*|[^\s\[;@:]*/[^\[;:]*|[^\s\[;@:]+\.whl)(?:\[(.*)\])?\s*(?:;.*)?")
_PYTHONS = ("3.13", "3.12", "3.11", "3.10", "3.9", "3.14")


class Dependencies:
    def __init__(self, tree: Tree, folder: Path) -> None:
        self._tree, self._seen = tree, set[object]()
        self._wanted, self._hashed, self._options = ["pytest"], list[str](), list[str]()
        self._archives: dict[str, bytes] = {}
        self.own = {each.home: each for each in distributions_around(tree, folder)}
        """By folder, the distributions in the project. They are never installed: the candidate stands for them."""

        self._homes = list(self.own)
        locks = (path for home in self._homes for name in LOCKS if tree.file(path := posixpath.join(home, name)))
        locked = next(locks, None)
        self._lock = read_lock(tree, locked) if locked else Lock([], {})
        self._pins = list(self._lock.pins)
        for home in self._homes:
            self._add_distribution(home, TESTING)
            self._add_all(self.own[home].for_tests, home)
            listed = (path for path in tree.paths if path.endswith(".txt") and path.startswith(home and f"{home}/"))
            for path in () if locked else listed:
                if _REQUIREMENTS.fullmatch(path.removeprefix(f"{home}/")):
                    self._add_file(path)

    @property
    def installs(self) -> list[list[str]]:
        """Hashed requirements go first and apart, since one hash makes pip ask for all."""
        hashed = [["--no-deps", "-r", "hashed.txt"]] if self._hashed else []
        return [*hashed, ["-r", "wanted.txt", "-c", "pins.txt"]]

    @property
    def files(self) -> dict[str, bytes]:
        wanted = sorted({*self._wanted, *map(_without_hashes, self._hashed)})
        lists = {
            "hashed.txt": self._options + self._hashed,
            "wanted.txt": self._options + wanted,
            "pins.txt": self._pins,
        }
        return self._archives | {name: "\n".join(lines).encode() for name, lines in lists.items()}

    @property
    def python(self) -> str:
        """The version that the project asks for, else the newest that it allows."""
        for home in self._homes:
            if asked := re.search(r"(?m)^[\w@-]*?(3\.\d+)", self._tree.text(posixpath.join(home, ".python-version"))):
                return asked[1]
        try:
            allowed = SpecifierSet(",".join(each.requires_python for each in self.own.values()))
        except InvalidSpecifier as error:
            raise HealError(f"the project's requires-python cannot be read: {error}") from None
        fitting = (version for version in _PYTHONS if version in allowed or f"{version}.99" in allowed)
        return next(fitting, _PYTHONS[0])

    def _is_new(self, *key: object) -> bool:
        new = key not in self._seen
        self._seen.add(key)
        return new

    def _add_distribution(self, home: str, extras: Iterable[str]) -> None:
        if home not in self.own:
            self.own[home] = read_distribution(self._tree, home)
        if self._is_new(home):
            self._add_all(self.own[home].needs, home)
        for extra in map(canonicalize_name, map(str.strip, extras)):
            if self._is_new(home, extra):
                self._add_all(self.own[home].extras.get(extra, ()), home)

    def _add_all(self, needs: Iterable[str], home: str) -> None:
        for need in needs:
            if local := _PATH.fullmatch(need):
                self._add_path(posixpath.join(home, local[1].strip()), (local[2] or "").split(","))
                continue
            try:
                requirement = Requirement(need)
            except InvalidRequirement:
                if "://" not in need:
                    raise HealError(f"the project asks for {need!r}, which is not a valid requirement") from None
                self._wanted.append(need)
                continue
            places = self._lock.local | {canonicalize_name(each.name): each.home for each in self.own.values()}
            if (place := places.get(canonicalize_name(requirement.name))) is not None:
                self._add_path(place, requirement.extras)
            elif not (requirement.url and any(pin.startswith(f"{requirement.name} @") for pin in self._pins)):
                self._wanted.append(need)
            else:  # the lock has the exact commit
                self._wanted.append(re.sub(r"\s*@\s*\S+", "", need, count=1))

    def _add_path(self, place: str, extras: Iterable[str]) -> None:
        path = posixpath.normpath(place)
        if archive := self._tree.file(path):
            self._archives[f"project/{path}"] = archive.content
            self._wanted.append(f"./project/{path}")
        elif path == "." or path in self._tree.snapshot.files:
            self._add_distribution("" if path == "." else path, extras)
        else:
            raise HealError(f"the project needs {place}, which is not in it: put that in an image, and use --image")

    def _add_file(self, path: str, constrains: bool = False) -> None:
        if not self._tree.file(path):
            raise HealError(f"a requirements file includes {path}, which is not in the project")
        if not self._is_new(path, constrains):
            return
        folder = posixpath.dirname(path)
        # pip counts a package's path from where it is called, which is not inside requirements/.
        home = next(home for home in self._homes if path.startswith(home and f"{home}/"))
        for line in re.sub(r"(?m)(^|\s)#.*", "", self._tree.text(path)).replace("\\\n", " ").splitlines():
            option = _OPTION.fullmatch(line.strip())
            flag, value = option.groups() if option else ("", line.strip())
            if flag in ("-r", "--requirement", "-c", "--constraint") and "://" not in value:
                included = posixpath.normpath(posixpath.join(folder, value))
                self._add_file(included, constrains or flag in ("-c", "--constraint"))
            elif flag in ("-f", "--find-links") and "://" not in value:
                self._add_wheels(posixpath.normpath(posixpath.join(folder, value)))
            elif flag not in ("", "-e", "--editable"):
                self._options.append(line.strip())
            elif value and constrains:
                self._pins.append(re.sub(r"^([\w.-]+)\[.*?\]", r"\1", _without_hashes(value)))
            elif "--hash" in value:
                self._hashed.append(value)
            elif value:
                self._add_all([value], home)

    def _add_wheels(self, folder: str) -> None:
        wheels = (path for path in self._tree.paths if path.endswith((".whl", ".tar.gz")))
        held = (path for path in wheels if (posixpath.dirname(path) or ".") == folder)
        self._archives |= {f"project/{path}": self._tree.read(path) or b"" for path in held}
        self._options.append(f"--find-links project/{folder}")


def _without_hashes(line: str) -> str:
    return line.partition("--hash")[0].strip()
