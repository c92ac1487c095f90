"""A series that gains, swaps and loses episodes."""

import shutil

import pytest

from fcluster_core.cast import exemplars
from fcluster_core.demo.staging import Stage
from fcluster_core.series import inputs
from fcluster_core.store import read_tables
from fcluster_flows.corrections import merge_people, name_person
from tests.support import generated
from tests.support.checks import assert_tables_agree, people_of, rows, snapshot
from tests.support.films import backdrop, write_video

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("brief_metric")]


def test_a_new_episode_joins_known_people_and_adds_new_ones(fcluster, show, photographs, tmp_path):
    fcluster("name", *show.where, show.person("a"), "Ann")
    fcluster("hide", *show.where, show.person("b"))
    before, old_files = people_of(show.store, "show"), snapshot(show.store / "faces")
    video = Stage({name: images[::-1] for name, images in photographs.items()}).film(
        tmp_path / "e3.mp4", ["af", "b", "f"], 10
    )
    assert "2 unchanged; 1 added" in fcluster("run", show.videos, video, *show.where).out
    assert people_of(show.store, "show").items() > before.items()
    assert snapshot(show.store / "faces").items() > old_files.items()
    new = [row for row in rows(show.store, "show", "clusters") if row["episode"] == "e3"]
    assert sorted(
        (row["person_name"] or "", row["hidden"], row["person_id"] in before.values())
        for row in new
    ) == [
        ("", False, False),
        ("", False, False),
        ("", True, True),
        ("Ann", False, True),
    ]
    changes = [row["kind"] for row in rows(show.store, "show", "changes") if row["revision"] == 4]
    assert sorted(changes) == ["episode_added", "person_added", "person_changed", "person_changed"]
    assert_tables_agree(show.store, "show")


def test_a_twin_is_skipped_and_another_source_needs_a_decision(
    fcluster, show, photographs, tmp_path
):
    twin = shutil.copy(show.videos / "e1.mp4", tmp_path / "copy.mp4")
    assert "same bytes as episode e1" in fcluster("run", twin, *show.where).out
    other = Stage(photographs).film(tmp_path / "e1.mp4", ["f"], 10)
    refusal = fcluster("run", other, *show.where, status=1).err
    assert str(other) in refusal
    assert str(show.videos / "e1.mp4") in refusal
    fcluster("run", other, *show.where, "--replace")
    Stage(photographs).film(other, ["f", "g"], 10)
    assert "1 replaced" in fcluster("run", other, *show.where).out
    fcluster("run", show.videos / "e1.mp4", *show.where, "--episode", "pilot")
    assert [(row["episode"], row["frames"]) for row in rows(show.store, "show", "episodes")] == [
        ("e1", 20),
        ("e2", 75),
        ("pilot", 90),
    ]
    assert_tables_agree(show.store, "show")


