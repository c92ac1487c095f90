"""Undo, redo, and combining corrections with a clustering that did not see them."""

import random
from contextlib import suppress
from dataclasses import replace

import pytest

from fcluster_core.cast import corrections, history
from fcluster_core.cast.rebase import rebased
from fcluster_core.cast.shown import log_fingerprint, subjects_fingerprint
from fcluster_core.errors import FclusterError
from tests.support.casts import MIN_FRAMES, cast_of, holders, questions

PEOPLE = "ABCDE"


def random_cast(draw):
    people = [*PEOPLE, *draw.choices([*PEOPLE, None], k=15)]
    tubes = {f"t{n}": (p, p and draw.randint(1, 8) / 8, 1 + n) for n, p in enumerate(people)}
    candidates = [(tube, draw.choice(PEOPLE), draw.randint(1, 4)) for tube in tubes]
    return cast_of(tubes, [("t0", "t1")], candidates, [("B", "C", 0.3), ("D", "A", 0.2)])


def corrected(cast, draw):
    """The cast after one more entry, of any kind."""
    while True:
        people = sorted({person for person in holders(cast).values() if person})
        (a, b), tubes = draw.choices(people, k=2), draw.sample(sorted(holders(cast)), 2)
        correct, *arguments = draw.choice(
            [
                (corrections.name, a, draw.choice(["Ann", "Bo", "Cy"])),
                (corrections.hide, a, a not in cast.hidden),
                (corrections.merge, [a, b]),
                (corrections.move, tubes, draw.choice([a, "new"])),
                (corrections.confirm, tubes[:1]),
                (corrections.apart, a, b),
                (corrections.reject, tubes, a),
            ]
        )
        with suppress(FclusterError):
            if (after := correct(cast, *arguments)) is not cast:
                return after


def state(cast):
    placings = cast.placings("episode", ["e1"])
    return placings, cast.names, cast.hidden, cast.held, cast.apart, cast.rejected, questions(cast)


@pytest.mark.parametrize("seed", range(20))
def test_undo_and_redo_pass_through_the_same_states(seed):
    draw = random.Random(seed)
    casts = [random_cast(draw)]
    for _ in range(8):
        casts.append(corrected(casts[-1], draw))
    cast, logs = casts[-1], [log_fingerprint(cast) for cast in casts]
    for step, way in [(history.undo, casts[-2::-1]), (history.redo, casts[1:])]:
        for expected in way:
            cast = step(cast)
            assert state(cast) == state(expected)
            logs.append(log_fingerprint(cast))
        with pytest.raises(FclusterError, match="no correction"):
            step(cast)
    assert len(set(logs)) == len(logs)


def test_a_new_correction_and_a_forget_leave_nothing_to_redo():
    undone = history.undo(corrections.name(random_cast(random.Random(0)), "A", "Ann"))
    assert undone.undone[0].name == "Ann"
    assert corrections.hide(undone, "B").undone == corrections.forget(undone, "A").undone == ()


def test_a_name_is_not_redone_on_someone_whom_a_run_has_joined_to_another():
    cast = cast_of({"a": ("A", 1, 1), "b": ("B", 1, 1)})
    joined = history.undo(corrections.name(cast, "B", "Bo")).placed({"b": ("A", 1)})
    with pytest.raises(FclusterError, match="cannot be redone"):
        history.redo(joined.settled({"B": "A"}))


def test_a_lead_who_gains_a_fragment_is_as_shown_but_a_fragment_that_gains_a_lead_is_not():
    lead = {f"b{n}": ("B", 1, 1) for n in range(3)}
    cast = cast_of({"a": ("A", 1, 1), **lead, "c": ("C", 1, 1)})

    def is_as_shown(person, merged):
        now = corrections.merge(cast, merged)
        return subjects_fingerprint(cast, [person]) == subjects_fingerprint(now, [person])

    assert is_as_shown("B", ["B", "C"])
    assert not is_as_shown("C", ["B", "C"])
    assert not is_as_shown("A", ["A", "B"])


@pytest.mark.parametrize("seed", range(30))
def test_a_clustering_undoes_no_correction_that_was_made_while_it_ran(seed):
    draw = random.Random(seed)
    now = before = random_cast(draw)
    moves = {f"t{n}": (draw.choice([*PEOPLE, "N"]), 0.5) for n in draw.sample(range(2, 20), 8)}
    clustered = replace(before.placed(moves), current=before.current | {"N": "N"})
    joined = dict.fromkeys(clustered.placings("person_id", ["E"]), ("D", 0.5))
    clustered = clustered.placed(joined).settled({"E": "D"})
    assert rebased(before, clustered, now, MIN_FRAMES) == clustered
    for _ in range(3):
        now = corrected(now, draw)

    result = rebased(before, clustered, now, MIN_FRAMES)
    assert state(result)[1:6] == state(now)[1:6]
    assert all(result.current[person] == person for person in holders(result).values() if person)


def test_new_tubes_follow_their_person_into_a_merge_but_never_beside_a_moved_tube():
    new = {"t": (None, None, 1), "u": (None, None, 1)}
    old = {"a": ("A", 1, 1), "b": ("B", 1, 1), "c": ("C", 1, 1), "d": ("C", 1, 1)}
    before = cast_of(old | new, together=[("d", "u")])
    clustered = before.placed({"t": ("B", 1), "u": ("A", 1)})
    now = corrections.move(corrections.merge(before, ["A", "B"]), ["d"], "A")
    result = holders(rebased(before, clustered, now, MIN_FRAMES))
    assert (result["t"], result["u"]) == ("A", None)
