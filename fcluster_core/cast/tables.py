"""The series' public tables, all derived from one cast so that they agree."""

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fcluster_core.arrays import Ints
from fcluster_core.cast.model import TUBES, Cast, is_in
from fcluster_core.cast.review import review
from fcluster_core.scenes.model import SceneIndex, Scenes

TOUCHING_S = 1e-3


def public_tables(
    cast: Cast, scenes: Mapping[str, Scenes], revision: int, min_frames: int
) -> dict[str, pa.Table]:
    """All that follow from the cast. `scenes` has those of every episode."""
    stretches, index = appearances(cast), SceneIndex(scenes)
    tables = {
        "clusters": clusters(cast, index),
        "people": people(cast, stretches),
        "appearances": stretches,
        "scene_people": scene_people(stretches, index),
        "screen_time": screen_time(stretches, index),
        "roles": _pairs(dict(sorted(cast.links.items())), "actor_id"),
    }
    tables = {name: _named(cast, table, revision) for name, table in tables.items()}
    doubts = review(cast, tables["people"], min_frames)
    tables["review"] = doubts.append_column("revision", pa.repeat(revision, len(doubts)))
    return tables | {"person_ids": _pairs(cast.current, "current_id")}


def _pairs(by_person: Mapping[str, str | None], column: str) -> pa.Table:
    sides = {"person_id": list(by_person), column: list(by_person.values())}
    return pa.table({name: pa.array(values, pa.string()) for name, values in sides.items()})


def people_table(cast: Cast, revision: int) -> pa.Table:
    """`people` alone."""
    return _named(cast, people(cast, appearances(cast)), revision)


def _named(cast: Cast, table: pa.Table, revision: int) -> pa.Table:
    named = table.append_column("person_name", names_of(cast, table["person_id"]))
    return named.append_column("revision", pa.repeat(revision, len(table)))


def names_of(cast: Cast, person_ids: pa.ChunkedArray) -> pa.ChunkedArray:
    """Each person's name, or null."""
    ids, names = (pa.array(list(side), pa.string()) for side in (cast.names, cast.names.values()))
    return pc.take(names, pc.index_in(person_ids, ids))


def visible_tubes(cast: Cast, columns: Sequence[str] = TUBES.names) -> pa.Table:
    """The tubes that have a person who is not hidden."""
    people = cast.tubes["person_id"]
    is_visible = pc.and_not(people.is_valid(), is_in(people, cast.hidden))
    return cast.tubes.select(columns).filter(is_visible)


def clusters(cast: Cast, index: SceneIndex) -> pa.Table:
    """The tubes, each with the scene that its middle is in."""
    tubes = cast.tubes.append_column("hidden", is_in(cast.tubes["person_id"], cast.hidden))
    middles_s = (tubes["start_s"].to_numpy() + tubes["end_s"].to_numpy()) / 2
    return tubes.append_column(
        "scene", pa.array(index.numbers[index.rows_at(tubes["episode"], middles_s)])
    )


def appearances(cast: Cast) -> pa.Table:
    """Each person's stretches on screen: their tubes, joined where they touch or overlap."""
    keys = ["episode", "person_id", "start_s"]
    tubes = visible_tubes(cast, [*keys, "end_s", "confidence"])
    episode, person = _ranks(tubes["episode"]), _ranks(tubes["person_id"])
    starts_s, ends_s = tubes["start_s"].to_numpy(), tubes["end_s"].to_numpy()
    lane = episode * (person.max(initial=0) + 1) + person
    order = np.lexsort((starts_s, lane))
    # Numbered in order of lane and then of end, a running maximum never reaches into the next lane.
    by_end = np.lexsort((ends_s, lane))
    reached_s = ends_s[by_end[np.maximum.accumulate(np.argsort(by_end)[order])]]
    is_first = np.diff(lane[order], prepend=-1) != 0
    is_first[1:] |= starts_s[order][1:] > reached_s[:-1] + TOUCHING_S
    firsts, until_s = order[is_first], reached_s[np.roll(is_first, -1)]
    in_time = np.lexsort((starts_s[firsts], episode[firsts]))
    table = tubes.select(keys).take(firsts[in_time])
    least = np.fmin.reduceat(tubes["confidence"].to_numpy()[order], np.flatnonzero(is_first))
    table = table.append_column("end_s", pa.array(until_s[in_time], pa.float64()))
    return table.append_column("confidence", pa.array(least[in_time], pa.float32()))


