import random
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial

import pytest

import fcluster as api
from fcluster_core.errors import FclusterError
from fcluster_core.series import cluster
from fcluster_core.store import layout, turns
from fcluster_core.store.commits import amend
from fcluster_flows import corrections
from tests.support.checks import assert_tables_agree, people_of, rows

pytestmark = pytest.mark.usefixtures("brief_metric")


def public(show):
    return [
        [
            {k: v for k, v in row.items() if k != "revision"}
            for row in rows(show.store, "show", table)
        ]
        for table in ("clusters", "people", "appearances")
    ]


def successors(store, series):
    return {row["person_id"]: row["current_id"] for row in rows(store, series, "person_ids")}


def test_each_correction_shows_at_once_and_undo_takes_it_back(fcluster, show):
    a, b, e = map(show.person, "abe")
    states = []
    for command in [
        ("name", e, "Eve"),
        ("merge", "eve", a),
        ("move", *show.tubes("b")[:2], "--to", "new"),
        ("apart", show.tubes("b")[2], b),
        ("hide", "Eve"),
        ("hide", e, "--show"),
    ]:
        states.append(public(show))
        fcluster(*command, *show.where)
        assert public(show) != states[-1]
        assert_tables_agree(show.store, "show")
    lead = fcluster("people", *show.where, "--json").json[0]
    assert (lead["person_id"], lead["person_name"], lead["tubes"]) == (a, "Eve", 9)
    assert successors(show.store, "show")[e] == a
    split = people_of(show.store, "show")[show.tubes("b")[0]]
    last = public(show)
    for expected in reversed(states):
        fcluster("undo", *show.where)
        assert public(show) == expected
    assert successors(show.store, "show").items() >= {e: e, split: b}.items()
    assert "no correction" in fcluster("undo", *show.where, status=1).err
    for expected in [*states[1:], last]:
        fcluster("redo", *show.where)
        assert public(show) == expected


def test_moving_all_of_a_person_keeps_their_name_and_maps_their_id(fcluster, show):
    a, e = show.person("a"), show.person("e")
    fcluster("name", *show.where, e, "Eve")
    assert f"{a} (Eve)" in fcluster("move", *show.where, *show.tubes("e"), "--to", a).out
    assert successors(show.store, "show")[e] == a


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (["name", "nobody", "X"], "no person 'nobody'"),
        (["move", "t0", "--to", "new"], "no tube t0"),
        (["confirm", "t0"], "no tube t0"),
        (["apart", "Ann", "ann"], "one person now"),
        (["redo"], "no correction"),
        (["remove", "e9", "--yes"], "no episode 'e9'"),
        (["name", "Ann", "a\nb"], "one line"),
        (["hide", "Twin"], "Several people"),
    ],
)
def test_a_correction_that_cannot_be_made_says_why(fcluster, show, command, message):
    for character, name in zip("abc", ["Ann", "Twin", "Twin"], strict=True):
        fcluster("name", *show.where, show.person(character), name)
    before = public(show)
    assert message in fcluster(*command, *show.where, status=1).err
    assert public(show) == before


def test_a_correction_made_while_a_run_clusters_is_not_lost(generate, monkeypatch):
    generate.add(e1=["ab", "a"])
    url, real = generate.store.url, cluster.adopt
    pending = [
        lambda: corrections.name_person.fn(
            url, "made", rows(url, "made", "people")[0]["person_id"], "Ann"
        )
    ]
    monkeypatch.setattr(
        cluster, "adopt", lambda *arguments: (pending and pending.pop()(), real(*arguments))[1]
    )
    assert generate.add(e2=["a"]).revision == 3
    assert [(row["person_name"], row["tubes"]) for row in rows(url, "made", "people")] == [
        ("Ann", 3),
        (None, 1),
    ]


def test_a_stream_of_corrections_does_not_starve_a_run(generate, monkeypatch):
    generate.add(e1=["ab", "a"])
    url, real, clusterings, names = generate.store.url, cluster.adopt, [], []
    lead, corrected = rows(url, "made", "people")[0]["person_id"], threading.Condition()

    def adopt(*arguments):
        clusterings.append(len(names))
        with corrected:  # Each clustering is sure to lose its race.
            assert corrected.wait_for(lambda: len(names) > clusterings[-1] + 1, 60)
        return real(*arguments)

    monkeypatch.setattr(cluster, "adopt", adopt)
    with ThreadPoolExecutor(1) as pool:
        run = pool.submit(generate.add, e2=["ac"])
        while not run.done() and len(clusterings) < 5:
            corrections.name_person.fn(url, "made", lead, name := f"Ann {len(names)}")
            with corrected:
                names.append(name)
                corrected.notify()
        run.result()
    assert len(clusterings) == cluster.MAX_CLUSTERINGS
    people = [(row["person_name"], row["tubes"]) for row in rows(url, "made", "people")]
    assert people == [(names[-1], 3), (None, 1), (None, 1)]
    assert_tables_agree(url, "made")
    assert not generate.store.exists(layout.turn("made"))


