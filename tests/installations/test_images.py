"""Both images, built and run with buildah. `make test-image` runs this, as root.

The base is a minimal Debian from debootstrap, so no registry is needed. The variable TORCH_INDEX
is passed on to the build; left out, torch comes from pip's own index.
"""

import os
import shutil
import ssl
import subprocess
from contextlib import contextmanager

import pytest

from tests.support.main_job import MainJob
from tests.support.places import MODELS, ROOT

DEBIAN, PACKAGES = "bookworm", "python3,python3-venv,ca-certificates"
BASE = "localhost/fcluster-base"


@pytest.fixture(scope="module")
def buildah(tmp_path_factory):
    """The start of its command. Its images lie in a folder that is deleted afterwards."""
    assert os.geteuid() == 0, "debootstrap needs root"
    folder = tmp_path_factory.mktemp("images")
    command = ["buildah", "--root", folder / "storage", "--runroot", folder / "run"]
    debian = folder / "debian"
    making = "debootstrap", "--variant=minbase", f"--include={PACKAGES}", DEBIAN, debian
    subprocess.run(making, check=True, stdout=subprocess.DEVNULL)
    # The build reaches its packages as this machine does, perhaps through a mirror.
    certificates = "/etc/ssl/certs/host.crt"
    shutil.copy(ssl.get_default_verify_paths().cafile, f"{debian}{certificates}")
    (debian / "etc/pip.conf").write_text(f"[global]\ncert = {certificates}\ntimeout = 180\n")
    container = said(*command, "from", "scratch")
    said(*command, "add", container, debian, "/")
    said(*command, "config", "--env", "PATH=/usr/sbin:/usr/bin:/sbin:/bin", container)
    said(*command, "commit", "--rm", container, BASE)
    yield command
    said(*command, "rm", "--all")
    said(*command, "rmi", "--all", "--force")
    shutil.rmtree(debian)


def said(*command):
    return subprocess.check_output(command, cwd=ROOT, text=True).strip()


@contextmanager
def built(buildah, target, *mounts):
    """A function that runs a command in the image, as the image's user and with no network."""
    models = ["--build-context", f"models={MODELS.resolve()}"] if MODELS.exists() else []
    arguments = f"BASE_IMAGE={BASE}", f"TORCH_INDEX={os.environ.get('TORCH_INDEX', '')}"
    options = [f"--build-arg={a}" for a in (*arguments, *([] if models else ["MODELS="]))]
    options += ["--isolation=chroot", "--pull-never", "--layers", f"--target={target}"]
    building = "bud", "--file=docker/Dockerfile", "--ignorefile=docker/Dockerfile.dockerignore"
    said(*buildah, *building, *options, *models, f"--tag=fcluster:{target}", ".")
    container = said(*buildah, "from", "--pull-never", f"fcluster:{target}")

    def run(*words):
        volumes = (f"--volume={mount}" for mount in mounts)
        command = "unshare", "--net", *buildah, "run", "--isolation=chroot", *volumes, container
        return subprocess.run([*command, *words], capture_output=True, text=True)

    assert run("id", "-un").stdout == "fcluster\n"
    assert run("sh", "-c", "command -v cc || command -v gcc || command -v clang").stdout == ""
    yield run
    said(*buildah, "rm", container)


def test_the_main_job_in_the_cpu_image(buildah, photographs, weights, tmp_path):
    job = MainJob.prepare(tmp_path, photographs)
    (work := tmp_path / "work").mkdir()
    shutil.copytree(job.videos, work / "videos")
    shutil.copy(weights, work / "weights.pt")
    subprocess.run(["chown", "-R", "10001", work], check=True)
    with built(buildah, "cpu", f"{work}:/work") as run:
        options = "--series", "main", "--store", "/work/store", "--weights", "/work/weights.pt"
        job.check(work / "store", run("fcluster", "run", "/work/videos", *options, *job.options))
        for words in (
            ["prefect", "worker", "start", "--help"],
            ["python", "-c", "import prefect_kubernetes.worker, fcluster.review.app"],
        ):
            assert (done := run(*words)).returncode == 0, done.stderr


def test_the_cuda_image_compiles_no_kernel_and_does_without_a_gpu(buildah):
    program = """
from fcluster_core.runtime.device import choose_device
import torch
from torch.backends import python_native
print(bool(torch.version.cuda), python_native.get_dsl_operations("triton"), choose_device("auto"))
"""
    with built(buildah, "cuda") as run:
        assert (done := run("python", "-c", program)).stdout == "True [] cpu\n", done.stderr
        assert "No CUDA device" in run("fcluster", "worker", "gpu").stderr
