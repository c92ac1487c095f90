import os

import pytest

from fcluster_core.errors import FclusterError
from fcluster_core.runtime import limits
from fcluster_core.runtime.memory import require_memory

VERSION_1 = {"cpu/cpu.cfs_period_us": "100000"}


@pytest.fixture
def node(tmp_path, monkeypatch):
    """A machine of 64 cores, of which this process is bound to 32. Takes its groups' files."""
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(32)), raising=False)
    monkeypatch.setattr(limits, "CGROUPS", tmp_path)
    monkeypatch.setattr(limits, "MEMBERSHIP", tmp_path / "own")
    (tmp_path / "own").write_text("3:cpu,cpuacct:/docker/abc\n0::/pods/ours\n")

    def write(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text + "\n")

    return write


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({}, 32),
        ({"cpu.max": "max 100000"}, 32),
        ({"cpu.max": "200000 100000"}, 2),
        ({"cpu.max": "50000 100000"}, 1),
        ({"cpu.max": "4800000 100000"}, 32),
        ({"pods/cpu.max": "250000 100000", "pods/ours/cpu.max": "max 100000"}, 3),
        ({"pods/theirs/cpu.max": "100000 100000"}, 32),
        (VERSION_1 | {"cpu/cpu.cfs_quota_us": "-1"}, 32),
        (VERSION_1 | {"cpu/cpu.cfs_quota_us": "400000"}, 4),
    ],
)
def test_cores_go_by_affinity_and_quota(node, files, cores):
    node(files)
    assert limits.usable_cores() == cores


def test_the_libraries_are_told_and_the_users_settings_are_kept(node, monkeypatch):
    node({"cpu.max": "200000 100000"})
    monkeypatch.setattr(os, "environ", {})
    limits.configure_threads()
    assert (os.environ["OMP_NUM_THREADS"], os.environ["OMP_WAIT_POLICY"]) == ("2", "PASSIVE")
    assert "GOMP_SPINCOUNT" not in os.environ  # It would override that.
    monkeypatch.setattr(os, "environ", own := {"OMP_NUM_THREADS": "5", "OMP_WAIT_POLICY": "ACTIVE"})
    limits.configure_threads()
    assert (own["OMP_NUM_THREADS"], own["OMP_WAIT_POLICY"]) == ("5", "ACTIVE")


@pytest.mark.parametrize("name", ["pods/memory.max", "memory/memory.limit_in_bytes"])
def test_a_containers_memory_limit_is_read(node, name):
    for enough in ("max", "4000000000"):
        node({name: enough})
        require_memory()
    node({name: "268435456"})
    with pytest.raises(FclusterError, match="too little memory"):
        require_memory()


@pytest.mark.parametrize(("asked", "cores"), [("2", 2), ("100", 32), ("", 32)])
def test_a_pod_keeps_to_the_cores_that_it_requested(node, monkeypatch, asked, cores):
    monkeypatch.setenv("FCLUSTER_CORES", asked)
    assert limits.usable_cores() == cores
