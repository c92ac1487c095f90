"""Runs of deployments, carried out in this process as a worker's process would."""

import inspect
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from importlib import import_module
from typing import get_type_hints

import pytest
import yaml
from prefect import get_client
from prefect.flow_engine import run_flow
from prefect.states import Cancelled, Pending

from fcluster_core.series import load_series
from fcluster_core.series.admit import Delivery
from fcluster_core.series.publish import RunOptions
from fcluster_core.store.store import Store
from fcluster_flows import corrections, forms
from fcluster_flows.actors import forget_actor
from fcluster_flows.cluster import cluster_series
from fcluster_flows.episode import track_episode
from fcluster_flows.export import export
from fcluster_flows.ingest import ingest
from fcluster_flows.repair import repair_series
from fcluster_flows.stages import FlowStages
from tests.support.checks import rows, snapshot
from tests.support.places import ROOT
from tests.support.processes import until
from tests.support.server import Api

pytestmark = pytest.mark.slow
DEPLOYMENTS = yaml.safe_load((ROOT / "deploy/prefect.yaml").read_text())["deployments"]


@pytest.fixture
def api(prefect_url):
    return Api(prefect_url)


@pytest.fixture
def submit(api, monkeypatch):
    """Run a flow's deployment with what was typed, and return the ended run."""
    monkeypatch.setenv("FCLUSTER_DEVICE", "cpu")

    def run(flow, **typed):
        with get_client(sync_client=True) as client:
            deployment = client.create_deployment(client.create_flow(flow), "fcluster")
            made = client.create_flow_run_from_deployment(
                deployment, parameters=typed, state=Pending()
            )
        run_flow(flow, flow_run=made, parameters=typed, return_type="state")
        return api.get(f"/flow_runs/{made.id}")

    return run


def failure(api, run):
    """The message of a run that failed, without a traceback in its log."""
    assert run["state_type"] == "FAILED"
    assert "Traceback" not in api.log(run)
    return run["state"]["message"]


def test_what_is_typed_is_stripped_and_a_line_break_inside_is_refused(api, submit, show):
    where = {"store": f" {show.store}\n", "series": "show\n"}
    person = show.person("a")
    run = submit(corrections.name_person, **where, person=f"{person}\r\n", name="Ann\n", shown="\n")
    assert run["state_type"] == "COMPLETED"
    assert "Ann" in [row["person_name"] for row in rows(show.store, "show", "people")]
    for series, cause in (("sh\now", "control character"), ("\n", "empty"), ("SHOW", "too like")):
        run = submit(ingest, videos=[str(show.videos)], **where | {"series": series})
        assert cause in failure(api, run)
    assert Store(str(show.store)).series() == ["show"]


def test_a_form_takes_a_persons_number_and_its_messages_name_no_command(
    api, submit, show, tmp_path
):
    where = {"store": str(show.store), "series": "show"}
    (shown,) = (n for p, n in cast_of(show).numbered.items() if p == show.person("c"))
    run = submit(corrections.name_person, **where, person=shown, name="Cat")
    assert run["state_type"] == "COMPLETED"
    assert cast_of(show).names == {show.person("c"): "Cat"}
    (cast,) = api.artifacts(flow_run_id=run["id"])
    assert cast["data"].count("| Person ") == 1 + 4  # The heading, and those without a name.
    for flow, typed, advice in (
        (corrections.hide_person, {"person": "Person 99"}, "The review app lists them under Cast"),
        (export, {"output": str(tmp_path / "a.vtt")}, "Choose it with the field episodes"),
        (export, {"output": str(show.truth)}, "replace it with the field overwrite"),
    ):
        assert advice in failure(api, submit(flow, **where, **typed))


def cast_of(show):
    return load_series(store := Store(str(show.store)), store.require("show")).cast


