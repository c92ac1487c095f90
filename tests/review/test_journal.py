"""A correction that was acknowledged is not lost, made twice, or made on something else."""

import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from fcluster_core.errors import FclusterError
from fcluster_core.series import correct, live, load_series
from fcluster_core.series.live import LiveSeries
from fcluster_core.store import commits, journal, layout, revisions
from fcluster_core.store.store import Store
from tests.support.checks import assert_tables_agree, everything, people_of, rows
from tests.support.processes import until
from tests.support.review import published, running_app


@pytest.fixture
def killed(show, monkeypatch):
    """A live series that never gets to publish."""
    series = LiveSeries(Store(str(show.store)), "show")
    monkeypatch.setattr(series, "_publish_soon", lambda: None)
    return series


def stored(store):
    opened = Store(str(store))
    return load_series(opened, opened.require("show")).cast


def names(store):
    return {row["person_name"] for row in rows(store, "show", "people")} - {None}


@pytest.mark.slow
def test_an_answer_survives_a_kill(anywhere):
    store, (tube, *_), b = anywhere.store, anywhere.tubes("a"), anywhere.person("b")
    with running_app(store, "show") as app:
        Store(str(store)).write(layout.turn("show"), b"")  # A run holds the commit up.
        app.do("move", {"subjects": app.subjects(store, tube, b)})
        app.kill()
    assert people_of(store, "show")[tube] != b
    Store(str(store)).delete(layout.turn("show"))
    with running_app(store, "show"):
        assert published(store)[tube] == b
    assert_tables_agree(store, "show")


@pytest.mark.parametrize("command", [["people"], ["repair"], ["run", "--recluster"]])
def test_any_command_publishes_what_waits(fcluster, show, killed, command, brief_metric):
    correct.name_person(killed, show.person("a"), "Ann")
    assert not names(show.store)
    fcluster(*command, *show.where)
    assert names(show.store) == {"Ann"}
    assert not journal.names(killed.store, "show")


def test_a_file_that_outlives_its_commit_is_not_applied_again(show, killed, monkeypatch):
    correct.name_person(killed, show.person("a"), "Ann")
    monkeypatch.setattr(journal, "discard", lambda *_: None)
    direct = correct.StoredSeries(killed.store, "show")
    assert "Undid naming" in correct.undo_correction(direct)
    correct.hide_person(direct, show.person("b"))
    assert journal.names(killed.store, "show")
    assert not names(show.store)
    assert not killed.current().cast.names


def race(monkeypatch, killed, other, own):
    """`other` commits between the moment at which `own` is checked and that of its file."""
    append = journal.append
    with monkeypatch.context() as patch:
        patch.setattr(journal, "append", lambda *given: (other(), append(*given))[1])
        own()
    killed.current()
    killed.publish()
    killed.current()


def test_an_answer_overrules_a_run_that_got_in_first(show, killed, monkeypatch):
    (tube, *_), a, b = show.tubes("a"), show.person("a"), show.person("b")
    direct = correct.StoredSeries(killed.store, "show")
    race(
        monkeypatch,
        killed,
        lambda: direct.correct(lambda cast: cast.placed({tube: (b, 0.6)})),
        lambda: correct.confirm_tubes(killed, [tube]),
    )
    assert (stored(show.store).pins, killed.lost) == ({tube: a}, [])


@pytest.mark.parametrize(
    ("same_person", "other_name"), [(True, "Bo"), (False, "Bo"), (True, "Ann")]
)
def test_it_gives_way_only_to_a_contrary_correction(
    show, killed, monkeypatch, same_person, other_name
):
    a, direct = show.person("a"), correct.StoredSeries(killed.store, "show")
    race(
        monkeypatch,
        killed,
        lambda: correct.name_person(direct, a if same_person else show.person("b"), other_name),
        lambda: correct.name_person(killed, a, "Ann"),
    )
    assert names(show.store) == ({other_name} if same_person else {"Ann", "Bo"})
    assert len(killed.lost) == (same_person and other_name == "Bo")


def test_forget_reaches_a_name_in_the_journal(fcluster, show, killed, monkeypatch):
    a, b = show.person("a"), show.person("b")
    correct.name_person(killed, a, "Early Name")
    fcluster("forget", *show.where, a, "--yes")
    race(
        monkeypatch,
        killed,
        lambda: fcluster("forget", *show.where, b, "--yes"),
        lambda: correct.name_person(killed, b, "Late Name"),
    )
    assert b" Name" not in everything(show.store)
    assert killed.lost == []


def test_a_corrupt_file_holds_nothing_up(fcluster, show, killed):
    killed.store.write(f"{layout.journal('show')}/0.json", b"{")
    correct.name_person(killed, show.person("a"), "Ann")
    killed.publish()
    assert (names(show.store), journal.names(killed.store, "show")) == ({"Ann"}, [])


def test_publishing_that_fails_is_told_and_tried_again(show, monkeypatch):
    def full(*_):
        raise OSError("The disk is full.")

    series = LiveSeries(Store(str(show.store)), "show")
    monkeypatch.setattr(live, "RETRY_S", 0.05)
    with monkeypatch.context() as patch:
        patch.setattr(revisions, "write_table", full)
        correct.name_person(series, show.person("a"), "Ann")
        assert until(lambda: series.fault) == "The disk is full."
    until(lambda: not series.fault)
    assert names(show.store) == {"Ann"}


def test_a_reader_keeps_its_revision_through_many_answers(show, killed):
    for number in range(2 * commits.PRUNE_EVERY):
        correct.name_person(
            killed, show.person("a") if not number else f"N{number - 1}", f"N{number}"
        )
        killed.publish()
    assert killed.store.revisions("show")[0] == 1


@pytest.mark.parametrize("seed", range(3))
def test_what_is_in_memory_is_what_gets_stored(show, seed):
    chance, series = random.Random(seed), LiveSeries(Store(str(show.store)), "show")
    tubes = sorted(people_of(show.store, "show"))
    for number in range(40):
        cast = series.current().cast
        a, b = (chance.choice([p for p, to in cast.current.items() if to]) for _ in "ab")
        use_case, *arguments = chance.choice(
            [
                (correct.name_person, a, f"N{number % 4}"),
                (correct.hide_person, a, chance.random() < 0.5),
                (correct.merge_people, [a, b]),
                (correct.tell_apart, a, b),
                (correct.move_tubes, chance.sample(tubes, 2), a),
                (correct.move_tubes, chance.sample(tubes, 2), "new"),
                (correct.confirm_tubes, chance.sample(tubes, 3)),
                (correct.reject_tubes, chance.sample(tubes, 2), a),
            ]
        )
        with suppress(FclusterError):
            use_case(series, *arguments)
    cast = series.current().cast
    published(show.store)
    assert len(cast.corrections) > 20
    assert stored(show.store) == cast
    assert_tables_agree(show.store, "show")


def test_two_apps_and_a_command_at_once_lose_nothing(anywhere):
    store, tubes = Store(str(anywhere.store)), sorted(people_of(anywhere.store, "show"))
    writers = (
        LiveSeries(store, "show"),
        LiveSeries(store, "show"),
        correct.StoredSeries(store, "show"),
    )

    def confirm(number):
        for tube in tubes[number:12:3]:
            correct.confirm_tubes(writers[number], [tube])

    with ThreadPoolExecutor() as pool:
        list(pool.map(confirm, range(3)))
    published(anywhere.store)
    cast = stored(anywhere.store)
    assert sorted(tube for entry in cast.corrections for tube in entry.tubes) == tubes[:12]
    assert writers[0].current().cast == writers[1].current().cast == cast
