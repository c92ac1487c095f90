"""A job that applies only `changes` ends with the rows of one that reads everything."""

import random
from contextlib import suppress

import pyarrow.parquet as pq
import pytest

import fcluster
from examples import follow_changes
from fcluster_core.errors import FclusterError
from tests.support.checks import assert_tables_agree
from tests.support.library import GeneratedSeries

STEPS = 40


def script(chance):
    return [chance.sample("abcdef", chance.randint(1, 2)) for _ in range(10)]


def operations(made, chance, folder):
    series = made.api
    rows = series.table("clusters").to_pylist()
    people = sorted({row["person_id"] for row in rows} - {None})
    a, b = chance.choices(people, k=2)
    tubes = [row["tube_id"] for row in chance.choices(rows, k=2)]
    episode, name = chance.choice(rows)["episode"], chance.choice(["Ann", "Bea", "Cy"])
    (csv := folder / "scenes.csv").write_text(f"episode,start_s\n{episode},{chance.uniform(1, 9)}")
    return {
        "name": lambda: series.name(a, name),
        "merge": lambda: series.merge(a, b),
        "move": lambda: series.move(tubes, to=chance.choice([a, "new"])),
        "confirm": lambda: series.confirm(tubes),
        "reject": lambda: series.apart(
            tubes[0], series.table("clusters").to_pylist()[0]["person_id"] or a
        ),
        "hide": lambda: series.hide(a, show=chance.random() < 0.3),
        "link": lambda: series.link(a, name),
        "unlink": lambda: series.unlink(
            chance.choice([a, *series.table("roles")["person_id"].to_pylist()])
        ),
        "undo": series.undo,
        "undo and redo": lambda: (series.undo(), series.redo()),
        "scenes": lambda: series.set_scenes(chance.choice([csv, csv, None])),
        "add or replace": lambda: made.add(**{f"e{chance.randint(1, 4)}": script(chance)}),
        "recluster": lambda: made.add(recluster=True),
        "remove": lambda: len({row["episode"] for row in rows}) > 1 and series.remove(episode),
        "forget": lambda: len(people) > 3 and series.forget(a),
    }


def without_revisions(table):
    return sorted(repr(row | {"revision": 0}) for row in table.to_pylist())


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2))
def test_a_copy_that_follows_changes_is_right_after_any_operations(tmp_path, weights, seed):
    chance = random.Random(seed)
    made = GeneratedSeries(tmp_path / "store", "s", weights, e1=script(chance), e2=script(chance))
    copy, since, due = {}, 0, []
    for step in range(STEPS):
        possible = operations(made, chance, tmp_path)
        due = due or chance.sample(list(possible), len(possible))
        with suppress(FclusterError):
            possible[due.pop()]()
        if chance.random() < 0.6 or step == STEPS - 1:
            series = made.api
            copy, since = follow_changes.brought_up_to_date(copy, since, series), series.revision
            for name, rows in copy.items():
                assert without_revisions(rows) == without_revisions(series.table(name)), name
    assert len(set(series.changes()["kind"].to_pylist())) >= 9
    assert_tables_agree(tmp_path / "store", "s")


def test_the_example_keeps_its_copy_in_a_folder(show, tmp_path):
    follow_changes.main(show.store, "show", tmp_path / "copy")
    (series := fcluster.open(show.store)["show"]).name(show.person("e"), "Eve")
    assert series.changes(1)["episode"].drop_null().to_pylist() == ["e2"]
    follow_changes.main(show.store, "show", tmp_path / "copy")
    kept = pq.read_table(tmp_path / "copy/screen_time.parquet")
    assert without_revisions(kept) == without_revisions(series.table("screen_time"))
