import shutil

import numpy as np
import pytest
import typer

from fcluster_core.demo.staging import Stage
from fcluster_core.series import correct, erase, track
from fcluster_core.store import commits, layout
from fcluster_core.store.episodes import read_crops
from fcluster_core.store.store import Store
from tests.support.checks import assert_tables_agree, everything, people_of, rows, snapshot
from tests.support.films import scene, write_video

pytestmark = pytest.mark.usefixtures("brief_metric")


def test_forget_erases_every_trace_and_nobody_else(fcluster, show):
    person, tubes, others = show.person("b"), show.tubes("b"), people_of(show.store, "show")
    fcluster("name", *show.where, person, "Bartholomew")
    fcluster("name", *show.where, show.person("a"), "Ann")
    fcluster("report", *show.where)
    store = Store(str(show.store))
    store.write(layout.rounds("show") + "/died/round-0.pt", b"trained on them")
    jpeg = next(read_crops(store, store.require("show").episodes["e1"], tubes))[1][0].jpeg
    traces = [b"Bartholomew", repr(jpeg).encode(), *(tube.encode() for tube in tubes)]
    held = everything(show.store)
    assert all(trace in held for trace in traces)

    result = fcluster("forget", *show.where, "Bartholomew", stdin="y\n")
    assert all(
        words in result.out
        for words in (
            "5 tubes in e1, e2",
            "near match",
            "exports",
            "versioned bucket",
            "yet to be added",
        )
    )
    held = everything(show.store)
    assert not any(trace in held for trace in traces)
    assert [path.parent.name for path in show.store.rglob("*.pt")] == ["weights"]
    assert not list(show.store.rglob("*.html"))
    assert people_of(show.store, "show") == {tube: p for tube, p in others.items() if p != person}
    assert [
        row["kind"] for row in rows(show.store, "show", "changes") if row["person_id"] == person
    ] == ["person_forgotten"]
    assert_tables_agree(show.store, "show")
    assert "Undid naming" in fcluster("undo", *show.where).out
    fcluster("undo", *show.where, status=1)
    fcluster("report", *show.where)


@pytest.mark.parametrize(
    "flags",
    [[], ["--recluster"], ["--retrack", "--follows-per-s", 12]],
    ids=["scan", "recluster", "retrack"],
)
@pytest.mark.slow
def test_no_later_run_brings_a_forgotten_person_back(fcluster, show, flags):
    fcluster("forget", *show.where, show.person("b"), "--yes")
    fcluster("run", show.videos, *show.where, *flags)
    assert set(show.characters.values()) == set("acde")


