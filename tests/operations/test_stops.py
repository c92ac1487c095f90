"""One episode goes through `fcluster serve`, which is stopped in every way while it does.

The machine is behind a proxy. The tests follow on each other.
"""

import signal
import sqlite3
import subprocess
from contextlib import closing, suppress

import psutil
import pytest

import fcluster
from fcluster_core.demo.staging import Stage
from fcluster_core.store.store import Store
from tests.support.checks import assert_tables_agree, rows
from tests.support.processes import assert_ended, bare_environment, recording_proxy, until
from tests.support.service import Service

pytestmark = pytest.mark.slow
TRACKING, CLUSTERING = "track new e1", "cluster new"


@pytest.fixture(scope="module")
def proxy():
    with recording_proxy() as proxy:
        yield proxy


@pytest.fixture(scope="module")
def service(tmp_path_factory, photographs, proxy):
    folder, stage = tmp_path_factory.mktemp("stops"), Stage(photographs)
    stage.film(folder / "inbox/new/e1.mp4", ["ab", "bc", "ca"] * 3, 60)
    old = stage.film(folder / "old.mp4", ["a"], 10)
    settings = {"model": "lbp", "detector": "mtcnn", "depth": "none", "verify": False}
    fcluster.run(old, series="old", store=folder / "store", **settings)
    options = "--every", 3600, "--model", "lbp", "--steps", 300, "--device", "cpu"
    service = Service(folder, folder / "inbox", folder / "store", *options, **proxy[0])
    service.launch()
    yield service
    service.kill()


def hold(service, step):
    """Freeze the step's next run once it has begun to show progress, and return its process."""

    def at_work():
        running = [run for run in service.api.runs(step) if run["state_type"] == "RUNNING"]
        shown = [run for run in running if service.api.artifacts(flow_run_id=run["id"])]
        return shown and service.process_of(shown[0])

    (process := until(at_work, 180, step, 0.15)).suspend()
    assert service.api.states(step)[-1] == "RUNNING"
    return process


def shut_down(service, family):
    """As systemd does by default, and a reboot."""
    for process in (*family, service.process):
        with suppress(psutil.NoSuchProcess):
            process.terminate()


def lose_power(service, family):
    service.kill()


def kill_serve_alone(service, family):
    service.process.kill()


def press_ctrl_c(service, family):
    service.process.send_signal(signal.SIGINT)


def restart(service, stop, *held):
    stop(service, family := service.family)
    for process in held:
        with suppress(psutil.NoSuchProcess):
            process.resume()
    assert service.process.wait(90) == (0 if stop in (shut_down, press_ctrl_c) else -9)
    assert_ended(family)
    service.start()


def test_a_stop_while_the_first_start_builds_the_database(service):
    database = service.folder / "fcluster-server/prefect.db"
    until(database.exists)
    service.kill()
    # Whether this kill left a half-built database is chance, so make it one.
    for path in database.parent.glob("prefect.db*"):
        path.unlink()
    with closing(sqlite3.connect(database)) as half_built:
        half_built.execute("create table flow (id text)")
    service.start()
    assert service.api.post("/work_pools/count") == 2


@pytest.mark.parametrize("stop", [shut_down, pytest.param(lose_power, marks=pytest.mark.long)])
def test_a_stop_while_tracking(service, stop):
    restart(service, stop, hold(service, TRACKING))
    assert "CRASHED" in service.api.states(TRACKING)


def test_a_pause_stops_the_work_until_it_is_resumed(service):
    api, held = service.api, hold(service, TRACKING)
    (run,) = api.runs("ingest new")
    process = service.process_of(run)
    pause = {"type": "PAUSED", "name": "Suspended", "state_details": {"pause_reschedule": True}}
    api.post(f"/flow_runs/{run['id']}/set_state", state=pause, force=True)  # as the UI does
    assert_ended([process])
    held.resume()
    assert_ended([held], 60)
    until(lambda: api.states(TRACKING)[-1] == "CANCELLED", 60)
    assert (api.states("ingest new"), api.states("embed new e1")) == (["PAUSED"], [])
    api.post(f"/flow_runs/{run['id']}/resume")


@pytest.mark.parametrize(
    "stop", [kill_serve_alone, pytest.param(shut_down, marks=pytest.mark.long)]
)
def test_a_stop_while_clustering(service, stop):
    restart(service, stop, hold(service, CLUSTERING))
    assert "CRASHED" in service.api.states(CLUSTERING)


def test_ctrl_c_keeps_a_correction_that_had_not_begun_and_a_paused_schedule(service):
    held, scan = hold(service, CLUSTERING), service.api.get("/deployments/name/scan-inbox/fcluster")
    service.api.http.post(f"/deployments/{scan['id']}/pause_deployment").raise_for_status()
    naming = service.api.start("name-person", series="old", person="Person 1", name="Ann")
    (starting := until(lambda: service.process_of(naming), every_s=0.05)).suspend()
    assert service.api.history(naming)[-1] == "PENDING"
    restart(service, press_ctrl_c, held, starting)
    assert service.api.ended(naming)["state_type"] == "COMPLETED"
    assert [row["person_name"] for row in rows(service.store, "old", "people")] == ["Ann"]
    assert service.api.get(f"/deployments/{scan['id']}")["paused"]
    assert "not scanned" in service.said


def test_after_all_that_the_episode_comes_out_once(service):
    (run,) = service.api.runs("ingest new")
    assert service.api.ended(run)["state_type"] == "COMPLETED"
    assert Store(str(service.store)).revisions("new") == [1]
    assert sum(row["tubes"] for row in rows(service.store, "new", "people")) == 18
    assert_tables_agree(service.store, "new")
    assert len(until(lambda: service.api.published("new"))) == 1
    states = service.api.get("/flow_run_states/", flow_run_id=run["id"])
    assert "AwaitingRetry" not in [state["name"] for state in states]  # No attempt was used up.


def test_a_second_server_keeps_out_of_the_folder(service):
    second = Service(service.folder, service.inbox, service.store)
    done = subprocess.run(
        second.command, cwd=service.folder, env=bare_environment(), capture_output=True, timeout=60
    )
    assert (done.returncode, b"Another `fcluster serve`" in done.stderr) == (1, True)


def test_the_proxy_has_seen_nothing(service, proxy):
    assert proxy[1] == []
