"""What `pip install .` gives, with none of the tests' tools. `make test-newest` runs this."""

import os
import subprocess
import sys
import venv

import pytest
import torch

from tests.support.main_job import MainJob
from tests.support.places import MODELS, ROOT


@pytest.fixture(scope="module")
def bin_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plain")
    venv.create(folder, with_pip=True, symlinks=True)
    subprocess.run([folder / "bin/python", "-m", "pip", "install", "-q", ROOT], check=True)
    yield folder / "bin"
    venv.create(folder, clear=True)  # It takes gigabytes.


def test_the_main_job_and_a_cut(bin_folder, photographs, weights, tmp_path):
    def run(program, *words):
        environment = {"PATH": os.environ["PATH"], "HOME": str(tmp_path)}
        command = [bin_folder / program, *words]
        return subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )

    # The published weights are in torch's old format.
    state = torch.load(weights, weights_only=True)
    torch.save(state, tmp_path / "weights.pt", _use_new_zipfile_serialization=False)
    frozen = run("python", "-m", "pip", "freeze").stdout.split()
    print(sys.version, *(p for p in frozen if p.startswith(("av=", "prefect=", "torch="))))
    job = MainJob.prepare(tmp_path, photographs)
    options = "--series", "main", "--weights", "weights.pt", "--models", MODELS, *job.options
    job.check(tmp_path / "fcluster-store", run("fcluster", "run", job.videos, *options))
    for name in ("cut.otio", "cut.xml"):
        done = run("fcluster", "export", name, "--person", "Person 1")
        assert (done.returncode, (tmp_path / name).exists()) == (0, True), done.stderr
