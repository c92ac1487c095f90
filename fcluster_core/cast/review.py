"""The questions to ask an operator, the most useful first.

They are worked out from the present cast, so each answer changes the questions that are left.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fcluster_core.cast.binding import doubles, must_differ
from fcluster_core.cast.model import Cast, is_in

DOUBTFUL = 0.9
"""The confidence below which a tube is up for review."""
_ROWS = pa.schema(
    [(name, pa.string()) for name in ("kind", "episode", "tube_id", "person_id", "other_person_id")]
    + [(name, pa.float64()) for name in ("probability", "screen_time_s")]
)


def review(cast: Cast, people: pa.Table, min_frames: int) -> pa.Table:
    """Ranked by the screen time that an answer is expected to put right."""
    merges = _merges(cast, people, min_frames)
    tubes = cast.tubes.select(["episode", "tube_id", "person_id", "confidence"])
    tubes = tubes.append_column(
        "screen_time_s", pc.subtract(cast.tubes["end_s"], cast.tubes["start_s"])
    ).join(_likeliest_others(cast, min_frames), "tube_id")
    rows = pa.concat_tables([merges, _doubts(cast, tubes, people, merges), _placements(tubes)])
    rows = rows.append_column("gain", pc.multiply(rows["probability"], rows["screen_time_s"]))
    ties = [(key, "ascending") for key in ("tube_id", "person_id", "other_person_id")]
    rows = rows.sort_by([("gain", "descending"), *ties]).drop_columns("gain")
    return rows.append_column("rank", pa.array(np.arange(len(rows)) + 1))


def _merges(cast: Cast, people: pa.Table, min_frames: int) -> pa.Table:
    seconds = dict(
        zip(*people.select(["person_id", "screen_time_s"]).to_pydict().values(), strict=True)
    )
    differ, rows = must_differ(cast, min_frames), {}
    reflections = [set(pair) for pair in doubles(cast, min_frames).items()]
    # Where several parts of two people were compared, the highest probability stands.
    for first, second, probability in sorted(cast.likely_merges, key=lambda merge: merge[2]):
        pair = {p for p in (cast.current[first], cast.current[second]) if p and p in seconds}
        if len(pair) == 2 and (not differ(*pair) or pair in reflections):
            small, large = sorted(pair, key=lambda person: (seconds[person], person))
            values = "merge", None, None, small, large, probability, seconds[small]
            rows[small, large] = dict(zip(_ROWS.names, values, strict=True))
    return pa.Table.from_pylist(list(rows.values()), _ROWS)


def _likeliest_others(cast: Cast, min_frames: int) -> pa.Table:
    """For each tube with candidates: the likeliest that is still possible, and three sums of odds.

    `best` is that candidate's, `open` that of all who are possible, and `all` that of everyone.
    """
    tube_ids, people = cast.candidates["tube_id"], cast.living(cast.candidates["person_id"])
    ruled_out = pc.is_in(_pairs(tube_ids, people), _impossible(cast, min_frames))
    possible = pc.and_not(people.is_valid(), pc.or_(ruled_out, is_in(people, cast.hidden)))
    odds = cast.candidates["odds"].cast(pa.float64())
    columns = {
        "tube_id": tube_ids,
        "other": pc.if_else(possible, people, None),
        "open": pc.if_else(possible, odds, 0),
        "all": odds,
    }
    by_person = (
        pa.table(columns)
        .group_by(["tube_id", "other"], use_threads=False)
        .aggregate([("open", "sum"), ("all", "sum")])
        .sort_by([("open_sum", "descending"), ("other", "ascending")])
    )
    sums = [("other", "first"), ("open_sum", "max"), ("open_sum", "sum"), ("all_sum", "sum")]
    by_tube = by_person.group_by("tube_id", use_threads=False).aggregate(sums)
    return by_tube.rename_columns(["tube_id", "other_person_id", "best", "open", "all"])


def _impossible(cast: Cast, min_frames: int) -> pa.ChunkedArray:
    """Tubes, each with someone who needs no asking: its own, a rejected, or one seen beside it."""
    first, second = cast.seen_together(min_frames).columns
    parts = [
        _pairs(cast.tubes["tube_id"], cast.tubes["person_id"]),
        _pairs(first, cast.people_of(second)),
        _pairs(second, cast.people_of(first)),
    ]
    rejected = pa.array(map(" ".join, cast.rejected), pa.string())
    return pa.chunked_array([rejected, *(chunk for part in parts for chunk in part.chunks)])


def _doubts(cast: Cast, tubes: pa.Table, people: pa.Table, merges: pa.Table) -> pa.Table:
    """Tubes that may not be their person's, unless another question covers them."""
    # The share of a doubt that was due to candidates who have been ruled out goes with them.
    left = pc.fill_null(pc.divide(pc.add(tubes["open"], 1), pc.add(tubes["all"], 1)), 1)
    doubt = pc.multiply(pc.subtract(1, tubes["confidence"]), left)
    # A merge has shown the operator the surest tube of each side.
    answered = {*cast.pins, *(part[0] for part in cast.merged_parts)}
    lone = people.filter(pc.field("tubes") == 1)["person_id"].to_pylist()
    covered = pc.is_in(
        _pairs(tubes["person_id"], tubes["other_person_id"]),
        _pairs(merges["person_id"], merges["other_person_id"]),
    )
    asked = (
        (pc.field("probability") > 1 - DOUBTFUL)
        & ~pc.field("tube_id").isin(pa.array(answered, pa.string()))
        & ~pc.field("person_id").isin(pa.array([*cast.hidden, *lone], pa.string()))
    )
    rows = tubes.append_column("probability", doubt).filter(pc.invert(covered)).filter(asked)
    return _of_kind("tube", rows)


def _placements(tubes: pa.Table) -> pa.Table:
    """Tubes without a person, who may be someone known."""
    rows = tubes.filter(pc.field("person_id").is_null() & pc.field("other_person_id").is_valid())
    probability = pc.divide(rows["best"], pc.add(rows["open"], 1))
    return _of_kind("place", rows.append_column("probability", probability))


def _of_kind(kind: str, rows: pa.Table) -> pa.Table:
    return rows.append_column("kind", pa.repeat(kind, len(rows))).select(_ROWS.names).cast(_ROWS)


def _pairs(first: pa.ChunkedArray, second: pa.ChunkedArray) -> pa.ChunkedArray:
    """Two columns of ids as one, which is null where either is."""
    return pc.binary_join_element_wise(first, second, " ")
