"""Which stretches of an episode go into a cut of some people."""

from collections.abc import Iterable, Sequence
from itertools import groupby
from operator import itemgetter

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel, ConfigDict, Field

from fcluster_core.cast.review import DOUBTFUL
from fcluster_core.cast.tables import TOUCHING_S

Span = tuple[float, float]
"""From a start until an end, in seconds."""
LONG_ABSENCE_S = 20.0
"""A shot is taken whole, unless the people are away from it for longer than this."""
GLIMPSE_S, GLIMPSE_SHARE = 1.0, 0.5
"""Faces that are seen for less than this, and in less than this share of a shot, only pass by."""


class CutRules(BaseModel):
    """The options of a cut."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    gap: float = Field(2.0, ge=0, description="Join events that are up to this many seconds apart.")
    min_length: float = Field(1.0, ge=0, description="Drop events of fewer seconds than this.")
    handles: float = Field(0.0, ge=0, description="Add this many seconds at each end of an event.")
    min_confidence: float = Field(
        DOUBTFUL, ge=0, le=1, description="Leave out tubes with a lower confidence."
    )


def highlights(tubes: pa.Table, shots: Sequence[Span], rules: CutRules) -> list[Span]:
    """The events of one episode, from the wanted people's tubes in it and all its shots."""
    least = pa.scalar(rules.min_confidence, pa.float32())
    sure = tubes.filter(pc.field("confidence") >= least).sort_by("shot")
    spans = []
    for shot, rows in groupby(
        sure.select(["shot", "start_s", "end_s"]).to_pylist(), itemgetter("shot")
    ):
        spans += _of_shot(shots[shot], _joined(map(itemgetter("start_s", "end_s"), rows), 0))
    events = (
        (max(0, start_s - rules.handles), min(end_s + rules.handles, shots[-1][1]))
        for start_s, end_s in _joined(spans, rules.gap)
        if end_s - start_s >= rules.min_length - TOUCHING_S
    )
    return _joined(events, 0)


def _of_shot(shot: Span, seen: list[Span]) -> list[Span]:
    start_s, end_s = shot
    if sum(b - a for a, b in seen) < min(GLIMPSE_S, GLIMPSE_SHARE * (end_s - start_s)):
        return []
    spans = _joined([(start_s, start_s), *seen, (end_s, end_s)], LONG_ABSENCE_S)
    return [(a, b) for a, b in spans if b > a]


def _joined(spans: Iterable[Span], gap_s: float) -> list[Span]:
    joined: list[Span] = []
    for start_s, end_s in sorted(spans):
        if joined and start_s - joined[-1][1] <= gap_s + TOUCHING_S:
            start_s, earlier_end_s = joined.pop()
            end_s = max(end_s, earlier_end_s)
        joined.append((start_s, end_s))
    return joined
