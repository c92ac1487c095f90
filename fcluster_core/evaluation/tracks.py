"""Score a series end to end: reference tracks take the person of the tubes that cover them."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict

import numpy as np
import pyarrow as pa
from scipy.optimize import linear_sum_assignment

from fcluster_core.cast.succession import times_and_boxes
from fcluster_core.evaluation.metrics import cluster_scores
from fcluster_core.evaluation.truth import ReferenceBox
from fcluster_core.tubes.boxes import iou

MIN_IOU = 0.3
"""Loose, since detectors draw a face's box differently."""
MIN_COVER = 0.25

Track = tuple[str, str]


def cover(
    truth: Sequence[ReferenceBox], faces: Iterable[tuple[str, pa.Table]]
) -> dict[Track, list[str]]:
    """For each labelled track, the tubes on its boxes, one a box. `faces` is by episode."""
    wanted: dict[str, dict[int, list[ReferenceBox]]] = defaultdict(lambda: defaultdict(list))
    for row in truth:
        wanted[row.episode][row.frame].append(row)
    covering: dict[Track, list[str]] = {(r.episode, r.track): [] for r in truth if r.character}
    for episode, unsorted in faces:
        table = unsorted.sort_by("frame")
        frames, tubes, boxes = (
            table["frame"].to_numpy(),
            table["tube_id"],
            times_and_boxes(table)[1],
        )
        for frame, rows in sorted(wanted[episode].items()):
            start, stop = np.searchsorted(frames, [frame, frame + 1])
            overlap = iou(np.array([row.box for row in rows]), boxes[start:stop])
            for i, j in zip(*linear_sum_assignment(overlap, maximize=True), strict=True):
                if overlap[i, j] >= MIN_IOU and rows[i].character:
                    covering[episode, rows[i].track].append(tubes[start + j].as_py())
    return covering


def score_tracks(
    truth: Sequence[ReferenceBox],
    covering: Mapping[Track, list[str]],
    people: Mapping[str, str | None],
) -> dict[str, float]:
    """A track that is missed or has no person is its own cluster, so dropping faces cannot help.

    Only purity is limited to the tracks that have a person.
    """
    characters = {(row.episode, row.track): row.character for row in truth if row.character}
    lengths = Counter((row.episode, row.track) for row in truth if row.character)
    found = [track for track in characters if len(covering[track]) >= MIN_COVER * lengths[track]]
    votes = {track: Counter(people[tube] for tube in covering[track]) for track in found}
    placed = {track: person for track in found if (person := votes[track].most_common(1)[0][0])}
    scores = cluster_scores(list(characters.values()), [placed.get(t, repr(t)) for t in characters])
    purity = (
        cluster_scores([characters[t] for t in placed], list(placed.values())).purity
        if placed
        else 0.0
    )
    return asdict(scores) | {
        "purity": purity,
        "tracks": len(characters),
        "tracks_found": len(found) / len(characters),
        "tracks_placed": len(placed) / len(characters),
        "boxes_found": sum(map(len, covering.values())) / lengths.total(),
        "tubes_per_track": len({tube for tubes in covering.values() for tube in tubes})
        / max(1, len(found)),
        "people_found": len(set(placed.values())),
        "people_true": len(set(characters.values())),
    }
