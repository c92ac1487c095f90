"""A store that the released code of format 1 has just written, with all that it can hold."""

import json
import os
import shutil
from itertools import count

import pytest

import fcluster
from fcluster_core.demo.staging import Stage
from fcluster_core.series.repair import repair
from fcluster_core.store import commits
from fcluster_core.store.episodes import read_crops
from fcluster_core.store.files import Files
from fcluster_core.store.store import Store
from tests.support.checks import assert_tables_agree, everything, rows, snapshot
from tests.support.faults import contents
from tests.support.films import scene, write_video
from tests.support.released import FORMAT_1, check_out, run_python

pytestmark = pytest.mark.slow

WRITE = """
import sys
from fcluster_core.choices import Choices
from fcluster_core.store import read_tables
from flows import corrections as c
from flows.ingest import ingest

videos, url = sys.argv[1:]
ingest([videos], "old", url, choices=Choices(model="lbp", steps=2, verify=False))

def tubes(episode):
    faces = read_tables(url, "old", ["faces"], episodes=[episode])["faces"]
    return list(dict.fromkeys(faces.sort_by("x1")["tube_id"].to_pylist()))

def split(*some):
    c.move_tubes.fn(url, "old", list(some), "new")
    rows = read_tables(url, "old", ["clusters"])["clusters"].to_pylist()
    return next(row["person_id"] for row in rows if row["tube_id"] == some[0])

c.name_person.fn(url, "old", split(*tubes("guest")), "Evangeline")
c.remove_episode.fn(url, "old", "guest")
c.forget_person.fn(url, "old", split(tubes("pair")[1]))
first, second, third = map(split, tubes("e1")[:3])
c.name_person.fn(url, "old", first, "Zoë")
c.merge_people.fn(url, "old", [first, second])
c.hide_person.fn(url, "old", third)
ingest([], "old", url, retrack=True, choices=Choices(follows_per_s=12))
"""
READ = """
import json, sys
from fcluster_core.store.reader import TABLES, read_tables
tables = read_tables(sys.argv[1], "old", TABLES)
print(json.dumps({name: table.to_pylist() for name, table in tables.items()}, default=str))
"""


@pytest.fixture(scope="module")
def released(tmp_path_factory, photographs, prefect_url):
    folder = tmp_path_factory.mktemp("released")
    code, stage = check_out(FORMAT_1, folder / "code"), Stage(photographs)
    stage.film(folder / "videos/e1.mp4", ["cd", "ce"], 12)
    stage.film(folder / "videos/guest.mp4", ["f"], 12)
    pair = scene((photographs["a"][0], 100, 80), (photographs["b"][0], 185, 80))
    write_video(folder / "videos/pair.mp4", [pair] * 12)
    result = run_python(
        code, WRITE, folder / "videos", folder / "store", PREFECT_API_URL=prefect_url
    )
    assert result.returncode == 0, result.stderr
    return folder


@pytest.fixture
def old(released, tmp_path):
    return shutil.copytree(released / "store", tmp_path / "store", copy_function=os.link)