def test_a_run_that_was_killed_in_its_turn_holds_corrections_up_only_briefly(generate, monkeypatch):
    generate.add(e1=["a"])
    url = generate.store.url
    generate.store.write(layout.turn("made"), b"")
    monkeypatch.setattr(turns, "MAX_WAIT_S", 0.1)
    corrections.hide_person.fn(url, "made", rows(url, "made", "people")[0]["person_id"])
    assert rows(url, "made", "people") == []
    assert not generate.store.exists(layout.turn("made"))


def test_later_runs_keep_both_answers_and_a_merge_freezes_no_wrong_face(generate):
    generate.add(e1=[*"aaaabbbbbbccccdddd"])
    series = api.open(generate.store.url)["made"]
    tubes = {who: [t for t, c in generate.characters.items() if c == who] for who in "abcd"}
    a, b, c, d = (people_of(generate.store.url, "made")[tubes[who][0]] for who in "abcd")
    wrong, denied = tubes["c"][0], tubes["d"][0]

    def misplace(state):
        return replace(state, cast=state.cast.placed({wrong: (a, 0.3)}))

    amend(generate.store, "made", misplace)
    series = series.latest()
    series.merge(a, b)
    assert wrong in series.table("review")["tube_id"].to_pylist()
    series.apart(denied, d)
    generate.add(recluster=True)
    now = people_of(generate.store.url, "made")
    assert {now[tube] for tube in tubes["a"] + tubes["b"]} == {b}
    assert now[wrong] == c
    assert now[denied] != d
    merges = [row for row in rows(generate.store.url, "made", "review") if row["kind"] == "merge"]
    assert {now[denied], d} not in [{row["person_id"], row["other_person_id"]} for row in merges]


def test_a_double_click_and_a_second_operator_change_nothing_unseen(show):
    a, b, e = map(show.person, "abe")
    mine = api.open(show.store)["show"]
    mine.name(a, "Ann")
    mine.name(b, "Bo")
    for step in ("undo", "redo"):
        twin = mine.latest()
        getattr(mine, step)()
        with pytest.raises(FclusterError, match="meanwhile"):
            getattr(twin, step)()
    theirs = mine.latest()
    mine.merge(a, e)
    for stale in (lambda: theirs.name(e, "Eve"), lambda: theirs.confirm(show.tubes("e"))):
        with pytest.raises(FclusterError, match="since they were shown"):
            stale()
    theirs.hide(b)
    assert [row["person_name"] for row in rows(show.store, "show", "people")][:1] == ["Ann"]


def test_two_runs_from_a_double_click_on_the_form_undo_once(show, monkeypatch):
    for name in ("Ann", "Anne"):
        corrections.name_person.fn(str(show.store), "show", show.person("a"), name)
    monkeypatch.setattr(corrections, "_asked_at", partial(min, [datetime.now(UTC)]))
    corrections.undo_correction.fn(str(show.store), "show")
    with pytest.raises(FclusterError, match="meanwhile"):
        corrections.undo_correction.fn(str(show.store), "show")
    assert rows(show.store, "show", "people")[0]["person_name"] == "Ann"


def test_a_taken_name_offers_the_merge_and_a_merge_says_which_name_it_drops(fcluster, show):
    a, b, e = map(show.person, "abe")
    assert "merge" not in fcluster("name", a, "Ann", *show.where).out
    assert f"merge them: {b} {a}" in fcluster("name", b, "ann", *show.where).out
    fcluster("name", e, "Eve", *show.where)
    assert 'The name "Eve" was dropped.' in fcluster("merge", a, e, *show.where).out
    assert f"Undid merging {e} into {a} (Ann)" in fcluster("undo", *show.where).out
    assert "`redo` brings back the merge" in fcluster("status", *show.where).out


def test_hiding_a_poster_of_the_lead_never_hides_the_lead(generate):
    generate.add(e1=["a"] * 12)
    url, poster = generate.store.url, next(iter(generate.characters))
    corrections.move_tubes.fn(url, "made", [poster], "new")
    corrections.hide_person.fn(url, "made", people_of(url, "made")[poster])
    generate.add(recluster=True)
    assert [row["tube_id"] for row in rows(url, "made", "clusters") if row["hidden"]] == [poster]
    assert [row["tubes"] for row in rows(url, "made", "people")] == [11]


