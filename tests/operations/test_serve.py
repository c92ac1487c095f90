"""One `fcluster serve` on S3, with its real server and workers. The tests follow on each other."""

import signal
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import httpx
import psutil
import pyarrow.parquet as pq
import pytest
from playwright.sync_api import TimeoutError as BrowserTimeoutError
from playwright.sync_api import expect

from fcluster_core.demo.staging import Stage
from fcluster_core.store.store import Store
from tests.support.browser import needs_chromium, new_tab
from tests.support.checks import assert_snippets_read, assert_tables_agree, rows
from tests.support.places import CACHE, ROOT
from tests.support.processes import (
    assert_ended,
    bare_environment,
    kill_tree,
    until,
)
from tests.support.review import signed_in
from tests.support.s3 import SECRET
from tests.support.service import Service

pytestmark = pytest.mark.slow

NAME = "*A* | <b>B</b> [c](http://example.com) www.example.com ![](x) \\"


@pytest.fixture(scope="module")
def film(tmp_path_factory, photographs):
    folder, stage = tmp_path_factory.mktemp("films"), Stage(photographs)
    return lambda *script: stage.film(folder / "v.mp4", script, 10).read_bytes()


@pytest.fixture(scope="module")
def service(tmp_path_factory, s3, film):
    folder = tmp_path_factory.mktemp("serve")
    inbox, store = s3.folder(), s3.folder()
    s3.put(f"{inbox}/007/", b"")  # a folder, as an S3 console makes one
    s3.put(f"{inbox}/007/S01/e1.mp4", film("ab", "a"))
    s3.put(f"{inbox}/007/page.mp4", b"<html>404</html>")
    options = "--every", 60, "--model", "lbp", "--rounds", 1
    other_server = "http://127.0.0.1:9/not-this-one"
    service = Service(folder, inbox, store, *options, PREFECT_API_URL=other_server)
    try:
        service.start()
        yield service
    finally:
        service.kill()


def test_the_server_is_closed_to_strangers_and_other_sites(service):
    flows = f"{service.url}/api/flows/filter"
    assert httpx.post(flows).status_code == 401
    assert httpx.post(flows, auth=("admin", "admin")).status_code == 401
    asking = {"Origin": "https://example.com", "Access-Control-Request-Method": "POST"}
    assert "access-control-allow-origin" not in httpx.options(flows, headers=asking).headers
    listening = {
        connection.laddr.ip
        for process in psutil.Process(service.process.pid).children()
        for connection in process.net_connections()
        if connection.status == "LISTEN"
    }
    assert listening == {"127.0.0.1"}
    for name in ("login", "review-secret"):
        assert stat.S_IMODE((service.folder / "fcluster-server" / name).stat().st_mode) == 0o600


def test_a_video_in_the_inbox_comes_out_as_parquet_and_a_bad_one_says_why(service):
    (run,) = until(lambda: service.api.runs("ingest 007"))
    run = service.api.ended(run)
    assert run["state_type"] == "FAILED"
    assert "page.mp4: it is not a video" in run["state"]["message"]
    assert_snippets_read(service.store, "007", "S01/e1")
    assert_tables_agree(service.store, "007")
    assert [row["tubes"] for row in rows(service.store, "007", "people")] == [2, 1]
    steps = ["track 007 S01/e1", "track 007 page", "embed 007 S01/e1", "cluster 007"]
    runs = [run for name in steps for run in service.api.runs(name)]
    assert [run["work_pool_name"] for run in runs] == ["cpu", "cpu", "gpu", "gpu"]
    assert [a["data"] for a in service.api.artifacts(flow_run_id=runs[0]["id"])] == [100]
    assert until(lambda: service.api.published("007")) == [
        {"store": service.store, "series": "007", "revision": 1}
    ]


