"""Running the code of a released commit, to see what it writes and what it can read."""

import io
import os
import subprocess
import sys
import tarfile

import av
import pytest

from tests.support.places import ROOT

FORMAT_1, FORMAT_2 = "d20cf11", "e08e29f"


def check_out(commit, folder):
    if not av.__version__.startswith("18."):
        pytest.skip(f"the code of {commit} needs the versions in constraints.txt")
    archive = subprocess.run(["git", "archive", commit], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip(f"needs the commit {commit} in this clone")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="data")
    return folder


def run_python(checkout, code, *arguments, **variables):
    """In that folder its packages come before the installed ones."""
    command = [sys.executable, "-c", code, *map(str, arguments)]
    environment = {k: v for k, v in os.environ.items() if not k.startswith("FCLUSTER_")} | variables
    return subprocess.run(command, cwd=checkout, env=environment, capture_output=True, text=True)