def test_a_relative_path_is_refused_at_once(api, submit, show, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    good = {"videos": [str(show.videos)], "series": "show", "store": str(show.store)}
    before = snapshot(tmp_path)
    for bad in ({"store": "out"}, {"videos": ["in"]}, {"choices": {"weights": "w.pt"}}):
        assert "relative path" in failure(api, submit(ingest, **good | bad))
    run = submit(export, store=str(show.store), series="show", output="a.csv")
    assert "relative path a.csv" in failure(api, run)
    assert snapshot(tmp_path) == before


def test_every_field_that_takes_a_path_is_known_to_do_so():
    for module, _, name in (d["entrypoint"].rpartition(".") for d in DEPLOYMENTS):
        function = inspect.unwrap(getattr(import_module(module), name).fn)
        for field, hint in get_type_hints(function, include_extras=True).items():
            text = str(getattr(hint, "__metadata__", ""))
            if "path" in text or "folder" in text:
                assert field in forms.PATH_FIELDS | forms.PHOTOGRAPH_FIELDS, (name, field)


def test_nothing_is_erased_until_its_name_is_typed_again(api, submit, show):
    where, person = {"store": str(show.store), "series": "show"}, show.person("e")
    before = snapshot(show.store)
    for flow, typed in (
        (corrections.forget_person, where | {"person": person}),
        (corrections.remove_episode, where | {"episode": "e2", "confirm": "e1"}),
        (forget_actor, {"store": str(show.store), "actor": "Ann"}),
    ):
        assert "again in the field confirm" in failure(api, submit(flow, **typed))
    assert snapshot(show.store) == before
    run = submit(corrections.remove_episode, **where, episode="e2", confirm="e2\n")
    assert run["state_type"] == "COMPLETED"
    assert list(Store(str(show.store)).require("show").episodes) == ["e1"]


def test_clustering_alone_and_a_repair_each_show_the_cast(api, submit, generate, brief_metric):
    generate.add(e1=[["a", "b"]] * 4)
    generate.add(e2=[["a", "c"]] * 4)
    store = generate.store
    clustered = submit(cluster_series, store=store.url, series="made")
    assert "Published revision 3" in api.log(clustered)
    store.delete(store.require("made").files["map"])
    repaired = submit(repair_series, store=store.url, series="made")
    for run, revision in ((clustered, 3), (repaired, 4)):
        (cast,) = api.artifacts(flow_run_id=run["id"], type="markdown")
        assert cast["description"] == f"Revision {revision}"


def test_what_failed_is_red_and_the_ingest_logs_each_step(api, submit, fcluster, show, tmp_path):
    (tmp_path / "page.mp4").write_text("<html>")
    videos = tmp_path / "page.mp4", show.videos / "e2.mp4"
    where = "--series", "red", "--store", show.store, "--model", "lbp", "--rounds", 1
    fcluster("run", *videos, *where, status=1)
    (tracking,), (run,) = api.runs("track red page"), api.runs("ingest red")
    assert "it is not a video" in failure(api, tracking)
    assert "The other videos are published" in failure(api, run)
    for step in ("Tracking page", "Tracking e2", "Embedding e2", "Clustering", "Added"):
        assert step in api.log(run)

    (tmp_path / "photos").mkdir()
    (tmp_path / "photos/Ann.jpg").write_text("no picture")
    typed = {"store": str(show.store), "series": "show", "folder": str(tmp_path / "photos")}
    assert "Ann.jpg" in failure(api, submit(corrections.name_from_photographs, **typed))


@pytest.mark.parametrize(
    ("step", "is_deleted"), [(track_episode, False), (track_episode, True), (cluster_series, False)]
)
def test_cancelling_the_only_step_cancels_the_ingest(api, submit, show, step, is_deleted):
    with get_client(sync_client=True) as client:
        client.create_deployment(client.create_flow(step), "fcluster")
    is_tracking = step is track_episode
    known = api.runs(name := "track show new" if is_tracking else "cluster show")
    (video := show.store.parent / "new.mp4").write_bytes(b"some video")
    typed = {"videos": [str(video)] * is_tracking, "recluster": not is_tracking}

    def cancel():
        (run,) = until(lambda: [run for run in api.runs(name) if run not in known], 60)
        with get_client(sync_client=True) as client:
            client.set_flow_run_state(run["id"], Cancelled())
            if is_deleted:
                client.delete_flow_run(run["id"])

    with ThreadPoolExecutor(1) as pool:
        cancelling = pool.submit(copy_context().run, cancel)
        run = submit(ingest, series="show", store=str(show.store), **typed)
        cancelling.result()
    assert run["state_type"] == "CANCELLED"
    assert ("Cancelled " + str(video) in api.log(run)) == is_tracking
    assert len([run for run in api.runs(name) if run not in known]) == 1 - is_deleted
    assert Store(str(show.store)).walk("_runs") == []


def test_more_records_than_a_flows_parameters_can_hold_are_published(api, generate):
    refused = generate.episode("e0", [["a"]]).model_copy(
        update={"status": "refused", "reason": "long " * 2000, "files": {}, "video": None}
    )
    delivery = Delivery(episodes={f"e{n}": refused for n in range(60)})
    assert len(delivery.model_dump_json()) > 512 * 1024
    FlowStages(generate.store, "made", None).publish(delivery, generate.recipe, RunOptions())
    assert len(generate.store.require("made").episodes) == 60
    many = ingest.serialize_parameters({"videos": [f"/{'long' * 50}/{n}" for n in range(5000)]})
    assert len(str(many)) < 512 * 1024
