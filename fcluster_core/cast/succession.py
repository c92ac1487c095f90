"""Episodes come, go and are tracked again; people and corrections carry over by time and place."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fcluster_core.arrays import Floats, Ints
from fcluster_core.cast.corrections import renamed_tubes
from fcluster_core.cast.model import Cast, is_in
from fcluster_core.tubes.boxes import BOX, iou

SAME_MOMENT_S = 0.05
SAME_PLACE_IOU = 0.3
SAME_TUBE_SHARE = 0.3
"""The share of the shorter of two tubes on which they must coincide."""


class BoxIndex:
    """Boxes in time, for looking up which of them another box coincides with."""

    def __init__(self, table: pa.Table) -> None:
        self.table = table.sort_by("time_s")
        self._times_s, self._boxes = times_and_boxes(self.table)

    def coinciding(self, times_s: Floats, boxes: Floats) -> Ints:
        """Of the given boxes that coincide with any of ours, the row of `table` that fits best."""
        starts = np.searchsorted(self._times_s, times_s - SAME_MOMENT_S)
        stops = np.searchsorted(self._times_s, times_s + SAME_MOMENT_S)
        rows = []
        for i in np.flatnonzero(stops > starts):
            overlap = iou(boxes[i : i + 1], self._boxes[starts[i] : stops[i]])[0]
            if overlap.max() >= SAME_PLACE_IOU:
                rows.append(starts[i] + overlap.argmax())
        return np.array(rows, np.int64)


def times_and_boxes(table: pa.Table) -> tuple[Floats, Floats]:
    """The times (n,) and boxes (n, 4) of rows of `faces`."""
    return table["time_s"].to_numpy(), np.column_stack([table[side].to_numpy() for side in BOX])


def match_tubes(old_faces: pa.Table, new_faces: pa.Table) -> dict[str, list[str]]:
    """For each new tube, the old tubes on the same face, the longest match first."""
    old = BoxIndex(old_faces)
    old_ids = np.array(old.table["tube_id"].to_pylist())
    lengths = Counter(old_ids.tolist())
    rows = defaultdict(list)
    for row, tube in enumerate(new_faces["tube_id"].to_pylist()):
        rows[tube].append(row)
    times_s, boxes = times_and_boxes(new_faces)
    matches = {}
    for tube, own in rows.items():
        votes = Counter(old_ids[old.coinciding(times_s[own], boxes[own])].tolist())
        matches[tube] = [
            other
            for other, count in votes.most_common()
            if count >= SAME_TUBE_SHARE * min(len(own), lengths[other])
        ]
    return matches


def replace_episode(
    cast: Cast, episode: str, tubes: pa.Table, matches: Mapping[str, Sequence[str]]
) -> tuple[Cast, list[str]]:
    """Put `tubes` in place of an episode's. Also return the corrected tubes that found no match.

    A new tube starts out as the person of its match, preferring a match that was corrected.
    """
    old = cast.placings("episode", [episode])
    successors: dict[str, list[str]] = {tube: [] for tube in old}
    inherited = {}
    for tube, candidates in matches.items():
        if candidates:
            source = next((other for other in candidates if other in cast.held), candidates[0])
            inherited[tube] = old[source]
            for other in candidates:
                if old[other][0] == old[source][0]:
                    successors[other].append(tube)
    unmatched = [tube for tube in old if tube in cast.held and not successors[tube]]
    others = cast.tubes.filter(pc.invert(is_in(cast.tubes["episode"], [episode])))
    order = [(key, "ascending") for key in ("episode", "start_s", "tube_id")]
    cast = replace(cast, tubes=pa.concat_tables([others, tubes]).sort_by(order))
    return renamed_tubes(cast, successors).placed(inherited), unmatched
