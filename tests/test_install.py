"""The product as a user gets it: from the wheel, in a project of their own, with no network."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import venv
from ipaddress import ip_address

import pytest

from fcluster_core.demo.staging import Stage
from tests.support.places import ROOT
from tests.support.processes import recording_proxy

pytestmark = pytest.mark.slow

PROGRAM = """
import fcluster, flows.etl, tasks, fcluster_flows.ingest
fcluster.run("e1.mp4", series="api", store="out", detector="mtcnn", model="lbp", depth="none")
people = fcluster.open("out")["api"].table("people")
print(len(people), flows.etl.OWNER, tasks.OWNER, fcluster.__file__)
"""
COMMAND = "run", "e1.mp4", "--series", "command", "--store", "out", "--detector", "mtcnn"


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """An environment with the wheel in it. The dependencies are those of the tests' own."""
    folder = tmp_path_factory.mktemp("installed")
    pip = sys.executable, "-m", "pip", "-q"
    subprocess.run([*pip, "wheel", "--no-deps", "-w", folder, ROOT], check=True)
    venv.create(folder / "env", symlinks=True)
    wheel = next(folder.glob("*.whl"))
    subprocess.run([*pip, "--python", folder / "env", "install", "--no-deps", wheel], check=True)
    # A folder that a .pth file adds has its own .pth files ignored, so the checkout stays unseen.
    packages = next(folder.glob("env/lib/*/site-packages"))
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    return folder / "env"


@pytest.fixture
def project(tmp_path, photographs):
    """A user's folder, with modules of the names that every Prefect project has."""
    Stage(photographs).film(tmp_path / "project/e1.mp4", ["ab"], 12)
    (tmp_path / "project/flows").mkdir()
    for module in ("flows/etl.py", "tasks.py"):
        (tmp_path / "project" / module).write_text("OWNER = 'user'")
    return tmp_path / "project"


def run(project, *command, **variables):
    """With a new home, and none of the variables that switch telemetry off, such as CI."""
    (home := project.parent / "home").mkdir(exist_ok=True)
    environment = {"PATH": os.environ["PATH"], "HOME": str(home), "PYTHONPATH": str(project)}
    result = subprocess.run(
        command, cwd=project, env=environment | variables, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def test_the_command_and_the_api_work_beside_the_users_flows_and_tasks(installed, project):
    assert "2 people" in run(project, installed / "bin/fcluster", *COMMAND, "--model", "lbp")
    *facts, path = run(project, installed / "bin/python", "-c", PROGRAM).split()
    assert facts == ["2", "user", "user"]
    assert path.startswith(str(installed))
    names = {path.name for path in installed.glob("lib/*/site-packages/*")}
    assert all(name.startswith("fcluster") for name in names - {"dependencies.pth"})


@pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")
@pytest.mark.parametrize("way_in", ["command", "api"])
def test_a_whole_run_reaches_no_proxy_and_nothing_beyond_loopback(
    installed, project, weights, way_in
):
    log = project.parent / "calls"
    trace = "strace", "-f", "--seccomp-bpf", "-e", "trace=connect,sendto,sendmsg,sendmmsg,bind"
    command = {
        "command": (installed / "bin/fcluster", *COMMAND, "--weights", weights, "--verbose"),
        "api": (installed / "bin/python", "-c", PROGRAM),
    }[way_in]
    with recording_proxy() as (variables, proxied):
        run(project, *trace, "-o", log, *command, **variables)
    assert proxied == []
    calls = log.read_text(errors="replace")
    hosts = set(re.findall(r'(?:inet_addr\(|inet_pton\(AF_INET6, )"([^"]+)"', calls))
    assert hosts or way_in == "api"  # With --verbose, it talks to a temporary server.
    assert [host for host in hosts if not ip_address(host).is_loopback] == []
    assert "htons(53)" not in calls  # A name lookup, even through a resolver on loopback.
    assert not list((project.parent / "home").rglob("Microsoft"))