def _ranks(texts: pa.ChunkedArray) -> Ints:
    """Numbers that sort as these texts do, and many times faster."""
    distinct = texts.unique().sort()
    return pc.index_in(texts, distinct).to_numpy().astype(np.int64)


def people(cast: Cast, stretches: pa.Table) -> pa.Table:
    """The people who are not hidden, by screen time."""
    counts = (
        visible_tubes(cast, ["person_id", "episode"])
        .group_by("person_id")
        .aggregate([("episode", "count"), ("episode", "count_distinct")])
    )
    timed = stretches.append_column("length", pc.subtract(stretches["end_s"], stretches["start_s"]))
    times = timed.group_by("person_id", use_threads=False).aggregate([("length", "sum")])
    names = {
        "episode_count": "tubes",
        "episode_count_distinct": "episodes",
        "length_sum": "screen_time_s",
    }
    table = counts.join(times, "person_id").rename_columns(names)
    return table.sort_by([("screen_time_s", "descending"), ("person_id", "ascending")])


def screen_time(stretches: pa.Table, index: SceneIndex) -> pa.Table:
    """Each person in each episode, by episode and then by screen time."""
    timed = stretches.append_column("length", pc.subtract(stretches["end_s"], stretches["start_s"]))
    table = (
        timed.group_by(["episode", "person_id"], use_threads=False)
        .aggregate([("length", "sum"), ("start_s", "min"), ("end_s", "max")])
        .rename_columns(
            {"length_sum": "screen_time_s", "start_s_min": "first_s", "end_s_max": "last_s"}
        )
    )
    shares = table["screen_time_s"].to_numpy() / index.lengths_s(table["episode"])
    return _longest_first(table.append_column("share", pa.array(shares)), _ranks(table["episode"]))


def scene_people(stretches: pa.Table, index: SceneIndex) -> pa.Table:
    """Each person in each scene. A stretch that crosses a boundary is shared between its scenes."""
    starts_s, ends_s = stretches["start_s"].to_numpy(), stretches["end_s"].to_numpy()
    first = index.rows_at(stretches["episode"], starts_s + TOUCHING_S)
    counts = index.rows_at(stretches["episode"], ends_s - TOUCHING_S).clip(first) - first + 1
    stretch = np.repeat(np.arange(len(first)), counts)
    row = first[stretch] + np.arange(len(stretch)) - (np.cumsum(counts) - counts)[stretch]
    lengths_s = np.minimum(ends_s[stretch], index.ends_s[row])
    lengths_s -= np.maximum(starts_s[stretch], index.starts_s[row])

    person = _ranks(stretches["person_id"])[stretch]
    keys = row * (person.max(initial=0) + 1) + person
    _, leading, group = np.unique(keys, return_index=True, return_inverse=True)
    table = stretches.select(["episode", "person_id"]).take(stretch[leading])
    table = table.append_column("scene", pa.array(index.numbers[row[leading]]))
    table = table.append_column(
        "screen_time_s", pa.array(np.bincount(group, lengths_s), pa.float64())
    )
    return _longest_first(table, row[leading])


def _longest_first(table: pa.Table, groups: Ints) -> pa.Table:
    people, seconds = _ranks(table["person_id"]), table["screen_time_s"].to_numpy()
    return table.take(np.lexsort((people, -seconds, groups)))
