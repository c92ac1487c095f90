"""deploy/kubernetes without a cluster: Kubernetes' schemas, and Prefect's own job builder."""

import asyncio
import os
import shutil
import subprocess
import sys
from unittest import mock

import kubernetes_validate
import pytest
import yaml
from prefect import get_client
from prefect_kubernetes.worker import KubernetesWorker, KubernetesWorkerJobConfiguration

from fcluster.review.guard import HEALTH_PATH
from tests.support import programs
from tests.support.places import ROOT

pytestmark = pytest.mark.slow
CORES = {"name": "FCLUSTER_CORES", "valueFrom": {"resourceFieldRef": {"resource": "requests.cpu"}}}


def validate(manifest):
    kubernetes_validate.validate(manifest, "1.36", strict=True)


@pytest.fixture(scope="module")
def manifests(tmp_path_factory):
    folder = shutil.copytree(ROOT / "deploy/kubernetes", tmp_path_factory.mktemp("k") / "copy")
    (folder / "secrets.env").write_text("PREFECT_API_AUTH_STRING=admin:one\n")
    built = subprocess.check_output([programs.require("kustomize"), "build", folder])
    return {(m["kind"], m["metadata"]["name"]): m for m in yaml.safe_load_all(built)}


def container(manifest):
    (only,) = manifest["spec"]["template"]["spec"]["containers"]
    return only


def test_the_manifests_are_valid_and_their_workers_options_exist(manifests):
    for manifest in manifests.values():
        validate(manifest)
    for pool in ("cpu", "gpu"):
        worker = container(manifests["Deployment", f"fcluster-{pool}-worker"])
        assert worker["image"] == "fcluster:0.4.0-cpu"
        assert worker["args"][:7] == f"prefect worker start --pool {pool} --type kubernetes".split()
    usage = subprocess.check_output(
        [sys.executable, "-m", *worker["args"][:3], "--help"],
        text=True,
        env=os.environ | {"COLUMNS": "300"},
    )
    assert all(word in usage for word in worker["args"] if word.startswith("--"))


def test_the_service_leads_to_the_review_app_and_its_name_makes_no_setting(manifests):
    deployment = manifests["Deployment", "fcluster-review"]
    ((name, service),) = ((n, m["spec"]) for (kind, n), m in manifests.items() if kind == "Service")
    assert not name.startswith("fcluster")
    assert service["selector"] == deployment["spec"]["template"]["metadata"]["labels"]
    app = container(deployment)
    ports = {port["name"]: port["containerPort"] for port in app["ports"]}
    port = str(ports[service["ports"][0]["targetPort"]])
    assert app["args"] == ["fcluster", "review", "--host", "0.0.0.0", "--port", port]
    assert (app["readinessProbe"]["httpGet"]["path"], app["env"]) == (HEALTH_PATH, [CORES])
    assert manifests["ConfigMap", "fcluster"]["data"]["FCLUSTER_REVIEW_URL"].endswith(port)


def test_the_deploy_job_makes_pools_whose_jobs_are_valid(
    manifests, fcluster, tmp_path, monkeypatch
):
    for variable in container(manifests["Deployment", "fcluster-gpu-worker"])["env"]:
        monkeypatch.setenv(variable["name"], variable["value"])
    logins = {"PREFECT_API_KEY": "pnu_secret", "PREFECT_API_AUTH_STRING": "admin:secret"}
    for name, text in manifests["ConfigMap", "fcluster-pools"]["data"].items():
        (tmp_path / name).write_text(text)
    program, *words = container(manifests["Job", "fcluster-deploy"])["args"]
    assert program == "fcluster"
    words = [tmp_path if word == "/pools" else word for word in words]

    async def job_of(flow):
        async with get_client() as client:
            deployment = await client.read_deployment_by_name(f"{flow}/fcluster")
            pool = await client.read_work_pool(deployment.work_pool_name)
            assert pool.type == "kubernetes"
            job = await KubernetesWorkerJobConfiguration.from_template_and_values(
                pool.base_job_template, deployment.job_variables, client=client
            )
            job.prepare_for_flow_run((await client.read_flow_runs(limit=1))[0], deployment)
            container(job.job_manifest)["env"] += [
                {"name": k, "value": v} for k, v in logins.items()
            ]
            with mock.patch("prefect_kubernetes.worker.BatchV1Api", return_value=mock.AsyncMock()):
                await KubernetesWorker(pool.name)._create_job(job, mock.Mock())
            pod = job.job_manifest["spec"]["template"]["spec"]
            del pod["completions"], pod["parallelism"]  # Prefect wants them; Kubernetes drops them
            validate(job.job_manifest)
            return container(job.job_manifest)

    try:
        fcluster(*words, "--inbox", tmp_path, "--store", tmp_path / "out", "--model", "lbp")
        jobs = {f: asyncio.run(job_of(f)) for f in ("ingest", "track-episode", "cluster-series")}
    finally:
        with get_client(sync_client=True) as client:
            for deployment in client.read_deployments():
                client.delete_deployment(deployment.id)
            for pool in client.read_work_pools():
                client.delete_work_pool(pool.name)
    assert [job["resources"]["requests"] for job in jobs.values()] == [
        {"cpu": "500m", "memory": "2Gi"},
        {"cpu": "2", "memory": "4Gi"},
        {"cpu": "2", "memory": "8Gi", "nvidia.com/gpu": "1"},
    ]
    assert jobs["cluster-series"]["image"].endswith("-cuda")
    for job in jobs.values():
        assert ("Secret", job["envFrom"][0]["secretRef"]["name"]) in manifests
        assert CORES in job["env"]
        assert {"name": "PREFECT_FLOW_RUN_EXECUTE_SIGTERM_BEHAVIOR", "value": "crash"} in job["env"]
        assert not any(login in str(job) for login in logins.values())
