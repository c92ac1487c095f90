"""Casts that are written out by hand, with no store and no clustering."""

import pyarrow as pa

from fcluster_core.cast.model import CANDIDATES, TUBES, Cast
from fcluster_core.cast.tables import public_tables
from fcluster_core.scenes.model import Scenes

MIN_FRAMES = 3


def cast_of(tubes, together=(), candidates=(), merges=()):
    """`tubes` maps an id to its person, confidence and seconds. People are in order of age."""
    rows = [
        {
            "episode": "e1",
            "tube_id": tube,
            "shot": shot,
            "start_s": 100 * shot,
            "end_s": 100 * shot + seconds,
            "seen_with": (others := [b for a, b in together if a == tube]),
            "shared_frames": [MIN_FRAMES] * len(others),
            "merit": 1,
            "quality": 1,
            "person_id": person,
            "confidence": confidence,
        }
        for shot, (tube, (person, confidence, seconds)) in enumerate(tubes.items())
    ]
    odds = [dict(zip(CANDIDATES.names, row, strict=True)) for row in candidates]
    return Cast(
        pa.Table.from_pylist(rows, TUBES),
        {person: person for person, _, _ in tubes.values() if person},
        likely_merges=tuple(merges),
        candidates=pa.Table.from_pylist(odds, CANDIDATES),
    )


def holders(cast):
    return dict(zip(*cast.tubes.select(["tube_id", "person_id"]).to_pydict().values(), strict=True))


def questions(cast):
    """The review table as (kind, tube or smaller person, other person, probability)."""
    return [
        (
            q["kind"],
            q["tube_id"] or q["person_id"],
            q["other_person_id"],
            round(q["probability"], 2),
        )
        for q in public_tables(cast, {"e1": Scenes(bounds_s=(0, 1e6))}, 1, MIN_FRAMES)[
            "review"
        ].to_pylist()
    ]
