"""What a machine, a server or a plan lacks is said in one sentence."""

import asyncio
import resource
import subprocess
import sys
from unittest import mock

import httpx
import pytest
import torch
from starlette.applications import Starlette
from starlette.responses import Response
from starlette.routing import Route

from fcluster_core.errors import FclusterError
from fcluster_core.runtime import device, memory
from fcluster_core.runtime.progress import notice
from fcluster_flows.operations import deploy, server
from tests.support.processes import FCLUSTER, bare_environment


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine whose GPU does not work")
def test_a_gpu_that_torch_only_says_it_has_is_not_used(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    device._say_once.cache_clear()
    token = notice.set((said := []).append)
    chosen = [device.choose_device("auto").type for _ in range(2)]
    notice.reset(token)
    assert chosen == ["cpu", "cpu"]
    assert [line.split(":")[0] for line in said] == ["Using the CPU, since the GPU cannot be used"]
    with pytest.raises(FclusterError, match="The GPU cannot be used"):
        device.choose_device("cuda")


@pytest.mark.parametrize("error", [FileNotFoundError("gcc"), RuntimeError()])
def test_auto_uses_the_cpu_whatever_the_gpus_test_raises(monkeypatch, error):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(device, "_gpu_fault", device._gpu_fault.__wrapped__)
    monkeypatch.setattr(torch, "ones", mock.Mock(side_effect=error))
    assert device.choose_device("auto").type == "cpu"


@pytest.mark.slow
def test_no_cuda_kernel_needs_a_compiler():
    program = (
        "import fcluster, torch; print(torch.backends.python_native.get_dsl_operations('triton'))"
    )
    environment = {k: v for k, v in bare_environment().items() if "NATIVE_JIT" not in k}
    assert subprocess.check_output([sys.executable, "-c", program], env=environment) == b"[]\n"


@pytest.mark.slow
@pytest.mark.parametrize("gigabytes", [2.5, 3.5])
def test_too_little_memory_to_load_torch(tmp_path, prefect_url, gigabytes):
    if gigabytes > 3 and not torch.version.cuda:
        pytest.skip("torch without CUDA may fit")
    (tmp_path / "v.mp4").touch()
    done = subprocess.run(
        [*FCLUSTER, "run", "v.mp4", "--model", "lbp", "--device", "cuda"],
        cwd=tmp_path,
        env=bare_environment(
            PREFECT_HOME=tmp_path, PREFECT_API_URL=prefect_url, OPENBLAS_NUM_THREADS=1
        ),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, [int(gigabytes * 1e9)] * 2),
        capture_output=True,
        text=True,
        timeout=200,
    )
    assert (done.returncode, done.stderr) == (1, memory.TOO_LITTLE + "\n")


def test_a_plan_without_work_pools(monkeypatch):
    from prefect.client.orchestration import SyncPrefectClient

    refusal = {"detail": "Your plan does not support hybrid or push work pools."}
    cloud = httpx.MockTransport(lambda _: httpx.Response(403, json=refusal))
    client = SyncPrefectClient("http://127.0.0.1/api", httpx_settings={"transport": cloud})
    monkeypatch.setattr(client, "raise_for_api_version_mismatch_once", lambda: None)
    monkeypatch.setattr(deploy, "get_client", lambda sync_client: client)
    with pytest.raises(FclusterError, match=r"refuses fcluster's work pools.*does not support"):
        deploy.deploy(mock.Mock())


def test_a_request_that_meets_a_busy_database_is_repeated_for_a_while(monkeypatch):
    bodies = []

    async def create(request):
        bodies.append(await request.body())
        if len(bodies) % 3:
            raise TimeoutError("database is locked")
        return Response(bodies[-1], 201)

    app = Starlette(
        routes=[Route("/", create, methods=["POST"])],
        exception_handlers={Exception: lambda *_: Response(status_code=503)},  # as Prefect's
    )
    transport = httpx.ASGITransport(server.Retrying(app), raise_app_exceptions=False)
    client = httpx.AsyncClient(transport=transport, base_url="http://127.0.0.1")
    answer = asyncio.run(client.post("/", content=b"form"))
    assert (answer.status_code, answer.content, bodies) == (201, b"form", [b"form"] * 3)
    monkeypatch.setattr(server, "ATTEMPTS", 2)
    assert asyncio.run(client.post("/", content=b"form")).status_code == 503