def test_a_forgotten_face_is_blacked_out_of_its_neighbours_crops(
    fcluster, photographs, detector, tmp_path
):
    image = scene((photographs["a"][0], 100, 80), (photographs["b"][0], 185, 80))
    fcluster(
        "run",
        write_video(tmp_path / "v.mp4", [image] * 10),
        "--store",
        tmp_path / "out",
        "--model",
        "lbp",
    )
    store = Store(str(tmp_path / "out"))
    faces = rows(store.url, "v", "faces")
    left, right = (pick(faces, key=lambda row: row["x1"])["tube_id"] for pick in (min, max))

    def left_crop():
        return next(read_crops(store, store.require("v").episodes["v"], [left]))[1][0].image()

    before = left_crop()
    fcluster("forget", "--store", store.url, people_of(store.url, "v")[right], "--yes")
    after, side = left_crop(), len(before)
    neighbour, own = np.s_[side // 3 : 2 * side // 3, -side // 6 :], np.s_[:, : side // 2]
    assert after[neighbour].mean() < 3 < 60 < before[neighbour].mean()
    assert np.abs(after[own].astype(int) - before[own]).mean() < 2


def test_forget_first_shows_the_near_matches(fcluster, show):
    person = show.person("a")
    fcluster("move", *show.where, show.tubes("a")[0], "--to", "new")
    twin = people_of(show.store, "show")[show.tubes("a")[0]]
    before = snapshot(show.store)
    assert (
        f"person {twin} of series show"
        in fcluster("forget", *show.where, person, stdin="n\n", status=1).out
    )
    assert "--yes" in fcluster("remove", *show.where, "e1", status=1).err
    assert snapshot(show.store) == before


def test_the_next_command_finishes_a_forget_that_was_cut_short(fcluster, show, monkeypatch):
    tube = show.tubes("b")[0].encode()

    def die(*_):
        raise OSError("killed")

    with monkeypatch.context() as patch:
        patch.setattr(commits, "tidy", die)
        fcluster("forget", *show.where, show.person("b"), "--yes", status=1)
    assert tube in everything(show.store)
    fcluster("status", *show.where)
    assert tube not in everything(show.store)


@pytest.mark.slow
def test_a_removed_episode_leaves_nothing_and_stays_out(fcluster, show, tmp_path):
    only_there = show.person("e")
    fcluster("remove", *show.where, "e2", "--yes")
    assert not [path for path in snapshot(show.store) if "episode=e2" in str(path)]
    assert {"series": "show", "person_id": only_there, "current_id": None} in rows(
        show.store, "show", "person_ids"
    )
    renamed = shutil.copy(show.videos / "e2.mp4", tmp_path / "renamed.mp4")
    assert fcluster("run", show.videos, renamed, *show.where).out.count("it was removed") == 2
    assert [row["episode"] for row in rows(show.store, "show", "episodes")] == ["e1"]
    assert_tables_agree(show.store, "show")
    fcluster("run", show.videos, *show.where, "--replace")
    assert show.person("e") != only_there


def test_a_name_goes_with_the_persons_only_episode(fcluster, show):
    guest = show.person("e")
    fcluster("name", *show.where, guest, "Evangeline")
    fcluster("remove", *show.where, "e2", "--yes")
    assert "Evangeline" not in fcluster("status", *show.where).out
    assert b"Evangeline" not in everything(show.store)
    fcluster("forget", *show.where, guest, "--yes")
    assert_tables_agree(show.store, "show")


@pytest.mark.slow
def test_a_person_whose_footage_was_replaced_can_still_be_forgotten(
    fcluster, show, photographs, tmp_path
):
    fcluster("name", *show.where, show.person("e"), "Evangeline")
    tube = show.tubes("e")[0].encode()
    edit = Stage(photographs).film(tmp_path / "e2.mp4", ["ab"], 15)
    fcluster("run", edit, *show.where, "--replace")
    assert "Evangeline" not in fcluster("status", *show.where).out
    assert tube in everything(show.store)  # in an older revision
    fcluster("forget", *show.where, "evangeline", "--yes")
    held = everything(show.store)
    assert b"Evangeline" not in held
    assert tube not in held


def test_a_name_that_was_first_given_to_the_wrong_person_is_erased_too(fcluster, show):
    for character, name in ("a", "Bartholomew"), ("a", "Ann"), ("b", "Bartholomew"):
        fcluster("name", *show.where, show.person(character), name)
    fcluster("forget", *show.where, "Bartholomew", "--yes")
    assert b"Bartholomew" not in everything(show.store)
    assert "Ann" in fcluster("people", *show.where).out


@pytest.mark.parametrize("order", ["ae", "ea"])
def test_a_merge_while_forget_waits_at_its_prompt_erases_nobody(fcluster, show, monkeypatch, order):
    shown, other = map(show.person, order)
    tubes = set(people_of(show.store, "show"))

    def merge_then_agree(_):
        return correct.merge_people(
            correct.StoredSeries(Store(str(show.store)), "show"), [shown, other]
        )

    monkeypatch.setattr(typer, "confirm", merge_then_agree)
    assert "was not forgotten" in fcluster("forget", *show.where, shown, status=1).err
    assert set(people_of(show.store, "show")) == tubes


@pytest.mark.slow
def test_a_run_that_a_forget_overtakes_leaves_nothing_of_the_person(fcluster, show, monkeypatch):
    store, pending, open_video = Store(str(show.store)), [show.person("b")], track.open_video

    def forget_then_open(*arguments):
        if pending:
            erase.forget_person(store, "show", pending.pop())
        return open_video(*arguments)

    monkeypatch.setattr(track, "open_video", forget_then_open)
    result = fcluster("run", *show.where, "--retrack", "--follows-per-s", 12, status=1)
    assert "was forgotten during this run" in result.err
    crops = set(store.walk(layout.partition("crops", "show", "e1")))
    assert crops == {store.require("show").episodes["e1"].files["crops"]}
