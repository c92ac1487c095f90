"""The questions, and how each answer changes those that are left."""

from fcluster_core.cast import corrections, history
from tests.support.casts import cast_of, holders, questions

SURE = {f"{person.lower()}{n}": (person, 0.99, 10) for person in "ABC" for n in (1, 2)}


def test_all_three_kinds_are_ranked_by_the_screen_time_expected_to_be_put_right():
    cast = cast_of(
        SURE | {"doubt": ("A", 0.5, 4), "stray": (None, None, 8), "d1": ("D", 0.5, 4)},
        candidates=[("doubt", "B", 2), ("stray", "C", 1), ("d1", "A", 1)],
        merges=[("D", "A", 0.75)],
    )
    assert questions(cast) == [
        ("place", "stray", "C", 0.5),
        ("merge", "D", "A", 0.75),  # It is D's only tube, and is not asked about a second time.
        ("tube", "doubt", "B", 0.5),
    ]


def test_a_no_brings_up_the_next_candidate_until_none_is_left():
    cast = cast_of(SURE | {"t": ("A", 0.4, 1)}, candidates=[("t", "B", 2), ("t", "C", 1)])
    for person, left in [
        ("A", [("place", "t", "B", 0.5)]),
        ("B", [("place", "t", "C", 0.5)]),
        ("C", []),
    ]:
        cast = corrections.reject(cast, ["t"], person)
        assert questions(cast) == left
    assert holders(cast)["t"] is None
    assert holders(history.undo(history.undo(history.undo(cast))))["t"] == "A"


def test_placing_a_tube_rules_its_person_out_for_the_face_beside_it():
    cast = cast_of(
        SURE | {"t": (None, None, 2), "u": (None, None, 1)},
        together=[("t", "u")],
        candidates=[("t", "A", 3), ("u", "A", 2), ("u", "B", 1)],
    )
    assert questions(cast) == [("place", "t", "A", 0.75), ("place", "u", "A", 0.5)]
    assert questions(corrections.move(cast, ["t"], "A")) == [("place", "u", "B", 0.5)]


def test_a_merge_adds_up_the_odds_of_its_people_and_ends_doubts_between_them():
    cast = cast_of(
        SURE | {"t": (None, None, 9), "u": ("A", 0.5, 1)},
        candidates=[("t", "A", 2), ("t", "B", 2), ("t", "C", 3), ("u", "B", 20)],
    )
    assert questions(cast) == [("place", "t", "C", 0.38), ("tube", "u", "B", 0.5)]
    assert questions(corrections.merge(cast, ["A", "B"])) == [("place", "t", "A", 0.5)]


def test_a_merge_leaves_other_doubts_open_and_confirm_closes_them():
    cast = cast_of(SURE | {"t": ("B", 0.5, 1)}, candidates=[("t", "C", 2)])
    merged = corrections.merge(cast, ["A", "B"])
    assert questions(merged) == [("tube", "t", "C", 0.5)]
    assert "t" not in merged.held
    assert questions(corrections.confirm(merged, ["t"])) == []


def test_people_told_apart_are_not_offered_again_under_another_id():
    cast = cast_of(SURE, merges=[("C", "B", 0.4), ("C", "A", 0.3)])
    told = corrections.apart(cast, "B", "C")
    assert [question[3] for question in questions(told)] == [0.5]  # 0.3 of the 0.6 that is left
    assert questions(corrections.merge(told, ["A", "B"])) == []


def test_a_hidden_person_is_in_no_question():
    cast = cast_of(
        SURE | {"t": (None, None, 1), "u": ("B", 0.5, 1)},
        candidates=[("t", "B", 2)],
        merges=[("B", "A", 0.4)],
    )
    assert len(questions(cast)) == 3
    assert questions(corrections.hide(cast, "B")) == []
