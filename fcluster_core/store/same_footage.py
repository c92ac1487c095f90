"""Episodes that are copies of one footage, and how the tubes of one lie in the other."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import islice

import numpy as np
import pyarrow as pa

from fcluster_core.cast.succession import match_tubes, times_and_boxes
from fcluster_core.errors import CorruptFileError
from fcluster_core.store.episodes import read_boxes, read_shots
from fcluster_core.store.manifest import Episode
from fcluster_core.store.store import Store
from fcluster_core.tubes.boxes import BOX
from fcluster_core.video import copies

MAX_COMPARED = 4
"""Of the episodes that a video may be a copy of, only so many have their shots compared."""
_SHORTEST = copies.SAME_SHARE / copies.MAX_SPEED_UP
_DAMAGE = FileNotFoundError, CorruptFileError
"""Shots that cannot be read hold no run up. `repair` reports them."""


def same_footage(store: Store, new: Episode, others: Mapping[str, Episode]) -> Iterator[str]:
    """Those of the others that `new` is a copy of."""
    if not new.sketch:
        return
    sketches = {
        n: s for n, old in others.items() if _as_long(old, new) and (s := _sketch(store, old))
    }
    names = list(sketches)
    likely = (
        name
        for name in map(names.__getitem__, np.argsort(-new.sketch.likeness([*sketches.values()])))
        if any(sketches[name].may_be_copy(new.sketch, s) for s in _stretches(others[name], new))
    )
    for name in islice(likely, MAX_COMPARED):
        with suppress(*_DAMAGE):
            if align_episodes(store, others[name], new).is_same_footage:
                yield name


def match_across_files(store: Store, old: Episode, new: Episode) -> dict[str, list[str]]:
    """`match_tubes`, for a file that may have other times, another size, or black bars."""
    assert old.video
    assert new.video
    old_faces, new_faces = read_boxes(store, old), read_boxes(store, new)
    times_s, boxes = times_and_boxes(old_faces)
    with suppress(*_DAMAGE):
        times_s = align_episodes(store, old, new).moved(times_s)
    old_size, new_size = (np.tile([v.width, v.height], 2) for v in (old.video, new.video))
    across, down = (new_size / old_size)[:2].tolist()
    tried = []
    # The old picture fills the new one's width, or its height, or is stretched to fill both.
    for scale in dict.fromkeys([(across, down), (across, across), (down, down)]):
        placed = (boxes - old_size / 2) * np.tile(scale, 2) + new_size / 2
        moved = pa.table([old_faces["tube_id"], times_s, *placed.T], ["tube_id", "time_s", *BOX])
        tried.append(match_tubes(moved, new_faces))
    return max(tried, key=lambda matches: sum(map(bool, matches.values())))


def align_episodes(store: Store, old: Episode, new: Episode) -> copies.Alignment:
    """How the old one's times map to the new one's."""
    shots = read_shots(store, old), read_shots(store, new)
    return max((copies.align(*shots, s) for s in _stretches(old, new)), key=lambda a: a.share)


def _as_long(old: Episode, new: Episode) -> bool:
    ratio = old.video.duration_s / new.video.duration_s if old.video and new.video else 0
    return _SHORTEST <= ratio <= 1 / _SHORTEST


def _sketch(store: Store, episode: Episode) -> copies.Sketch | None:
    if episode.sketch:
        return episode.sketch
    with suppress(*_DAMAGE):
        return copies.Sketch.of(read_shots(store, episode))
    return None


def _stretches(old: Episode, new: Episode) -> list[float]:
    assert old.video
    assert new.video
    return copies.stretches(old.video.frame_rate, new.video.frame_rate)