def test_the_example_job_runs_on_a_publish(service, tmp_path):
    environment = bare_environment(
        PREFECT_API_URL=f"{service.url}/api",
        PREFECT_API_AUTH_STRING=service.login,
        PREFECT_HOME=tmp_path,
        PREFECT_RUNNER_POLL_FREQUENCY=1,
        DO_NOT_TRACK=1,
    )
    command = [sys.executable, "examples/screen_time.py", tmp_path]
    job = subprocess.Popen(command, cwd=ROOT, env=environment)
    try:
        until(lambda: len(service.api.post("/automations/filter")) == 1)
        lead = rows(service.store, "007", "people")[0]["person_id"]
        naming = service.api.start("name-person", series="007", person=lead, name=NAME)
        assert service.api.ended(naming)["state_type"] == "COMPLETED"
        (run,) = until(lambda: service.api.runs("screen time of 007"))
        assert service.api.ended(run)["state_type"] == "COMPLETED"
    finally:
        kill_tree(job.pid)
        job.wait()
    assert run["parameters"]["revision"] == 2
    totals = pq.ParquetFile(tmp_path / "series=007/part-0.parquet").read().to_pylist()
    assert {row["person_name"]: round(row["screen_time_s"], 3) for row in totals} == {
        NAME: 0.8,
        None: 0.4,
    }


def submit(tab):
    """Whether the click started a run. A form that is still busy sends nothing."""
    try:
        with tab.expect_response("**/create_flow_run", timeout=20_000) as response:
            tab.get_by_role("button", name="Submit").click()
    except BrowserTimeoutError:
        return False
    assert response.value.ok, response.value.text()
    return True


def open_form(tab, service, name):
    deployment = service.api.get(f"/deployments/name/{name}")
    tab.goto(f"{service.url}/v2/deployments/deployment/{deployment['id']}/run")
    return tab.get_by_role("tabpanel", name="Form")


def test_the_form_works_while_the_database_is_busy(service):
    deployment = service.api.get("/deployments/name/ingest/fcluster")["id"]
    later = {"type": "SCHEDULED", "state_details": {"scheduled_time": "2200-01-01T00:00:00Z"}}
    body = {"parameters": {"series": "later", "videos": []}, "state": later}
    with httpx.Client(
        auth=tuple(service.login.split(":")), timeout=60
    ) as http:  # It never retries.
        url = f"{service.url}/api/deployments/{deployment}/create_flow_run"
        with ThreadPoolExecutor(8) as pool:
            answers = list(pool.map(lambda _: http.post(url, json=body), range(24)))
    assert {answer.status_code for answer in answers} == {201}


@needs_chromium
def test_a_run_started_from_the_form_shows_the_cast(service):
    shots = CACHE / "screenshots"
    with new_tab() as tab:
        tab.set_default_timeout(120_000)
        tab.set_viewport_size({"width": 1280, "height": 1100})
        tab.goto(service.url)
        tab.get_by_role("textbox").fill(service.login)
        tab.get_by_role("button", name="Login").click()
        tab.wait_for_url("**/dashboard*")
        tab.goto(f"{service.url}/v2/deployments")
        expect(tab.get_by_role("row").nth(1)).to_contain_text("1 Add episodes", timeout=120_000)
        tab.screenshot(path=shots / "deployments.png")

        person = rows(service.store, "007", "people")[0]["person_id"]
        for flow, typed in (("forget-person", person), ("export", "cast.csv")):
            fields = open_form(tab, service, f"{flow}/fcluster").get_by_role("textbox")
            fields.nth(1).fill("007")
            fields.nth(2).fill(typed)
            until(lambda: submit(tab), 90, "the form to start a run")

        form = open_form(tab, service, "ingest/1 Add episodes")
        form.get_by_role("button", name="Add item").first.click()
        form.get_by_role("textbox").nth(0).fill(f"{service.inbox}/007/S01/e1.mp4")
        form.get_by_role("textbox").nth(1).fill("007")
        form.get_by_role("textbox").nth(1).press("Enter")
        assert form.get_by_role("textbox").nth(2).input_value() == service.store
        tab.screenshot(path=shots / "form.png")
        until(lambda: submit(tab), 90, "the form to start a run")

        for name, cause in (("forget a person in 007", "confirm"), ("export from 007", "relative")):
            (run,) = until(lambda name=name: service.api.runs(name))
            assert cause in service.api.ended(run)["state"]["message"]
        run = service.api.ended(until(lambda: service.api.runs("ingest 007")[1:])[0])
        assert run["parameters"]["series"] == "007\n"
        assert run["state_type"] == "COMPLETED", run["state"]["message"]
        (artifact,) = service.api.artifacts(flow_run_id=run["id"])
        tab.goto(service.address("Cast"))
        tab.get_by_role("link").filter(has_text="cast-007").first.click()
        tab.get_by_role("link", name=artifact["id"][:8]).click()
        table = tab.get_by_role("table")
        table.wait_for()
        tab.screenshot(path=shots / "cast.png")
        widths = table.locator("img").evaluate_all("all => all.map(i => i.naturalWidth)")
        assert widths == [96, 96]
        assert NAME in table.inner_text().replace("\u2060", "")
        assert table.locator("a, b, em").count() == 0
        link = tab.get_by_role("link", name="review app").get_attribute("href")
        assert link == f"{service.address('Review')}/cast?series=007"


