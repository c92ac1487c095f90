"""What a Prefect server is told, and what it is not."""

import pytest
import torch
from prefect.settings import PREFECT_API_URL, temporary_settings

from fcluster_flows import base
from fcluster_tasks.announce import portraits_allowed
from tests.support.processes import until
from tests.support.server import Api

pytestmark = pytest.mark.slow


def test_forgetting_a_person_deletes_the_casts_that_showed_them(fcluster, show, prefect_url):
    api, gone = Api(prefect_url), show.person("a")
    fcluster("name", gone, "Ann", *show.where)
    (newest, *_) = api.artifacts(type="markdown")
    assert (newest["data"].count("data:image/jpeg"), "Ann" in newest["data"]) == (5, True)
    fcluster("hide", show.person("e"), *show.where)
    fcluster("hide", show.person("e"), *show.where)  # changes nothing
    fcluster("forget", gone, "--yes", *show.where)
    (left,) = api.artifacts(key=newest["key"])
    assert (left["data"].count("data:image/jpeg"), gone in left["data"]) == (3, False)

    def revisions():
        return [p["revision"] for p in api.published("show") if p["store"] == str(show.store)]

    until(lambda: 4 in revisions())
    assert revisions() == [2, 3, 4]


@pytest.mark.parametrize(
    ("url", "variable", "allowed"),
    [
        ("http://127.0.0.1:4200/api", "", True),
        ("http://127.0.0.1:4200/api", "false", False),
        ("https://api.prefect.cloud/api/accounts/1/workspaces/2", "true", False),
        ("https://private.example/api/accounts/1/workspaces/2", "", False),
    ],
)
def test_portraits_go_only_to_the_users_own_server(monkeypatch, url, variable, allowed):
    monkeypatch.setenv("FCLUSTER_PORTRAITS", variable)
    with temporary_settings({PREFECT_API_URL: url}):
        assert portraits_allowed() == allowed


def test_a_worker_falls_back_to_the_cpu_only_if_so_configured(fcluster, monkeypatch):
    assert base.device_name(None) == "auto"
    monkeypatch.setattr(base, "is_deployed", lambda: True)
    assert base.device_name(None) == "cuda"
    monkeypatch.setenv("FCLUSTER_DEVICE", "auto")
    assert (base.device_name(None), base.device_name("cpu")) == ("auto", "cpu")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr("os.environ", {})
    assert "No CUDA device" in fcluster("worker", "gpu", status=1).err
