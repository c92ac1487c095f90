"""A store that a release wrote opens, whole, in every later one."""

import json
import shutil
from pathlib import Path

import pytest

from fcluster_core.demo.staging import Stage
from fcluster_core.store import layout
from fcluster_core.store.store import Store
from tests.support.checks import assert_tables_agree, rows, snapshot
from tests.support.sample_store import tables_of


def test_a_store_of_format_1_opens_and_grows(fcluster, photographs, tmp_path):
    """Its crops are noise, embedded with LBP. It has had a name, a split and a forget."""
    store = tmp_path / "store"
    shutil.unpack_archive(Path(__file__).with_name("format-1.zip"), store)
    assert_tables_agree(store, "old")
    assert [(row["person_name"], row["tubes"]) for row in rows(store, "old", "people")] == [
        ("Zoë", 2),
        (None, 1),
    ]
    (moved,) = (row["tube_id"] for row in rows(store, "old", "clusters") if not row["person_name"])
    fcluster("report", "--store", store)
    worked_out = {name: rows(store, "old", name) for name in ("scenes", "recipes", "screen_time")}
    assert all(worked_out.values())
    assert Store(str(store)).format() == 1
    fcluster("repair", "--store", store)
    for name, before in worked_out.items():
        after = rows(store, "old", name)
        assert [row | {"revision": 0} for row in after] == [row | {"revision": 0} for row in before]

    video = Stage(photographs).film(tmp_path / "e2.mp4", ["a"], 10)
    fcluster("run", video, "--series", "old", "--store", store)
    fcluster("run", "--store", store, "--recluster")
    assert "Undid moving" in fcluster("undo", "--store", store).out
    tubes = {row["tube_id"]: row for row in rows(store, "old", "clusters")}
    assert len(tubes) == 4
    assert tubes[moved]["person_name"] == "Zoë"
    assert [row["person_name"] for row in tubes.values() if row["episode"] == "e2"] == [None]
    assert_tables_agree(store, "old")


def test_a_store_of_format_2_opens_whole_and_grows(fcluster, photographs, tmp_path):
    """tests/support/sample_store.py wrote it, with the tables that it had then."""
    shutil.unpack_archive(Path(__file__).with_name("format-2.zip"), tmp_path)
    store, then = tmp_path / "store", json.loads((tmp_path / "tables.json").read_text())
    now = tables_of(store)
    for name, table in then.items():
        assert [{column: row[column] for column in table[0]} for row in now[name]] == table
    assert_tables_agree(store, "old")
    assert fcluster("repair", "--store", store).out == "old is whole.\n"
    assert "Undone" in fcluster("redo", "--store", store).out

    video = Stage(photographs).film(tmp_path / "e3.mp4", ["a"], 10)
    fcluster("run", video, "--series", "old", "--store", store, "--recluster")
    assert {"Zoë", "Undone"} <= {row["person_name"] for row in rows(store, "old", "people")}
    assert len(rows(store, "old", "clusters")) == len(then["clusters"]) + 1
    assert len(rows(store, "old", "roles")) == 1
    assert_tables_agree(store, "old")


@pytest.mark.parametrize(
    "change",
    [
        lambda manifest: manifest.update(format=3, files="of another shape"),
        lambda manifest: manifest.update(actors={}),
        lambda manifest: manifest["files"].update(voices="a/path"),
        lambda manifest: manifest["recipe"].update(model="a later one"),
        lambda manifest: manifest["recipe"]["tracking"].update(detector="a later one"),
    ],
)
def test_a_manifest_of_a_newer_version_is_not_called_corrupt(fcluster, show, change):
    store, path = Store(str(show.store)), layout.manifest("show", 1)
    change(manifest := json.loads(store.read(path)))
    for copy in (path, path + layout.SPARE):
        store.write(copy, json.dumps(manifest).encode())
    before = snapshot(show.store)
    for command in ("status", "repair", "undo"):
        assert "written by a newer fcluster" in fcluster(command, *show.where, status=1).err
    assert snapshot(show.store) == before
