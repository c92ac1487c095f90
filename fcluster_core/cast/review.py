"""The questions to ask an operator, the most useful first.

They are worked out from the present cast, so each answer changes the questions that are left.
"""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fcluster_core.arrays import Ints
from fcluster_core.cast.binding import doubles, must_differ
from fcluster_core.cast.model import Cast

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
    )
    for name, column in _likeliest_others(cast, min_frames).items():
        tubes = tubes.append_column(name, column)
    rows = pa.concat_tables([merges, _doubts(cast, tubes, people, merges), _placements(tubes)])
    rows = rows.append_column("gain", pc.multiply(rows["probability"], rows["screen_time_s"]))
    ties = [(key, "ascending") for key in ("tube_id", "person_id", "other_person_id")]
    rows = rows.sort_by([("gain", "descending"), *ties]).drop_columns("gain")
    return rows.append_column("rank", pa.array(np.arange(len(rows)) + 1))


def asked_person(row: Mapping[str, Any]) -> str:
    """The person whom a row asks about: is its tube, or its smaller person, this one?"""
    return row["person_id" if row["kind"] == "tube" else "other_person_id"]


def _merges(cast: Cast, people: pa.Table, min_frames: int) -> pa.Table:
    seconds = dict(
        zip(*people.select(["person_id", "screen_time_s"]).to_pydict().values(), strict=True)
    )
    differ, rows = must_differ(cast, min_frames), {}
    reflections = set(map(frozenset, doubles(cast, min_frames).items()))
    # The chance of the candidates whom an operator has ruled out is shared among the others.
    ruled_out: dict[str | None, float] = defaultdict(float)
    for first, second, probability in cast.likely_merges:
        if frozenset((cast.current[first], cast.current[second])) in cast.apart:
            ruled_out[first] += probability
    # Where several parts of two people were compared, the highest probability stands.
    for first, second, before in sorted(cast.likely_merges, key=lambda merge: merge[2]):
        probability = before / max(1 - ruled_out[first], before)
        pair = {p for p in (cast.current[first], cast.current[second]) if p and p in seconds}
        if len(pair) == 2 and (not differ(*pair) or pair in reflections):
            small, large = sorted(pair, key=lambda person: (seconds[person], person))
            values = "merge", None, None, small, large, probability, seconds[small]
            rows[small, large] = dict(zip(_ROWS.names, values, strict=True))
    return pa.Table.from_pylist(list(rows.values()), _ROWS)


def _likeliest_others(cast: Cast, min_frames: int) -> dict[str, pa.Array]:
    """For each tube: the likeliest candidate who is still possible, and three sums of odds.

    `best` is that candidate's, `open` that of all who are possible, and `all` that of everyone.
    """
    ids, count = pa.array(list(cast.current), pa.string()), len(cast.tubes)
    rows = _places(cast.candidates["tube_id"], cast.tubes["tube_id"])
    people = _places(cast.living(cast.candidates["person_id"]), ids)
    odds = cast.candidates["odds"].to_numpy().astype(float)
    pairs = rows * len(ids) + people
    ruled_out, by = _impossible(cast, ids, min_frames)
    has_candidates = np.isin(ruled_out, rows, kind="table")
    impossible = (ruled_out * len(ids) + by)[has_candidates]
    is_ruled_out = _places(pa.array(pairs), pa.array(impossible)) >= 0
    possible = (rows >= 0) & (people >= 0) & ~is_ruled_out
    possible &= ~np.isin(people, _places(pa.array(cast.hidden, pa.string()), ids))
    # Two candidates who have been merged are one, with both their odds.
    distinct, pair_of_row = np.unique(pairs[possible], return_inverse=True)
    summed = np.bincount(pair_of_row, odds[possible])
    tube, person = np.divmod(distinct, max(1, len(ids)))
    ranked = np.lexsort((-summed, tube))
    firsts = ranked[np.diff(tube[ranked], prepend=-1) != 0]
    other = np.full(count, -1)
    other[tube[firsts]] = person[firsts]
    return {
        "other_person_id": ids.take(pa.array(other, mask=other < 0)),
        "best": pa.array(np.bincount(tube[firsts], summed[firsts], count)),
        "open": pa.array(np.bincount(tube, summed, count)),
        "all": pa.array(np.bincount(rows[rows >= 0], odds[rows >= 0], count)),
    }


def _impossible(cast: Cast, ids: pa.Array, min_frames: int) -> tuple[Ints, Ints]:
    """Tubes' rows, each with someone who needs no asking: its own, a rejected, or one beside it."""
    placed = np.flatnonzero(cast.person_numbers >= 0)
    tubes, people = (pa.array([pair[n] for pair in cast.rejected], pa.string()) for n in (0, 1))
    pairs = [
        (placed, cast.person_numbers[placed]),
        cast.people_beside(min_frames),
        (_places(tubes, cast.tubes["tube_id"]), _places(people, ids)),
    ]
    rows, numbers = map(np.concatenate, zip(*pairs, strict=True))
    return rows, numbers


def _places(values: pa.Array, among: pa.Array) -> Ints:
    """Where each value is in `among`, or -1."""
    return pc.index_in(values, among).fill_null(-1).to_numpy().astype(np.int64)


def _doubts(cast: Cast, tubes: pa.Table, people: pa.Table, merges: pa.Table) -> pa.Table:
    """Tubes that may not be their person's, unless another question covers them."""
    # The share of a doubt that was due to candidates who have been ruled out goes with them.
    left = pc.divide(pc.add(tubes["open"], 1), pc.add(tubes["all"], 1))
    doubt = pc.multiply(pc.subtract(1, tubes["confidence"]), left)
    # A merge has shown the operator the surest tube of each side.
    answered = {*cast.pins, *(part[0] for part in cast.merged_parts)}
    lone = people.filter(pc.field("tubes") == 1)["person_id"].to_pylist()
    asked = (
        (pc.field("probability") > 1 - DOUBTFUL)
        & ~pc.field("tube_id").isin(pa.array(answered, pa.string()))
        & ~pc.field("person_id").isin(pa.array([*cast.hidden, *lone], pa.string()))
    )
    rows = tubes.append_column("probability", doubt).filter(asked)
    covered = pc.is_in(
        _pairs(rows["person_id"], rows["other_person_id"]),
        _pairs(merges["person_id"], merges["other_person_id"]),
    )
    return _of_kind("tube", rows.filter(pc.invert(covered)))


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
