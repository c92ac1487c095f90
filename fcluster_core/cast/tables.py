"""The series' public tables, all derived from one cast so that they agree."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fcluster_core.arrays import Ints
from fcluster_core.cast.model import TUBES, Cast, is_in
from fcluster_core.cast.review import review

TOUCHING_S = 1e-3


def public_tables(cast: Cast, revision: int, min_frames: int) -> dict[str, pa.Table]:
    """`clusters`, `people`, `appearances`, `review` and `person_ids`."""
    stretches = appearances(cast)
    clusters = cast.tubes.append_column("hidden", is_in(cast.tubes["person_id"], cast.hidden))
    tables = {"clusters": clusters, "people": people(cast, stretches), "appearances": stretches}
    tables = {name: _named(cast, table, revision) for name, table in tables.items()}
    doubts = review(cast, tables["people"], min_frames)
    tables["review"] = doubts.append_column("revision", pa.repeat(revision, len(doubts)))
    ids = {"person_id": list(cast.current), "current_id": list(cast.current.values())}
    return tables | {"person_ids": pa.table({k: pa.array(v, pa.string()) for k, v in ids.items()})}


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


def appearances(cast: Cast) -> pa.Table:
    """Each person's stretches on screen: their tubes, joined where they touch or overlap."""
    keys = ["episode", "person_id", "start_s"]
    tubes = visible_tubes(cast, [*keys, "end_s"])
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
    return table.append_column("end_s", pa.array(until_s[in_time], pa.float64()))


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