def test_a_bad_copy_never_replaces_a_good_one_but_a_good_one_replaces_it(fcluster, tmp_path):
    video = write_video(tmp_path / "v.mp4", [backdrop(n) for n in range(100)], movflags="faststart")
    whole, command = (
        video.read_bytes(),
        ("run", video, "--store", tmp_path / "out", "--model", "lbp"),
    )
    for data, status, stored in [
        (whole[: len(whole) // 2], 0, "damaged"),
        (whole, 0, "ok"),
        (whole[: len(whole) // 2], 1, "ok"),
        (b"", 1, "ok"),
    ]:
        video.write_bytes(data)
        result = fcluster(*command, status=status)
        assert [row["status"] for row in rows(tmp_path / "out", "v", "episodes")] == [stored]
        assert ("damaged" in result.out, "is kept" in result.err) == (
            stored == "damaged",
            status == 1,
        )


def test_another_face_at_the_same_time_and_place_inherits_nothing(
    fcluster, photographs, weights, tmp_path
):
    video, where = tmp_path / "v.mp4", ("--store", tmp_path / "out")
    Stage(photographs).film(video, ["a", "b"], 10)
    fcluster("run", video, *where, "--weights", weights)
    first, second = rows(tmp_path / "out", "v", "clusters")
    fcluster("name", *where, first["person_id"], "Ann")
    fcluster("move", *where, second["tube_id"], "--to", "Ann")
    Stage(photographs).film(video, ["a", "c"], 10)
    assert f"no longer applies to tube {second['tube_id']}" in fcluster("run", video, *where).out
    assert [row["person_name"] for row in rows(tmp_path / "out", "v", "clusters")] == ["Ann", None]


@pytest.mark.parametrize(
    "flags",
    [
        ["--recluster", "--seed", 1],
        ["--recluster", "--model", "lbp"],
        ["--retrack", "--follows-per-s", 12],
    ],
    ids=["recluster", "other model", "retrack"],
)
def test_ids_names_and_corrections_survive(fcluster, show, flags):
    a, b, c, d, e = map(show.person, "abcde")
    fcluster("name", *show.where, a, "Ann")
    fcluster("move", *show.where, *show.tubes("a")[:2], "--to", "new")
    fcluster("merge", *show.where, b, c)  # although they share the screen
    fcluster("hide", *show.where, d)
    fcluster("name", *show.where, e, "Eve")

    def by_place():
        table = rows(show.store, "show", "clusters")
        return {
            (r["episode"], r["start_s"], show_characters[r["tube_id"]]): (
                r["person_id"],
                r["person_name"],
                r["hidden"],
            )
            for r in table
        }

    show_characters = show.characters
    before, old_tubes = by_place(), set(show_characters)
    assert "no longer applies" not in fcluster("run", *show.where, *flags).out
    show_characters = show.characters
    after = by_place()
    assert set(after.values()) >= set(before.values())
    assert all(after[key] == was for key, was in before.items() if not was[1])
    assert old_tubes.isdisjoint(show_characters) == ("--retrack" in flags)
    size = read_tables(show.store, "show", ["embeddings"])["embeddings"]["embedding"].type.list_size
    assert size == (14_396 if "lbp" in flags else 512)

    for _ in range(3):
        fcluster("undo", *show.where)
    assert (show.person("b"), show.person("c")) == (b, c)
    assert_tables_agree(show.store, "show")


def test_reclustering_twice_makes_no_further_revision(fcluster, show):
    assert "nothing changed" in fcluster("run", *show.where, "--recluster").out


@pytest.mark.parametrize("named", [[], ["Ann"], ["Ann", "Bea"]])
def test_later_evidence_joins_two_people_unless_their_names_differ(generate, monkeypatch, named):
    real = generated.direction
    directions = {
        "left": 0.85 * real("x") + 0.53 * real("y"),
        "right": 0.85 * real("x") - 0.53 * real("y"),
        "front": real("x"),
    }
    monkeypatch.setattr(
        generated, "direction", lambda name: directions.get(name, real(name)).copy()
    )
    generate.add(e1=[["left"]] * 3 + [["right"]] * 2)
    url = generate.store.url
    older, newer = (row["person_id"] for row in rows(url, "made", "person_ids"))
    for person, name in zip((newer, older), named, strict=False):
        name_person.fn(url, "made", person, name)
    generate.add(e2=[["front"]] * 30)
    successors = {row["person_id"]: row["current_id"] for row in rows(url, "made", "person_ids")}
    assert successors == {older: older, newer: newer if len(named) == 2 else older}
    assert {row["person_name"] for row in rows(url, "made", "people")} == (set(named) or {None})
    assert_tables_agree(url, "made")


def test_a_new_episode_loads_a_bounded_number_of_old_tubes(generate, monkeypatch):
    generate.add(e1=[[f"lead{n % 3}", f"guest{n // 4}"] for n in range(120)])
    monkeypatch.setattr(exemplars, "MAX_PEOPLE", 5)
    monkeypatch.setattr(exemplars, "MAX_TUBES", 20)
    loaded, real = [], inputs.read_embedded
    monkeypatch.setattr(
        inputs,
        "read_embedded",
        lambda *arguments: (loaded.append(real(*arguments)), loaded[-1])[1],
    )
    generate.add(e2=[["lead0", "guest17"], ["lead2", "newcomer"]])
    assert len(loaded[0][0]) <= 24
    pairs = {
        (generate.characters[tube], person)
        for tube, person in people_of(generate.store.url, "made").items()
    }
    assert len(pairs) == len({person for _, person in pairs}) == 34


@pytest.mark.parametrize("childhood", [3, 40])
def test_a_merge_of_unlike_looks_holds_for_later_episodes(generate, childhood):
    generate.add(e1=[["adult", f"guest{n % 5}"] for n in range(40)] + [["child"]] * childhood)
    url = generate.store.url

    def people(*characters):
        return {
            p for t, p in people_of(url, "made").items() if generate.characters[t] in characters
        }

    merge_people.fn(url, "made", sorted(people("adult", "child")))
    generate.add(e2=[["child", "guest0"], ["child"], ["adult", "stranger"]])
    assert len(people("adult", "child")) == 1
    assert len(rows(url, "made", "people")) == 7
