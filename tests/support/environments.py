"""Virtual environments as a user's would be, with nothing of heal's in them."""

import compileall
import importlib.metadata
import shutil
import sys
import venv
from pathlib import Path

PYTEST = ("pytest", "pluggy", "iniconfig", "packaging", "pygments")


def site_packages(folder):
    return folder / f"lib/python3.{sys.version_info.minor}/site-packages"


def make_environment(folder, distributions=PYTEST):
    """The distributions are copied from this environment, so no index is needed. Returns the interpreter."""
    venv.create(folder, symlinks=True)
    site = site_packages(folder)
    for file in (file for name in distributions for file in importlib.metadata.files(name)):
        if ".." not in file.parts and Path(file.locate()).is_file():
            (site / file).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(file.locate(), site / file)
    compileall.compile_dir(site, quiet=2)
    return folder / "bin/python"
