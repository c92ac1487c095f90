"""Choosing the faces by which an operator can tell who someone is."""

from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

from fcluster.review.library import OpenSeries
from fcluster.review.view import Row, View
from fcluster_core.cast.exemplars import portrait_scores
from fcluster_core.cast.review import DOUBTFUL
from fcluster_core.errors import StoreError

FACES, NEARBY = 6, 2


def faces_of(view: View, person: str, near: Row | None = None) -> list[Row]:
    """A few of a person's clips: the clearest, the surest, and then other clear ones.

    Given a clip to compare with, those `near` it in time come first. They have the same clothes
    and light. That clip itself is left out.
    """
    clips, nearby = view.clips_of(person), []
    if near:
        clips = clips.filter(pc.field("tube_id") != near["tube_id"])
        sure = clips.filter(
            (pc.field("episode") == near["episode"]) & (pc.field("confidence") >= DOUBTFUL)
        )
        nearby = _top(
            sure, pc.negate(pc.abs(pc.subtract(sure["start_s"], near["start_s"]))), NEARBY
        )
    clear, surest = _top(clips, portrait_scores(clips), FACES), _top(clips, clips["confidence"], 1)
    chosen = {row["tube_id"]: row for row in (*nearby, *clear[:1], *surest, *clear)}
    return list(chosen.values())[:FACES]


def crop_count(series: OpenSeries, clip: Row) -> int:
    """How many larger pictures a clip has. A damaged file of them does not stop the page."""
    with suppress(StoreError, FileNotFoundError):
        return len(series.crops(clip))
    return 0


def _top(clips: pa.Table, scores: pa.ChunkedArray, count: int) -> list[Row]:
    keys = pa.table({"score": scores, "id": clips["tube_id"]})
    order = pc.sort_indices(keys, [("score", "descending"), ("id", "ascending")])
    return list(clips.take(order[:count]).to_pylist())
