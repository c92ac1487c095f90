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
def _install():
    CACHE.mkdir(exist_ok=True)
    with (CACHE / "programs.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if (FOLDER / "installed").exists() or not shutil.which("micromamba"):
            return
        shutil.rmtree(FOLDER, ignore_errors=True)
        command = ["micromamba", "create", "-qy", "-p", FOLDER, "-c", "conda-forge", *PACKAGES]
        if subprocess.run(command, capture_output=True).returncode == 0:
            (FOLDER / "installed").touch()


def find(name):
    """From conda-forge where there is a micromamba to install it with, or else from PATH."""
    _install()
    return shutil.which(name, path=FOLDER / "bin") or shutil.which(name)


def require(name):
    return find(name) or pytest.skip(f"needs {name} on PATH, or micromamba to install it")