class Expectations:
    """What an operator has been promised, kept apart from the product's own log."""

    def __init__(self, pins=(), names=(), hidden=(), apart=()):
        self.pins, self.names, self.hidden, self.apart = (
            dict(pins),
            dict(names),
            set(hidden),
            set(apart),
        )

    def copy(self):
        return Expectations(self.pins, self.names, self.hidden, self.apart)

    def join(self, people, survivor):
        names = [self.names.pop(person) for person in people if person in self.names]
        self.names.update({survivor: names[0]} if names else {})
        self.hidden = self.hidden - set(people) | (
            {survivor} if self.hidden >= set(people) else set()
        )
        self.apart = {tuple(survivor if p in people else p for p in pair) for pair in self.apart}

    def check(self, clusters, current):
        person_of = {row["tube_id"]: row["person_id"] for row in clusters}
        assert all(
            person_of[tube] == current[person]
            for tube, person in self.pins.items()
            if tube in person_of
        )
        names = {current[person]: name for person, name in self.names.items() if current[person]}
        assert {
            row["person_id"]: row["person_name"] for row in clusters if row["person_name"]
        } == names
        assert {row["person_id"] for row in clusters if row["hidden"]} == {
            current[p] for p in self.hidden
        } - {None}
        assert all(current[a] != current[b] for a, b in self.apart if a != b and current[a])

    def follow(self, current):
        """Take note of the automatic merges so far."""
        self.names = {current[p]: name for p, name in self.names.items() if current[p]}
        self.hidden = {current[p] for p in self.hidden} - {None}
        self.apart = {(current[a], current[b]) for a, b in self.apart if current[a] and current[b]}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.slow
def test_no_sequence_of_operations_loses_a_correction(generate, seed):
    draw, url = random.Random(seed), generate.store.url
    expected, history = Expectations(), []
    for step in range(30):
        clusters, current = (
            (rows(url, "made", "clusters"), successors(url, "made")) if step else ([], {})
        )
        people = sorted({row["person_id"] for row in clusters})
        before = {row["tube_id"]: row["person_id"] for row in clusters}
        kinds = [
            "add",
            "recluster",
            "remove",
            "name",
            "name",
            "merge",
            "move",
            "move",
            "hide",
            "undo",
            "undo",
        ]
        kind = draw.choice(kinds) if len(people) > 1 else "add"
        if kind in ("name", "merge", "move", "hide"):
            history.append(expected.copy())
            expected.follow(current)
        match kind:
            case "add":
                generate.add(
                    **{f"e{step}": [draw.sample("abcdefg", draw.randint(1, 3)) for _ in range(5)]}
                )
                after, mapped = people_of(url, "made"), successors(url, "made")
                assert all(after[tube] == mapped[person] for tube, person in before.items())
            case "recluster":
                generate.add(recluster=True)
                mapped = successors(url, "made")
                assert all(mapped[person] for person in people)
            case "remove":
                corrections.remove_episode.fn(url, "made", draw.choice(clusters)["episode"])
            case "name":
                expected.names[person := draw.choice(people)] = f"name {step}"
                corrections.name_person.fn(url, "made", person, f"name {step}")
            case "hide":
                person = draw.choice(people)
                expected.hidden ^= {person}
                corrections.hide_person.fn(url, "made", person, person in expected.hidden)
            case "merge":
                pair = draw.sample(people, 2)
                corrections.merge_people.fn(url, "made", pair)
                expected.join(pair, survivor := min(pair, key=list(current).index))
                for person in pair:
                    own = [row for row in clusters if row["person_id"] == person]
                    surest = min(own, key=lambda row: (-row["confidence"], row["tube_id"]))
                    expected.pins[surest["tube_id"]] = survivor
            case "move":
                tubes = draw.sample(sorted(before), 2)
                corrections.move_tubes.fn(url, "made", tubes, draw.choice(["new", *people]))
                after = people_of(url, "made")
                target, sources = after[tubes[0]], sorted({before[tube] for tube in tubes})
                was_hidden = target in expected.hidden
                expected.join([target, *(p for p in sources if p not in after.values())], target)
                expected.hidden |= {target} if was_hidden else set()
                expected.pins.update(dict.fromkeys(tubes, target))
                expected.apart |= {(target, p) for p in sources if p in after.values()}
            case "undo" if history:
                corrections.undo_correction.fn(url, "made")
                expected = history.pop()
            case "undo":
                with pytest.raises(FclusterError):
                    corrections.undo_correction.fn(url, "made")
        assert_tables_agree(url, "made")
        expected.check(rows(url, "made", "clusters"), successors(url, "made"))
