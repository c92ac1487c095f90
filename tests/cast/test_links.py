"""Links to actors in the log, and the list of actors."""

import pytest

from fcluster_core.cast import corrections, history
from fcluster_core.cast.actors import Actors
from fcluster_core.cast.binding import must_differ
from fcluster_core.errors import FclusterError
from tests.support.casts import MIN_FRAMES, cast_of

CAST = cast_of({"t1": ("a", 1, 1), "t2": ("b", 1, 1), "t3": ("c", 1, 1)})


def test_a_link_follows_a_merge_and_its_undo():
    linked = corrections.link(CAST, "b", "B")
    for merged in (corrections.merge(linked, ["a", "b"]), corrections.move(linked, ["t2"], "a")):
        assert merged.links == {"a": "B"}
        assert history.undo(merged).links == {"b": "B"}
        assert corrections.unlink(merged, "a").links == {}
    assert history.undo(linked).links == {}
    assert history.redo(history.undo(linked)).links == {"b": "B"}


def test_two_actors_are_joined_only_by_an_operator_who_keeps_the_first():
    linked = corrections.link(corrections.link(CAST, "b", "B"), "a", "A")
    differ = must_differ(linked, MIN_FRAMES)
    assert (differ("a", "b"), differ("a", "c")) == (True, False)
    merged = corrections.merge(linked, ["b", "a"])
    assert merged.links == history.redo(history.undo(merged)).links == {"a": "B"}
    assert history.undo(merged).links == {"a": "A", "b": "B"}


def test_turning_another_actor_down_keeps_the_link():
    cast = corrections.unlink(corrections.link(CAST, "a", "A"), "a", "B")
    assert (cast.links, cast.unlinked) == ({"a": "A"}, {("a", "B")})
    assert corrections.link(cast, "a", "B").unlinked == set()


def test_an_actor_is_known_by_name_or_id_and_a_namesake_by_their_external_id():
    actors, first = Actors().including(" Zoë Lee ")
    actors, same = actors.including("zoe\u0308 lee", "nm1")
    assert (same.actor_id, same.actor_name, same.external_id) == (first.actor_id, "Zoë Lee", "nm1")
    assert actors.including("NM1") == actors.including("Zoë Lee", "nm1") == (actors, same)
    actors, namesake = actors.including("Zoë Lee", "nm2")
    assert (len(actors.by_id), namesake.external_id) == (2, "nm2")
    for arguments, cause in [
        (["Zoë Lee"], "Several actors"),
        (["Ann", "nm2"], "external id of Zoë Lee"),
        (["Ann\nLee"], "one line"),
        ([" "], "1 to 200"),
    ]:
        with pytest.raises(FclusterError, match=cause):
            actors.including(*arguments)
