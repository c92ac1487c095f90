"""The series' public tables, all derived from one cast so that they agree."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fcluster_core.cast.model import Cast, is_in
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


def visible_tubes(cast: Cast) -> pa.Table:
    """The tubes that have a person who is not hidden."""
    people = cast.tubes["person_id"]
    return cast.tubes.filter(pc.and_not(people.is_valid(), is_in(people, cast.hidden)))


def appearances(cast: Cast) -> pa.Table:
    """Each person's stretches on screen: their tubes, joined where they touch or overlap."""
    keys = ["episode", "person_id", "start_s"]
    tubes = visible_tubes(cast).select([*keys, "end_s"]).sort_by([(k, "ascending") for k in keys])
    stretches: list[tuple[int, float]] = []
    last = None
    for row, (*key, start_s, end_s) in enumerate(zip(*tubes.to_pydict().values(), strict=True)):
        if key == last and start_s <= stretches[-1][1] + TOUCHING_S:
            stretches[-1] = stretches[-1][0], max(stretches[-1][1], end_s)
        else:
            stretches.append((row, end_s))
        last = key
    table = tubes.select(keys).take(np.array([row for row, _ in stretches], np.int64))
    table = table.append_column("end_s", pa.array([end for _, end in stretches], pa.float64()))
    return table.sort_by([(key, "ascending") for key in ("episode", "start_s", "person_id")])


def people(cast: Cast, stretches: pa.Table) -> pa.Table:
    """The people who are not hidden, by screen time."""
    counts = (
        visible_tubes(cast)
        .group_by("person_id")
        .aggregate([("tube_id", "count"), ("episode", "count_distinct")])
    )
    timed = stretches.append_column("length", pc.subtract(stretches["end_s"], stretches["start_s"]))
    times = timed.group_by("person_id", use_threads=False).aggregate([("length", "sum")])
    names = {
        "tube_id_count": "tubes",
        "episode_count_distinct": "episodes",
        "length_sum": "screen_time_s",
    }
    table = counts.join(times, "person_id").rename_columns(names)
    return table.sort_by([("screen_time_s", "descending"), ("person_id", "ascending")])
