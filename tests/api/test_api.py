import re
import shutil
import subprocess
import sys
from datetime import timedelta
from functools import partial
from typing import get_type_hints

import cv2
import pytest

import fcluster
from fcluster_core.series.choices import Choices, plain_type
from fcluster_core.store import read_tables, retention
from fcluster_core.store.retention import KEPT_REVISIONS
from fcluster_core.store.schemas import PUBLIC
from tests.support.films import scene
from tests.support.places import ROOT


@pytest.fixture
def series(show):
    return fcluster.open(show.store)["show"]


@pytest.mark.slow
@pytest.mark.usefixtures("brief_metric")
def test_the_examples_of_the_docs_run(first_run, photographs, weights, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(fcluster, "run", partial(fcluster.run, detector="mtcnn"))  # no download
    (tmp_path / "episodes").mkdir()
    for number in (1, 2):
        shutil.copy(first_run.videos / f"e{number}.mp4", f"episodes/e0{number}.mp4")
    (tmp_path / "facenet.pt").symlink_to(weights)
    (tmp_path / "broken.mp4").write_bytes(b"no video")
    cv2.imwrite("photo.jpg", scene((photographs["a"][0], 100, 80)))
    names = {}
    for example in re.findall(
        r"```python\n(.*?)```", (ROOT / "docs/api.md").read_text("utf-8"), re.DOTALL
    ):
        exec(example, names)
    assert names["match"].person_id == names["lead"]
    assert names["refused"] == ["broken"]
    assert names["house"].table("people")["person_name"][0].as_py() == "Eric Foreman"


def test_reading_a_table_loads_neither_torch_nor_prefect(show):
    read = "fcluster.open(sys.argv[1])['show'].table('people')"
    code = f"import sys, fcluster; {read}; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code, show.store], text=True).split()
    assert "pyarrow" in modules
    assert not {"torch", "prefect", "onnxruntime", "av"} & set(modules)


@pytest.mark.skipif(sys.platform != "linux", reason="counts threads in /proc")
def test_reading_a_table_starts_no_thread_that_could_abort_the_exit(show):
    threads, series = "len(os.listdir('/proc/self/task'))", "fcluster.open(sys.argv[1])['show']"
    read = f"n = {threads}; {series}.table('people'); print({threads} - n)"
    code = f"import os, sys, fcluster; {read}"
    assert subprocess.check_output([sys.executable, "-c", code, show.store]) == b"0\n"


@pytest.mark.parametrize("table", [table for table in PUBLIC if table != "recipes"])
def test_the_filter_on_episodes_holds_for_every_table(series, show, table):
    for character in "abcde" if table == "roles" else "":
        series.link(show.person(character), character)
    whole, part = series.table(table), series.table(table, episodes=["e1"])
    assert part.schema == whole.schema
    assert part == series.table(table, episodes="e1")
    assert part == read_tables(show.store, "show", table, episodes="e1")[table]
    assert series.table(table, episodes=[]) == whole.schema.empty_table()
    if "episode" in whole.column_names:
        assert part.to_pylist() == [row for row in whole.to_pylist() if row["episode"] == "e1"]
    else:
        assert set(part["person_id"].to_pylist()) == set(map(show.person, "abcd"))
    with pytest.raises(fcluster.StoreError, match="no episode 'e3'"):
        series.table(table, episodes=["e1", "e3"])


def test_the_people_of_each_episode_add_up_to_those_of_the_series(series, show):
    def lead(**options):
        return next(
            r
            for r in series.table("people", **options).to_pylist()
            if r["person_id"] == show.person("a")
        )

    first, second, whole = lead(episodes="e1"), lead(episodes="e2"), lead()
    assert (first["tubes"], second["tubes"], first["episodes"]) == (4, 2, 1)
    assert first["screen_time_s"] + second["screen_time_s"] == pytest.approx(whole["screen_time_s"])


def test_a_series_stays_at_its_revision_until_that_is_pruned(series, show, monkeypatch):
    writer, person = series.latest(), show.person("a")
    writer.name(person, "Ann")
    assert (series.revision, writer.revision) == (1, 2)
    assert "Ann" not in series.table("people")["person_name"].to_pylist()
    assert writer.changes(since=1)["kind"].to_pylist() == ["episode_relabelled"] * 2 + [
        "person_named"
    ]
    for number in range(KEPT_REVISIONS):
        writer.name(person, f"Ann {number}")
    assert "Ann" not in series.table("people")["person_name"].to_pylist()
    monkeypatch.setattr(retention, "KEPT_FOR", timedelta(0))
    writer.name(person, "Ann")
    with pytest.raises(
        fcluster.StoreError, match=r"has been pruned. Read the newest, which is 8.$"
    ):
        series.table("people")
    with pytest.raises(fcluster.StoreError, match="does not exist"):
        series.at(9)


def test_forget_erases_only_the_person_that_the_caller_has_seen(series, show):
    first, second = show.person("a"), show.person("b")
    series.latest().merge(first, second)
    for person in (first, second):
        with pytest.raises(fcluster.FclusterError, match="was not forgotten"):
            series.forget(person)
    assert series.latest().forget(second).startswith("Forgotten.")


def test_with_a_server_a_correction_is_a_flow_run(series, show, prefect_url, monkeypatch):
    from prefect import get_client

    def runs():
        with get_client(sync_client=True) as client:
            return {run.id for run in client.read_flow_runs(sort="START_TIME_DESC")}

    before = runs()
    series.hide(show.person("a"))
    assert runs() == before
    monkeypatch.setenv("PREFECT_API_URL", prefect_url)
    assert series.hide(show.person("a"), show=True).endswith("is shown.")
    assert len(runs() - before) == 1


def test_mistakes_are_named(show, tmp_path):
    with pytest.raises(fcluster.StoreError, match="no store at"):
        fcluster.open(tmp_path / "typo")
    with pytest.raises(KeyError, match=r"^There is no series 'shwo'.* It has: show.$"):
        fcluster.open(show.store)["shwo"]
    for wrong in ({"rouds": 2}, {"rounds": 0}, {"people": 0}, {"device": "gpu"}):
        with pytest.raises(fcluster.UsageError, match=next(iter(wrong))):
            fcluster.run(show.videos, series="show", store=show.store, **wrong)


def test_the_typed_settings_are_the_settings():
    types = get_type_hints(fcluster.Settings)
    paths = "weights", "models"
    assert list(types) == list(Choices.model_fields)
    assert all(types[key] | None == plain_type(key) | None for key in types if key not in paths)
