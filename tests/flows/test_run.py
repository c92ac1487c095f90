"""From video to Parquet, through Prefect."""

import os
import shutil
import subprocess
import sys
import time
from collections import Counter

import pyarrow as pa
import pytest
import torch
from prefect import get_client
from prefect.client.schemas.filters import FlowRunFilter

from fcluster_core.clustering import adaptation
from fcluster_core.clustering.joint import JointClustering
from fcluster_core.demo.staging import Stage
from fcluster_core.series import embed, track
from fcluster_core.series.cluster import Clusterer
from fcluster_core.store import layout, read_tables
from fcluster_core.store.models import read_round
from fcluster_core.store.store import Store
from tests.support.checks import assert_tables_agree, people_of, rows, snapshot
from tests.support.films import backdrop, write_video

pytestmark = pytest.mark.slow


def test_facenet_finds_exactly_the_scripts_people(fcluster, first_run):
    scores = fcluster("evaluate", *first_run.where, "--truth", first_run.truth, "--json").json
    assert (
        scores["bcubed_f"],
        scores["people_found"],
        scores["boxes_found"],
        scores["tubes_per_track"],
    ) == (1, 5, 1, 1)
    assert_tables_agree(first_run.store, "show")


def test_the_tables_say_who_is_on_screen_when(first_run):
    lead = first_run.person("a")
    stretches = [r for r in rows(first_run.store, "show", "appearances") if r["person_id"] == lead]
    assert [(r["episode"], round(r["start_s"], 3), round(r["end_s"], 3)) for r in stretches] == [
        ("e1", 0, 1.8),
        ("e1", 3, 3.6),
        ("e2", 0, 0.6),
        ("e2", 1.8, 2.4),
    ]
    episode = rows(first_run.store, "show", "episodes")[0]
    assert [episode[key] for key in ("status", "frames", "frame_rate", "width", "height")] == [
        "ok",
        90,
        25,
        640,
        360,
    ]
    assert len(rows(first_run.store, "show", "shots")) == 11
    embeddings = read_tables(first_run.store, "show", ["embeddings"])["embeddings"]
    assert embeddings.schema.field("embedding").type == pa.list_(pa.float32(), 512)
    assert first_run.output.index(lead) < first_run.output.index(first_run.person("e"))
    assert first_run.output.splitlines()[-1].endswith("report.html")


def test_face_data_lies_only_in_its_folders(first_run):
    for path in snapshot(first_run.store):
        if path.relative_to(first_run.store).parts[0] not in layout.FACE_DATA:
            data = path.read_bytes()
            assert not any(
                mark in data
                for mark in (b"JFIF", b"image/jpeg", b"quality\x18embedding", b"data.pkl")
            )
            assert len(data) < 30_000


def test_each_stage_is_a_flow_and_each_round_a_task(first_run):
    deadline = time.monotonic() + 60  # the server records task runs a moment later
    with get_client(sync_client=True) as client:
        names = {
            run.name
            for run in client.read_flow_runs(flow_run_filter=FlowRunFilter(name={"like_": "show"}))
        }
        assert names >= {"ingest show", "track show e1", "embed show e2", "cluster show"}
        wanted = {f"round {t}" for t in range(4)}
        while wanted - {
            run.name
            for run in client.read_task_runs(
                flow_run_filter=FlowRunFilter(name={"any_": ["cluster show"]})
            )
        }:
            assert time.monotonic() < deadline
            time.sleep(0.5)


def test_a_second_run_writes_nothing_and_needs_no_weights(fcluster, show):
    before = snapshot(show.store)
    assert "nothing changed" in fcluster("run", show.videos, *show.where).out
    assert snapshot(show.store) == before


