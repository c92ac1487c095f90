import re

import cv2
import numpy as np
import pytest
from PIL import Image
from pillow_heif import register_heif_opener

from tests.support.checks import rows


@pytest.fixture
def photo(photographs, tmp_path):
    """Save photographs that the show does not use, side by side."""

    def save(characters, name="photo.png"):
        (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        cv2.imwrite(str(path), np.hstack([photographs[character][9] for character in characters]))
        return path

    return save


def test_search_ranks_each_face_with_where_it_appears(fcluster, first_run, photo):
    matches = fcluster("search", photo("ea"), "--store", first_run.store, "--json").json
    assert sorted(match["face"] for match in matches) == [1, 2]
    where = {match["person_id"]: {a["episode"] for a in match["appearances"]} for match in matches}
    assert where == {first_run.person("a"): {"e1", "e2"}, first_run.person("e"): {"e2"}}


@pytest.mark.slow
def test_search_covers_every_series_unless_one_is_named(fcluster, show, weights, photo):
    fcluster(
        "run",
        show.videos / "e1.mp4",
        "--series",
        "other",
        "--store",
        show.store,
        "--weights",
        weights,
    )
    assert {
        m["series"] for m in fcluster("search", photo("a"), "--store", show.store, "--json").json
    } == {"show", "other"}
    assert "other" not in fcluster("search", photo("a"), *show.where).out


def test_search_says_so_when_nobody_matches(fcluster, first_run, photo):
    assert "Nobody in show matches" in fcluster("search", photo("h"), *first_run.where).out


@pytest.mark.parametrize("name", ["p.jpg", "IMG_1.HEIC"])
def test_a_phones_sideways_photograph_is_turned(fcluster, first_run, photographs, tmp_path, name):
    register_heif_opener()
    exif = Image.Exif()
    exif[0x0112] = 6
    large = cv2.resize(
        photographs["a"][9], None, fx=25 if name == "p.jpg" else 4, fy=25 if name == "p.jpg" else 4
    )
    Image.fromarray(np.rot90(large)).save(tmp_path / name, exif=exif.tobytes())
    assert first_run.person("a") in fcluster("search", tmp_path / name, *first_run.where).out


def test_a_transparent_face_does_not_count_and_deep_grey_does(
    fcluster, first_run, photographs, tmp_path
):
    pair = np.hstack([photographs[character][9] for character in "ab"])
    alpha = np.where(np.arange(pair.shape[1]) < pair.shape[1] / 2, 0, 255) * np.ones((len(pair), 1))
    Image.fromarray(np.dstack([pair, alpha]).astype(np.uint8)).save(tmp_path / "cut-out.png")
    Image.fromarray(photographs["b"][9][..., 0].astype(np.uint16) * 257).save(tmp_path / "deep.png")
    for name in ("cut-out.png", "deep.png"):
        matches = fcluster("search", tmp_path / name, *first_run.where, "--json").json
        assert [match["person_id"] for match in matches] == [first_run.person("b")]


def test_the_cast_is_named_from_an_export_that_was_filled_in(fcluster, show, tmp_path):
    a, b, c, d = map(show.person, "abcd")
    for person, name in ((a, "=Ann"), (b, "Bee")):
        fcluster("name", *show.where, person, name)
    fcluster("export", csv := tmp_path / "time.csv", "--by", "episode", *show.where)
    text = csv.read_text("utf-8-sig").replace("Bee", "Bea", 1).replace(f'{c}",""', f'{c}","Cy"', 1)
    for name in ("Di", "Dee"):
        text = text.replace(f'{d}",""', f'{d}","{name}"', 1)
    csv.write_text(text + "e1,p0,Nobody\n")
    assert "Would name" in fcluster("name", "--from", csv, "--dry-run", *show.where, status=1).out
    problems = fcluster("name", "--from", csv, *show.where, status=1).err
    assert ("both Dee and Di" in problems, "line 11: There is no person" in problems) == (
        True,
        True,
    )
    named = {row["person_id"]: row["person_name"] for row in rows(show.store, "show", "people")}
    assert [named[person] for person in (a, b, c, d)] == ["=Ann", "Bea", "Cy", None]


def test_a_picture_that_cannot_be_searched_says_why(fcluster, first_run, tmp_path):
    cv2.imwrite(str(tmp_path / "blank.png"), np.zeros((99, 99, 3), np.uint8))
    assert "no face" in fcluster("search", tmp_path / "blank.png", *first_run.where, status=1).err
    assert "not a picture" in fcluster("search", first_run.truth, *first_run.where, status=1).err


def test_the_cast_is_named_from_a_folder_and_doubtful_photographs_name_nobody(
    fcluster, show, photo, tmp_path
):
    for characters, name in [
        ("a", "Ann O'Neil.JPG"),
        ("b", "Bea/1.png"),
        ("c", "Cy.png"),
        ("c", "Not Cy.png"),
        ("de", "Pair.png"),
        ("h", "Stranger.png"),
    ]:
        photo(characters, f"cast/{name}")
    dry = fcluster("name", "--from", tmp_path / "cast", "--dry-run", *show.where, status=1)
    assert re.search(rf"Bea/1.png. Similarities: {show.person('b')} 0.\d\d, ", dry.out)
    assert {row["person_name"] for row in rows(show.store, "show", "people")} == {None}
    result = fcluster("name", "--from", tmp_path / "cast", *show.where, status=1)
    named = {
        row["person_id"]: row["person_name"]
        for row in rows(show.store, "show", "people")
        if row["person_name"]
    }
    assert named == {show.person("a"): "Ann O'Neil", show.person("b"): "Bea"}
    assert all(
        words in result.err for words in ("both Cy and Not Cy", "2 faces", "Stranger.png: nobody")
    )


def test_a_merged_person_is_found_by_either_appearance(fcluster, show, photo):
    fcluster("merge", *show.where, show.person("a"), show.person("e"))
    for character in "ae":
        matches = fcluster("search", photo(character), *show.where, "--json").json
        assert [match["person_id"] for match in matches] == [show.person("a")]
