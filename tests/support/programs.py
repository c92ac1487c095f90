"""Servers and validators that are no Python packages."""

import fcntl
import shutil
import subprocess
from functools import cache

import pytest

from tests.support.places import CACHE

FOLDER = CACHE / "programs"
PACKAGES = ("seaweedfs=4.18", "postgresql=18", "docker-compose", "kustomize")


@cache
def install(folder, *packages):
    """Into a folder of their own, once, if there is a micromamba."""
    CACHE.mkdir(exist_ok=True)
    with (CACHE / "programs.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if (folder / "installed").exists() or not shutil.which("micromamba"):
            return
        shutil.rmtree(folder, ignore_errors=True)
        command = ["micromamba", "create", "-qy", "-p", folder, "-c", "conda-forge", *packages]
        if subprocess.run(command, capture_output=True).returncode == 0:
            (folder / "installed").touch()


def find(name):
    """From conda-forge where there is a micromamba to install it with, or else from PATH."""
    install(FOLDER, *PACKAGES)
    return shutil.which(name, path=FOLDER / "bin") or shutil.which(name)


def require(name):
    return find(name) or pytest.skip(f"needs {name} on PATH, or micromamba to install it")
