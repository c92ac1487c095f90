"""Tubes that hold two people, reflections, and the default detector, through whole runs."""

import cv2
import numpy as np
import pytest

from fcluster_core.store import layout
from fcluster_core.store.detectors import detector_path
from fcluster_core.store.store import Store
from tests.support.checks import assert_tables_agree, people_of, rows
from tests.support.films import scene, write_video
from tests.support.places import MODELS, needs_shared

YUNET = "--detector", "yunet", "--models", MODELS


@pytest.fixture
def morph(tmp_path, photographs):
    """One face turns slowly into another while nothing else changes, so the tracker follows it."""
    first, second = (scene((photographs[who][0], 100, 80)) for who in "ac")
    shares = [*[0] * 60, *np.linspace(0, 1, 25), *[1] * 60]
    frames = [cv2.addWeighted(first, 1 - share, second, share, 0) for share in shares]
    return write_video(tmp_path / "morph.mp4", frames)


def test_a_tube_of_two_people_is_split_and_a_repair_splits_it_alike(fcluster, show, morph):
    fcluster("run", morph, *show.where)
    store = Store(str(show.store))
    record = store.require("show").episodes["morph"]
    parts = [row for row in rows(show.store, "show", "clusters") if row["episode"] == "morph"]
    parts.sort(key=lambda row: row["start_s"])
    assert len(record.splits) == 1
    assert [row["person_id"] for row in parts] == [show.person("a"), show.person("c")]
    assert parts[0]["end_s"] < 2.8 < parts[1]["start_s"]
    assert_tables_agree(show.store, "show")
    assert store.walk(layout.partition("crops", "show", "morph")) == [record.files["crops"]]

    assert "unchanged" in fcluster("run", morph, *show.where).out
    crops = store.read(record.files["crops"])
    store.delete(record.files["crops"])
    fcluster("repair", *show.where)
    assert store.read(record.files["crops"]) == crops
    fcluster("forget", show.person("c"), *show.where, "--yes")
    assert parts[0]["tube_id"] in people_of(show.store, "show")
    assert parts[1]["tube_id"] not in people_of(show.store, "show")


@pytest.mark.parametrize("recluster", [False, True])
def test_someone_in_a_mirror_stays_one_person_and_the_pair_is_up_for_review(generate, recluster):
    usual = [["a"], ["a", "b"], ["b", "c"], ["a"], ["a", "c"]] * 4
    generate.add(e1=[*usual, ["a", "a"], *usual])
    generate.add(recluster, e2=usual)
    people = people_of(generate.store.url, "made")
    own = [people[tube] for tube, who in generate.characters.items() if who == "a"]
    reflection, person = sorted(set(own), key=own.count)
    assert own.count(reflection) == 1
    merges = [row for row in rows(generate.store.url, "made", "review") if row["kind"] == "merge"]
    likely = [(m["person_id"], m["other_person_id"]) for m in merges if m["probability"] > 0.1]
    assert likely == [(reflection, person)]


@needs_shared
def test_a_series_moves_to_yunet_with_its_names_and_without_the_forgotten(
    fcluster, show, photographs, tmp_path, monkeypatch
):
    monkeypatch.delenv("FCLUSTER_DETECTOR")
    ada = show.person("a")
    fcluster("name", ada, "Ada", *show.where)
    fcluster("forget", show.person("c"), *show.where, "--yes")
    assert "--retrack" in fcluster("run", show.videos, *show.where, *YUNET, status=1).err
    fcluster("run", *show.where, "--retrack", *YUNET)
    assert show.tubes("c") == []
    assert len({show.person(character) for character in "abde"}) == 4
    assert show.person("a") == ada
    assert_tables_agree(show.store, "show")

    # From now on the store's own copy serves, and a damaged one is replaced.
    cv2.imwrite(str(tmp_path / "ada.png"), photographs["a"][9])
    assert "Ada" in fcluster("search", tmp_path / "ada.png", *show.where).out
    store = Store(str(show.store))
    store.write(detector_path(store.require("show").recipe.tracking), b"damaged")
    assert "repair" in fcluster("search", tmp_path / "ada.png", *show.where, status=1).err
    fcluster("repair", *show.where, "--models", MODELS)
    assert "Ada" in fcluster("search", tmp_path / "ada.png", *show.where).out
