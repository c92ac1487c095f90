"""Actors across the series of one store."""

import hashlib
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from copy import copy
from dataclasses import replace

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image
from pillow_heif import register_heif_opener

import fcluster as api
from fcluster_core.series import load_series
from fcluster_core.series.suggest import suggest_actors
from fcluster_core.store import layout
from fcluster_core.store.actors import change_actors, read_actors
from fcluster_core.store.commits import amend
from fcluster_core.store.role_faces import read_role_faces
from fcluster_core.store.store import Store
from tests.support.checks import assert_tables_agree, everything
from tests.support.library import GeneratedSeries


@pytest.fixture(scope="module")
def made(tmp_path_factory, weights):
    """a and b are in both series, and are linked in the first."""
    store = tmp_path_factory.mktemp("actors") / "store"
    old = GeneratedSeries(store, "old", weights, e1=["ab", "a", "bc", "ac"] * 3)
    new = GeneratedSeries(store, "new", weights, e1=["ad", "b", "bd", "a", "ae"] * 3)
    old.api.name(old.person("a"), "The Doctor")
    old.api.link(old.person("a"), "Ann Lee", external_id="nm1")
    old.api.link(old.person("b"), "Bea Wu")
    return old, new


@pytest.fixture
def both(made, tmp_path):
    store = shutil.copytree(made[0].store.url, tmp_path / "store", copy_function=os.link)
    copies = list(map(copy, made))
    for series in copies:
        series.store, series.characters = Store(str(store)), dict(series.characters)
    return copies


def suggested(series):
    return [(s.person_id, s.actor_name) for s in series.api.suggestions()]


def test_a_new_series_gets_suggestions_and_only_an_operator_links(fcluster, both):
    _, new = both
    a, b, where = new.person("a"), new.person("b"), ("--series", "new", "--store", new.store.url)
    assert suggested(new) == [(a, "Ann Lee"), (b, "Bea Wu")]
    assert len(new.api.table("roles")) == 0
    fcluster("link", "nobody", "--actor", "Typo", *where, status=1)
    for _ in range(2):
        fcluster("link", a, "--actor", "ann lee", *where)
        fcluster("unlink", b, "--actor", "Bea Wu", *where)
    assert (suggested(new), new.api.revision) == ([], 3)
    ann, bea = fcluster("actors", "--store", new.store.url, "--json").json
    assert [(r["series"], r["person_name"]) for r in ann["roles"]] == [
        ("new", None),
        ("old", "The Doctor"),
    ]
    actors, roles = (
        pq.read_table(f"{new.store.url}/{name}").to_pylist() for name in ("actors", "roles")
    )
    assert [tuple(row.values()) for row in actors] == [
        (ann["actor_id"], "Ann Lee", "nm1"),
        (bea["actor_id"], "Bea Wu", None),
    ]
    assert sorted(row["series"] for row in roles) == ["new", "old", "old"]


def test_suggesting_reads_one_small_file_of_each_other_series(both, monkeypatch):
    _, new = both
    state, read, full = load_series(new.store, new.store.require("new")), [], new.store._full
    monkeypatch.setattr(new.store, "_full", lambda path: read.append(path) or full(path))
    assert suggest_actors(new.store, "new", state).suggestions
    assert [path for path in read if "=old" in path] == [layout.public(layout.ROLE_FACES, "old")]


def test_links_and_known_faces_follow_corrections_and_reclustering(both):
    old, new = both
    before, a = suggested(new), old.person("a")
    old.add(recluster=True, e2=["ab", "c"])
    assert suggested(new) == before
    old.api.merge(old.person("c"), a)
    old.api.undo()
    assert a in old.api.table("roles")["person_id"].to_pylist()
    wrong = read_role_faces(old.store)["old"].to_pylist()[0]["tube_id"]
    old.api.move(wrong, to="new")
    assert wrong not in read_role_faces(old.store)["old"]["tube_id"].to_pylist()
    old.api.unlink(a)
    assert suggested(new) == before[1:]
    assert_tables_agree(old.store.url, "old")


def test_search_takes_a_name_a_person_or_an_actor(fcluster, both):
    old, new = both
    store = api.open(old.store.url)
    for query, how in [
        ("the doctor", "name"),
        (old.person("a"), "name"),
        ("nm1", "link"),
        ("Lee", "link"),
    ]:
        found = [(m.person_id, m.found_by) for m in store.search(query)]
        assert found == [(old.person("a"), how), (new.person("a"), "face")]
    new.api.link(new.person("e"), "Ann Lee")
    assert [m.found_by for m in new.api.search("The Doctor")] == ["link", "face"]
    assert (
        "no person or actor" in fcluster("search", "x.jpg", "--store", old.store.url, status=1).err
    )