def margin(url):
    """The brightness of the forgotten face's place in its neighbour's crop."""
    store = Store(str(url))
    image = next(read_crops(store, store.require("old").episodes["pair"]))[1][0].image()
    return image[len(image) // 3 : 2 * len(image) // 3, -len(image) // 6 :].mean()


def assert_migrated(url):
    store = Store(str(url))
    assert (store.format(), store.require("old").format) == (2, 2)
    assert "adapted" not in store.require("old").files
    assert b"Evangeline" not in everything(url)
    assert margin(url) < 5
    assert_tables_agree(url, "old")


def test_it_is_read_as_it_is_and_a_run_that_changes_nothing_writes_nothing(released, old):
    fcluster.run(released / "videos", series="old", store=old)
    before = snapshot(old)
    theirs = json.loads(run_python(released / "code", READ, old).stdout)
    series = fcluster.open(old)["old"]
    ours = {name: series.table(name).to_pylist() for name in theirs}
    for name in ours:  # We give the columns of format 2 as well.
        ours[name] = [{key: row[key] for key in theirs[name][0]} for row in ours[name]]
    assert json.loads(json.dumps(ours, default=str)) == theirs
    assert (Store(str(old)).format(), snapshot(old)) == (1, before)


def test_it_takes_a_new_episode_and_keeps_every_correction(old, photographs, tmp_path):
    before, revision = rows(old, "old", "clusters"), fcluster.open(old)["old"].revision
    assert margin(old) > 60
    assert b"Evangeline" in everything(old)
    video = Stage(photographs).film(tmp_path / "e2.mp4", ["g"], 12)
    assert fcluster.run(video, series="old", store=old).revision == revision + 1
    assert_migrated(old)
    after = [row for row in rows(old, "old", "clusters") if row["episode"] != "e2"]
    assert after == [row | {"revision": revision + 1} for row in before]
    series = fcluster.open(old)["old"]
    assert [series.undo().split()[1] for _ in range(4)] == ["hiding", "merging", "naming", "moving"]


def test_its_tombstones_hold_in_a_retrack_and_in_another_edit(old, photographs, tmp_path):
    def tubes():
        return fcluster.open(old)["old"].table("clusters", episodes="pair")["start_s"].to_pylist()

    fcluster.run(series="old", store=old, retrack=True, follows_per_s=20)
    assert tubes() == [0]
    assert_migrated(old)
    other = scene((photographs["g"][0], 185, 80), seed=1)
    pair = scene((photographs["a"][0], 100, 80), (photographs["b"][0], 185, 80))
    edit = write_video(tmp_path / "pair.mp4", [other] * 25 + [pair] * 12)
    fcluster.run(edit, series="old", store=old, replace=True)
    assert tubes() == [0, 1]


def test_the_released_code_refuses_a_migrated_store(released, old):
    repair(Store(str(old)), "old")
    assert_migrated(old)
    assert "Upgrade fcluster" in run_python(released / "code", READ, old).stderr


def test_a_migration_that_is_killed_at_any_write_loses_nothing(released, tmp_path, monkeypatch):
    def facts(url):
        """Every commit works `review` out anew, and this one tells followers of the scenes."""
        tables = contents(url, "old")
        news = tables["changes"].slice(known)["kind"].to_pylist()
        assert set(news) <= {"episode_changed"}
        return tables | {"review": None, "changes": tables["changes"].slice(0, known)}

    known = len(contents(released / "store", "old")["changes"])
    wanted, install = facts(released / "store"), Files._install
    for writes in count():
        url = shutil.copytree(released / "store", tmp_path / str(writes), copy_function=os.link)
        done = count()

        def die(*arguments, done=done, writes=writes):
            if next(done) == writes:
                raise KeyboardInterrupt
            install(*arguments)

        with monkeypatch.context() as patch:
            patch.setattr(Files, "_install", die)
            try:
                commits.amend(Store(str(url)), "old", lambda series: series, migrate=True)
                break
            except KeyboardInterrupt:
                assert facts(url) == wanted
        assert not repair(Store(str(url)), "old").lost
        assert facts(url) == wanted
        assert_migrated(url)
    assert writes > 15


def test_a_second_writer_during_the_migration_loses_nothing(old, monkeypatch):
    first, second, claim = fcluster.open(old)["old"], fcluster.open(old)["old"], commits._claim
    pending = [lambda: second.name("Zoë", "Zoe")]
    hidden = next(row["person_id"] for row in rows(old, "old", "clusters") if row["hidden"])

    def overtaken(*arguments):
        if pending:
            pending.pop()()
        return claim(*arguments)

    monkeypatch.setattr(commits, "_claim", overtaken)
    first.name(hidden, "Poster")
    assert {"Zoe", "Poster"} <= {row["person_name"] for row in rows(old, "old", "clusters")}
    assert_migrated(old)


def test_lost_crops_do_not_hold_the_migration_up(old):
    store = Store(str(old))
    store.delete(store.require("old").episodes["pair"].files["crops"])
    fcluster.open(old)["old"].name("Zoë", "Zoe")
    (lost,) = repair(store, "old").lost
    assert "--retrack" in lost
    fcluster.run(series="old", store=old, retrack=True)
    assert repair(store, "old").findings == []
    assert_migrated(old)
