"""deploy/kubernetes on a real API server, with real workers. `make test-kubernetes` runs this."""

import shutil
import sys
from contextlib import suppress

import httpx
import pytest

from fcluster_core.demo.staging import Stage
from tests.support.checks import rows
from tests.support.cluster import Cluster, Node
from tests.support.places import ROOT
from tests.support.processes import bare_environment, free_port, kill_tree, until
from tests.support.server import Api

HOST = "127.0.0.2"
"""In a job, Prefect would replace 127.0.0.1 by the name that Docker gives its host."""
LOGIN = "admin:the-password"


@pytest.fixture
def cluster(tmp_path):
    try:
        (cluster := Cluster(tmp_path)).start()
        yield cluster
    finally:
        cluster.stop()


@pytest.fixture
def api_url(cluster, tmp_path):
    port = str(free_port())
    variables = {"PREFECT_SERVER_API_AUTH_STRING": LOGIN, "PREFECT_SERVER_UI_ENABLED": "false"}
    environment = bare_environment(PREFECT_HOME=tmp_path / "prefect", DO_NOT_TRACK=1, **variables)
    command = [sys.executable, "-m", "prefect", "server", "start", "--host", HOST, "--port", port]
    cluster.spawn("prefect", command, environment)
    until(lambda: status(f"http://{HOST}:{port}/api/health") == 200)
    return f"http://{HOST}:{port}/api"


def status(url, **headers):
    with suppress(httpx.ConnectError):
        return httpx.get(url, headers=headers, trust_env=False).status_code
    return None


def test_jobs_take_a_video_from_the_inbox_to_parquet(cluster, api_url, photographs, tmp_path):
    Stage(photographs).film(tmp_path / "inbox/show/e1.mp4", ["ab"], 10)
    manifests = shutil.copytree(ROOT / "deploy/kubernetes", tmp_path / "manifests")
    settings = (manifests / "kustomization.yaml").read_text().replace("s3://", f"{tmp_path}/")
    settings = settings.replace("http://prefect-server.prefect:4200/api", api_url)
    (manifests / "kustomization.yaml").write_text(settings)
    choices = "MODEL=lbp", "SETTLE=0", "EVERY=3600", "DEVICE=cpu"
    lines = f"PREFECT_API_AUTH_STRING={LOGIN}", *(f"FCLUSTER_{choice}" for choice in choices)
    (manifests / "secrets.env").write_text("\n".join(lines))
    assert cluster.kubectl("apply", "--kustomize", manifests).stderr == ""

    api, port = Api(api_url, LOGIN), free_port()
    node = Node(cluster, {"0.0.0.0": "127.0.0.1", "4300": str(port)})

    def meanwhile(condition):
        return until(lambda: node.sync() or condition(), 200)

    # The first pod that tracks is killed outright, as by a node that runs out of memory.
    kill_tree(
        meanwhile(lambda: next((p for n, p in node.running.items() if "track" in n), None)).pid
    )
    meanwhile(lambda: api.states("ingest show") in (["COMPLETED"], ["FAILED"]))
    assert api.states("ingest show") == ["COMPLETED"]
    assert api.states("track show e1") == ["CRASHED", "COMPLETED"]
    assert len(rows(tmp_path / "store", "show", "people")) == 2

    cores = {
        name.split("-")[0]: env.get("FCLUSTER_CORES") for name, env in node.environments.items()
    }
    assert [cores[step] for step in ("ingest", "track", "embed", "cluster")] == ["1", "2", "2", "2"]
    assert LOGIN not in str(cluster.get("jobs"))
    for log in tmp_path.glob("fcluster-*-worker-*.log"):
        assert "forbidden" not in log.read_text().lower(), log.read_text()

    (app,) = cluster.get("deployment", "fcluster-review")["spec"]["template"]["spec"]["containers"]
    probe = app["readinessProbe"]["httpGet"]["path"]
    assert status(f"http://127.0.0.1:{port}{probe}", Host="10.1.2.3:4300") == 200
    print(cluster.kubectl("version").stdout, cluster.kubectl("get", "jobs").stdout)