def test_other_weights_are_never_compared_in_silence(fcluster, both, weights):
    old, new = both
    new.store.keep_weights(
        other := hashlib.sha256(data := weights.read_bytes() + b"\0").hexdigest(), data
    )
    amend(
        new.store,
        "new",
        lambda s: replace(s, recipe=s.recipe.model_copy(update={"weights_sha256": other})),
    )
    assert new.api.table("recipes")["weights_sha256"].to_pylist() == [other]
    with pytest.warns(api.NotComparedWarning, match="in old"):
        assert suggested(new) == []
    result = fcluster("search", "Ann Lee", "--store", old.store.url, "--json")
    assert ([m["series"] for m in result.json], "not compared in new" in result.err) == (
        ["old"],
        True,
    )


def test_forgetting_a_person_takes_their_link_and_an_actor_who_plays_nobody_else(both):
    old, new = both
    new.api.link(new.person("a"), "Ann Lee")
    tubes = [tube for tube, character in old.characters.items() if character in "ab"]
    assert "still in new" in old.api.forget(old.person("a"))
    assert "So is their actor" in old.api.forget(old.person("b"))
    stored = everything(old.store.url)
    assert [t for t in (*tubes, "Bea Wu", "The Doctor", "Ann Lee") if t.encode() in stored] == [
        "Ann Lee"
    ]


def test_an_actor_is_forgotten_in_every_series_as_they_were_shown(fcluster, both, monkeypatch):
    old, new = both
    command = "forget", "--actor", "nm1", "--store", old.store.url
    assert new.person("a") in fcluster(*command, stdin="n\n", status=1).out
    with monkeypatch.context() as patch:
        patch.setattr("typer.confirm", lambda _: new.api.link(new.person("a"), "Ann Lee"))
        assert "Nobody was forgotten" in fcluster(*command, status=1).err
    actor_id = read_actors(old.store).actor("nm1").actor_id
    assert "in new, old" in fcluster(*command, "--yes").out
    tubes = [tube for series in both for tube, who in series.characters.items() if who == "a"]
    stored = everything(old.store.url)
    assert [t for t in (*tubes, actor_id, "Ann Lee", "nm1", "Bea Wu") if t.encode() in stored] == [
        "Bea Wu"
    ]


def test_repair_mends_the_files_of_actors(fcluster, both):
    old, new = both
    before, head = suggested(new), old.store.require("old")
    damaged = [old.store.walk(layout.ACTOR_LISTS)[0], layout.ACTORS, head.files["role_faces"]]
    for path in [*damaged, layout.public(layout.ROLE_FACES, "old")]:
        old.store.write(path, b"garbage")
    assert fcluster("repair", "--series", "old", "--store", old.store.url).out.count(" was ") == 4
    assert suggested(new) == before
    assert pq.read_table(f"{old.store.url}/actors").num_rows == 2


def test_photographs_given_once_suggest_an_actor_until_they_are_forgotten(
    fcluster, show, photographs, tmp_path
):
    register_heif_opener()
    (tmp_path / "actors/Ann Lee").mkdir(parents=True)
    for character, name in (("a", "Ann Lee/1.heic"), ("h", "Hal.png")):
        Image.fromarray(photographs[character][9]).save(tmp_path / "actors" / name)
    for _ in range(2):
        fcluster("actors", "--from", tmp_path / "actors", "--store", show.store)
    (found,) = fcluster("actors", "--suggest", *show.where, "--json").json
    assert (found["person_id"], found["actor_name"]) == (show.person("a"), "Ann Lee")
    for name, left in (("Ann Lee", [1]), ("Hal", [])):
        fcluster("forget", "--actor", name, "--yes", "--store", show.store)
        files = (show.store / layout.PHOTOGRAPHS).glob("*")
        assert [pq.read_metadata(file).num_rows for file in files] == left


def test_writers_at_once_lose_no_actor_and_add_none_twice(store_url):
    def add(number):
        change_actors(Store(store_url), lambda actors: (actors.including(f"A{number % 6}")[0], {}))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add, range(12)))
    names = pq.read_table(pa.BufferReader(Store(store_url).read(layout.ACTORS)))["actor_name"]
    assert names.to_pylist() == [f"A{number}" for number in range(6)]