def test_a_correction_in_the_review_app_is_announced(service):
    app = signed_in(service.address("Review"), service.review_secret, "007")
    _, guest = (row["person_id"] for row in rows(service.store, "007", "people"))
    app.do("name", {"subjects": app.subjects(service.store, guest), "name": "Guest"})
    (run,) = until(lambda: service.api.runs("corrections of 007 in the review app"))
    assert service.api.ended(run)["state_type"] == "COMPLETED"
    (artifact,) = service.api.artifacts(flow_run_id=run["id"])
    assert "Guest" in artifact["data"]
    revision = Store(service.store).require("007").revision
    until(lambda: revision in [event["revision"] for event in service.api.published("007")])


def test_a_run_whose_workers_are_killed_is_taken_up_and_keeps_its_stages(service, s3, film):
    api, before = service.api, len(service.api.runs("ingest 007"))
    s3.put(f"{service.inbox}/007/e2.mp4", film("ac", "b"))
    api.start("scan-inbox")  # The scan that takes the crashed run up is the schedule's.
    until(lambda: api.states("embed 007 e2") == ["RUNNING"])
    for worker in service.workers:
        kill_tree(worker.pid)
    prefix = f"{service.store.split('/', 3)[3]}/crops/series=007/episode=e2/"
    crops = s3.client.list_objects_v2(Bucket="bucket", Prefix=prefix)["Contents"]

    until(lambda: api.states("ingest 007")[before:] == ["COMPLETED"], 400)
    run = api.runs("ingest 007")[before]
    assert run["parameters"]["only"] == ["e2"]  # neither the good file nor the refused one again
    assert [s for s in api.history(run) if s in ("RUNNING", "CRASHED")] == [
        "RUNNING",
        "CRASHED",
        "RUNNING",
    ]
    assert api.states("embed 007 e2") == ["CRASHED", "COMPLETED"]
    assert s3.client.list_objects_v2(Bucket="bucket", Prefix=prefix)["Contents"] == crops
    assert {row["episode"] for row in rows(service.store, "007", "clusters")} == {"S01/e1", "e2"}
    assert_tables_agree(service.store, "007")
    api.start("scan-inbox")
    until(lambda: not Store(service.store).walk("_runs"))


def test_ctrl_c_stops_everything_and_leaves_no_secret_behind(service):
    family = service.family
    service.process.send_signal(signal.SIGINT)
    assert service.process.wait(90) == 0
    assert_ended(family)
    for path in [service.folder / "out", *(service.folder / "fcluster-server").glob("*.*")]:
        if path.name != "env.sh":
            for secret in (SECRET, service.review_secret, service.login.partition(":")[2]):
                assert secret.encode() not in path.read_bytes(), path
