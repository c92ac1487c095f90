"""Where the deployments track, and how the command finds that there is a server."""

import subprocess

import pytest

from fcluster_core.series.choices import Choices
from fcluster_flows.operations import deploy
from tests.support.processes import FCLUSTER, bare_environment, free_port


@pytest.mark.parametrize(("pool", "device"), [("cpu", {}), ("gpu", {"device": None})])
def test_tracking_and_repair_go_to_the_chosen_pool(pool, device):
    plan = deploy.Plan("/inbox", "/store", Choices(), 60, 30, False, None, pool)
    by_flow = {d["entrypoint"].split(".")[-1]: d for d in deploy._filled_in(plan)["deployments"]}
    flows = "track_episode", "repair_series", "export", "embed_episode"
    assert [by_flow[flow]["work_pool"]["name"] for flow in flows] == [pool, pool, "cpu", "gpu"]
    track = by_flow["track_episode"]
    assert track["parameters"] == {"store": "/store"} | device
    assert track["work_pool"]["job_variables"]["env"]["FCLUSTER_PORTRAITS"] == "false"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "text"),
    [
        (".env", "PREFECT_API_URL={}"),
        ("prefect.toml", 'api.url = "{}"'),
        ("pyproject.toml", '[tool.prefect]\napi.url = "{}"'),
        ("profiles.toml", 'active = "ours"\n[profiles.ours]\nPREFECT_API_URL = "{}"'),
    ],
)
def test_a_server_that_a_file_names_is_used(tmp_path, name, text):
    (tmp_path / name).write_text(text.format(f"http://127.0.0.1:{free_port()}/api"))
    environment = bare_environment(PREFECT_HOME=tmp_path, PREFECT_CLIENT_MAX_RETRIES=0)
    command = [*FCLUSTER, "run", "v.mp4"]
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert "does not answer" in done.stderr
