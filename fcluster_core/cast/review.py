"""What an operator should look at: doubtful tubes and likely merges, the most useful first."""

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
    """Ranked by the screen time that a correction would put right, times its probability.

    Whatever an operator has settled drops out.
    """
    rows = pa.concat_tables([_merges(cast, people, min_frames), _tubes(cast)])
    use = rows["probability"].to_numpy() * rows["screen_time_s"].to_numpy()
    return rows.take(np.argsort(-use, kind="stable")).append_column(
        "rank", pa.array(np.arange(len(rows)) + 1)
    )


def _merges(cast: Cast, people: pa.Table, min_frames: int) -> pa.Table:
    seconds = dict(
        zip(*people.select(["person_id", "screen_time_s"]).to_pydict().values(), strict=True)
    )
    differ, rows = must_differ(cast, min_frames), {}
    reflections = [set(pair) for pair in doubles(cast, min_frames).items()]
    for first, second, probability in cast.likely_merges:
        pair = {
            person
            for person in (cast.current[first], cast.current[second])
            if person and person in seconds
        }
        if len(pair) == 2 and (not differ(*pair) or pair in reflections):
            small, large = sorted(pair, key=lambda person: (seconds[person], person))
            rows[small, large] = dict(
                zip(
                    _ROWS.names,
                    ("merge", None, None, small, large, probability, seconds[small]),
                    strict=True,
                )
            )
    return pa.Table.from_pylist(list(rows.values()), _ROWS)


def _tubes(cast: Cast) -> pa.Table:
    tubes = cast.tubes
    settled = pc.or_(is_in(tubes["tube_id"], cast.pins), is_in(tubes["person_id"], cast.hidden))
    tubes = tubes.filter(pc.and_not(pc.less(tubes["confidence"], DOUBTFUL), settled))
    rows = []
    for tube in tubes.drop_columns(["seen_with", "shared_frames"]).to_pylist():
        rival = cast.current.get(tube["rival_id"])
        if rival != tube["person_id"]:  # else the two have been merged since
            doubt = {"other_person_id": rival, "probability": 1 - tube["confidence"]}
            rows.append(
                tube | doubt | {"kind": "tube", "screen_time_s": tube["end_s"] - tube["start_s"]}
            )
    return pa.Table.from_pylist(rows, _ROWS)