def test_a_fresh_store_gets_the_same_result_from_a_bare_command(first_run, weights, tmp_path):
    """With no server configured, from another folder, and with the default store."""
    shutil.copytree(first_run.videos, tmp_path / "show")
    environment = {
        k: v for k, v in os.environ.items() if not k.startswith(("PREFECT_", "DO_NOT_TRACK"))
    } | {"PREFECT_HOME": str(tmp_path / "home")}
    command = [sys.executable, "-m", "fcluster", "run", "show", "--weights", weights]
    done = subprocess.run(
        command,
        cwd=tmp_path,
        env=environment,
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stderr) == (0, "")
    tables = ["faces", "shots", "embeddings", "clusters", "people", "appearances", "person_ids"]
    assert read_tables(tmp_path / "fcluster-store", "show", tables) == read_tables(
        first_run.store, "show", tables
    )
    again = [sys.executable, "-X", "importtime", *command[1:]]
    done = subprocess.run(again, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert "nothing changed" in done.stdout
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert loaded & {"pyarrow", "torch", "prefect", "av", "sklearn"} == {"pyarrow"}


@pytest.mark.parametrize(
    ("script", "sizes"),
    [
        (["a"], [1]),
        (["b"] * 10, [10]),
        (["c", "d"] * 5, [5, 5]),
        (["e", "f", "g", "e", "f", "e"], [3, 2, 1]),
    ],
    ids=["one tube", "one speaker", "two who alternate", "never together"],
)
def test_videos_without_cannot_links(fcluster, photographs, weights, tmp_path, script, sizes):
    video = Stage(photographs).film(tmp_path / "v.mp4", script, 10)
    fcluster("run", video, "--store", tmp_path / "out", "--weights", weights)
    assert [row["tubes"] for row in rows(tmp_path / "out", "v", "people")] == sizes
    assert_tables_agree(tmp_path / "out", "v")


def test_a_video_without_faces_is_a_success_with_empty_tables(fcluster, tmp_path):
    video = write_video(tmp_path / "v.mp4", [backdrop(0)] * 10)
    assert "0 people" in fcluster("run", video, "--store", tmp_path / "out", "--model", "lbp").out
    assert rows(tmp_path / "out", "v", "episodes")[0]["status"] == "ok"
    assert rows(tmp_path / "out", "v", "clusters") == rows(tmp_path / "out", "v", "faces") == []
    assert_tables_agree(tmp_path / "out", "v")


def test_a_missing_file_is_one_message_and_no_store(fcluster, tmp_path):
    result = fcluster("run", tmp_path / "gone.mp4", "--store", tmp_path / "out", status=1)
    assert (result.out, result.err) == (
        "",
        f"Refused {tmp_path}/gone.mp4: there is no such file or folder.\n",
    )
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("content", [None, b"not a checkpoint"])
def test_unusable_weights_are_one_message_and_no_store(fcluster, first_run, tmp_path, content):
    if content:
        (tmp_path / "w.pt").write_bytes(content)
    result = fcluster(
        "run",
        first_run.videos,
        "--store",
        tmp_path / "out",
        "--weights",
        tmp_path / "w.pt",
        status=1,
    )
    assert (result.out, result.err.count("\n"), "w.pt" in result.err) == ("", 1, True)
    assert not (tmp_path / "out").exists()


def test_a_file_that_is_not_video_is_refused_and_the_rest_go_on(
    fcluster, photographs, weights, tmp_path
):
    (page := tmp_path / "page.mp4").write_text("<html>404</html>")
    where = "--series", "s", "--store", tmp_path / "out"
    result = fcluster("run", page, *where, "--weights", weights, status=1)
    assert (result.out, result.err.count("\n"), "page.mp4: it is not a video" in result.err) == (
        "",
        1,
        True,
    )
    assert not (tmp_path / "out/models").exists()

    fcluster(
        "run",
        page,
        Stage(photographs).film(tmp_path / "good.mp4", ["ab"], 10),
        *where,
        "--model",
        "lbp",
        status=1,
    )
    assert [row["status"] for row in rows(tmp_path / "out", "s", "episodes")] == ["ok", "refused"]
    assert len(rows(tmp_path / "out", "s", "people")) == 2


def test_a_number_of_people_is_met_or_refused_with_the_least_possible(fcluster, show):
    assert (
        "least possible is 3"
        in fcluster("run", show.videos, *show.where, "--people", 2, status=1).err
    )
    assert Store(str(show.store)).revisions("show") == [1]
    fcluster("run", show.videos, *show.where, "--people", 4)
    clusters = rows(show.store, "show", "clusters")
    assert len({row["person_id"] for row in clusters}) == 4
    assert (
        max(
            Counter((row["episode"], row["start_s"], row["person_id"]) for row in clusters).values()
        )
        == 1
    )
    assert "nothing changed" in fcluster("run", show.videos, *show.where, "--people", 4).out


def test_a_run_that_fails_keeps_its_finished_stages_and_rounds(
    fcluster, first_run, weights, tmp_path, monkeypatch
):
    calls, broken, real = [], [True], JointClustering.round

    def flaky(self, t, *arguments):
        calls.append(t)
        if t == 2 and broken:
            raise OSError("the device fell off the bus")
        return real(self, t, *arguments)

    monkeypatch.setattr(JointClustering, "round", flaky)
    command = "run", first_run.videos, "--series", "show", "--store", tmp_path, "--weights", weights
    assert "fell off" in fcluster(*command, status=1).err
    assert not (tmp_path / "faces").exists()

    broken.clear()
    monkeypatch.setattr(track, "open_video", None)
    monkeypatch.setattr(embed, "read_crops", None)
    fcluster(*command)
    assert calls == [0, 1, 2, 2, 2, 2, 3]
    assert rows(tmp_path, "show", "clusters") == rows(first_run.store, "show", "clusters")
    assert not Store(str(tmp_path)).walk(layout.rounds("show"))


@pytest.mark.parametrize(
    ("depth", "least", "most"), [("last-layer", 2, 2), ("last-block", 4, 20), ("all", 250, 300)]
)
def test_the_chosen_depth_is_trained(fcluster, show, monkeypatch, depth, least, most):
    for name in (
        "NEGATIVE_PAIRS",
        "OTHER_TUBES",
    ):  # a full batch through it all takes half a minute
        monkeypatch.setattr(adaptation, name, 2)
    before, store = people_of(show.store, "show"), Store(str(show.store))
    embeddings = read_tables(show.store, "show", ["embeddings"])
    # The last round's checkpoint holds the adapted weights.
    monkeypatch.setattr(Clusterer, "discard_checkpoints", lambda _: None)
    states, seen = [], set()
    for rate in (1e-5, 2e-5):
        fcluster(
            "run",
            *show.where,
            "--recluster",
            "--depth",
            depth,
            "--rounds",
            1,
            "--steps",
            1,
            "--learning-rate",
            rate,
        )
        (path,) = {p for p in store.walk(layout.rounds("show")) if p.endswith("-1.pt")} - seen
        seen.add(path)
        states.append(read_round(store, path).weights)
        if depth == "all":
            break  # a second pass through the whole network would only cost time
    assert least <= len(states[0]) <= most
    assert len(states) == 1 or not any(
        torch.equal(states[0][name], states[1][name]) for name in states[0]
    )
    assert people_of(show.store, "show") == before
    assert read_tables(show.store, "show", ["embeddings"]) == embeddings


def test_the_demo_finds_its_cast_without_weights(fcluster, tmp_path):
    output = fcluster("demo", "--folder", tmp_path).out
    assert "much weaker" in output
    assert output.endswith("report.html\n")
    assert (
        fcluster(
            "evaluate", "--store", tmp_path / "store", "--truth", tmp_path / "truth.csv", "--json"
        ).json["bcubed_f"]
        > 0.85
    )
