"""Tubes whose crops disagree: the earlier ones show one person, and the later ones another."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fcluster_core.arrays import Floats, Ints
from fcluster_core.embedding.scale import Scale

CLEAR_QUALITY = 0.7
"""Only crops of this quality are compared. A poorer one is unlike every face, its own too."""
BEYOND_CUT = 0.3
"""A lone crop disagrees if it is this far from the cut towards strangers."""


@dataclass(frozen=True)
class Disagreement:
    """The rows of a tube's clear crops, before the change and after it."""

    before: Ints
    after: Ints
    is_sure: bool
    """Whether each side has several crops of one face. A lone odd crop is mostly a turned head."""


def disagreements(
    vectors: Floats, tube_of_crop: Ints, quality: Floats, scale: Scale
) -> Iterator[Disagreement]:
    """At most one for each tube. Crops are comparable vectors, by tube and in order of time."""
    clear = np.flatnonzero(quality >= CLEAR_QUALITY)
    for rows in np.split(clear, 1 + np.flatnonzero(np.diff(tube_of_crop[clear]))):
        distances = 1 - vectors[rows] @ vectors[rows].T
        if distances.max(initial=0) > scale.max_distance and (change := _change(distances, scale)):
            stop, start, is_sure = change
            yield Disagreement(rows[:stop], rows[start:], is_sure)


def _change(distances: Floats, scale: Scale) -> tuple[int, int, bool] | None:
    """Where the first face's crops stop and the second's start. A blend may lie between them."""

    def gap(sides: tuple[int, int]) -> float:
        return float(distances[: sides[0], sides[1] :].min())

    def is_one_face(side: Floats) -> bool:
        return len(side) > 1 and side.sum() / (side.size - len(side)) < scale.same_distance

    count = len(distances)
    for skipped in (0, 1):
        for stop in range(2, count - skipped - 1):
            start = stop + skipped
            sides = distances[:stop, :stop], distances[start:, start:]
            if gap((stop, start)) > scale.max_distance and all(map(is_one_face, sides)):
                return stop, start, True
    widest = max(((k, k) for k in range(1, count)), key=gap)
    least = scale.max_distance + BEYOND_CUT * (scale.stranger_distance - scale.max_distance)
    return (*widest, False) if gap(widest) > least else None


def stray_crops(
    vectors: Floats, tube_of_crop: Ints, quality: Floats, scale: Scale
) -> tuple[Ints, Ints]:
    """The crops on the weaker side of each disagreement, and for each a crop to stand in for it.

    Left in, they would teach the network that the difference between two people does not matter.
    """
    strays, stand_ins = [np.zeros(0, np.int64)], [np.zeros(0, np.int64)]
    for found in disagreements(vectors, tube_of_crop, quality, scale):
        kept = max(found.before, found.after, key=lambda side: quality[side].sum())
        tube = tube_of_crop[kept[0]]
        rows = np.arange(*np.searchsorted(tube_of_crop, [tube, tube + 1]))
        strays.append(rows[rows > kept[-1]] if kept is found.before else rows[rows < kept[0]])
        stand_ins.append(np.resize(kept, len(strays[-1])))
    return np.concatenate(strays), np.concatenate(stand_ins)
