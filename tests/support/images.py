"""Fixtures for built images, which need no registry and no package index."""

import fcntl
import importlib.metadata
import os
import platform
import shutil
import subprocess
import zipfile

import pytest

from support.environments import PYTEST


@pytest.fixture(scope="session")
def base_image(tmp_path_factory):
    """Debian with Python, made without a registry. The engine keeps it for the next time."""
    release = platform.freedesktop_os_release().get("VERSION_CODENAME")
    name = f"heal-test-base:{release}"
    with (tmp_path_factory.getbasetemp().parent / "base-image.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # One of pytest's processes makes it, and the others wait.
        if subprocess.run(["docker", "image", "inspect", name], capture_output=True).returncode:
            _bootstrap(name, release, tmp_path_factory.mktemp("debian") / "root")
    return name


def _bootstrap(name, release, folder):
    if os.getuid() or not shutil.which("debootstrap"):
        pytest.skip("needs debootstrap, and root")
    ask = ["apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI)", f"Release: {release}"]
    mirror = subprocess.check_output([*ask, "Component: main"], text=True).split()[0]
    make = ["debootstrap", "--variant=minbase", "--include=python3-venv,ca-certificates", release, folder, mirror]
    subprocess.run(make, check=True, timeout=900)
    pack = [
        "tar",
        "-C",
        folder,
        "--exclude=*.deb",
        "--exclude=./usr/share/doc",
        "--exclude=./usr/share/locale",
        "-c",
        ".",
    ]
    with subprocess.Popen(pack, stdout=subprocess.PIPE) as archive:
        subprocess.run(["docker", "import", "-", name], stdin=archive.stdout, check=True, timeout=900)
    shutil.rmtree(folder)


@pytest.fixture(scope="session")
def wheels(tmp_path_factory):
    """pytest, packed again from this environment, and two versions of a package `colour`."""
    folder = tmp_path_factory.mktemp("wheels")
    for found in map(importlib.metadata.distribution, PYTEST):
        files = {str(f): f.read_binary() for f in found.files if ".." not in f.parts and f.suffix != ".pyc"}
        _pack(folder / f"{found.name.lower()}-{found.version}-py3-none-any.whl", files)
    for version in ("1.0", "2.0"):
        files = {
            "colour.py": f"VERSION = '{version}'",
            f"colour-{version}.dist-info/METADATA": f"Metadata-Version: 2.1\nName: colour\nVersion: {version}\n",
            f"colour-{version}.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
            f"colour-{version}.dist-info/RECORD": "",
        }
        _pack(folder / f"colour-{version}-py3-none-any.whl", files)
    return folder


def _pack(path, files):
    with zipfile.ZipFile(path, "w") as wheel:
        for name, content in files.items():
            wheel.writestr(name, content)
