"""Episodes that are copies of one footage, and how the tubes of one lie in the other."""

from collections.abc import Iterator, Mapping
from contextlib import suppress

import numpy as np
import pyarrow as pa

from fcluster_core.cast.succession import match_tubes, times_and_boxes
from fcluster_core.errors import CorruptFileError
from fcluster_core.store.episodes import read_boxes, read_shots
from fcluster_core.store.manifest import Episode
from fcluster_core.store.store import Store
from fcluster_core.tubes.boxes import BOX
from fcluster_core.video import copies


def same_footage(store: Store, new: Episode, others: Mapping[str, Episode]) -> Iterator[str]:
    """Those of the others that `new` is a copy of. Shots are read only of the likely ones."""
    for name, old in others.items():
        with suppress(FileNotFoundError, CorruptFileError):  # `repair` reports such shots.
            if _may_be_copies(old, new) and _align(store, old, new).is_same_footage:
                yield name


def match_across_files(store: Store, old: Episode, new: Episode) -> dict[str, list[str]]:
    """`match_tubes`, for a file that may have other times, another size, or black bars."""
    assert old.video
    assert new.video
    old_faces, new_faces = read_boxes(store, old), read_boxes(store, new)
    times_s, boxes = times_and_boxes(old_faces)
    with suppress(FileNotFoundError, CorruptFileError):
        times_s = _align(store, old, new).moved(times_s)
    old_size, new_size = (np.tile([v.width, v.height], 2) for v in (old.video, new.video))
    across, down = (new_size / old_size)[:2].tolist()
    tried = []
    # The old picture fills the new one's width, or its height, or is stretched to fill both.
    for scale in dict.fromkeys([(across, down), (across, across), (down, down)]):
        placed = (boxes - old_size / 2) * np.tile(scale, 2) + new_size / 2
        moved = pa.table([old_faces["tube_id"], times_s, *placed.T], ["tube_id", "time_s", *BOX])
        tried.append(match_tubes(moved, new_faces))
    return max(tried, key=lambda matches: sum(map(bool, matches.values())))


def _may_be_copies(old: Episode, new: Episode) -> bool:
    if not (old.video and new.video):
        return False
    shorter_s, longer_s = sorted([old.video.duration_s, new.video.duration_s])
    if shorter_s * copies.MAX_SPEED_UP < longer_s * copies.SAME_SHARE:
        return False
    return not (old.longest_shots_s and new.longest_shots_s) or any(
        copies.may_be_copies(old.longest_shots_s, new.longest_shots_s, stretch)
        for stretch in copies.stretches(old.video.frame_rate, new.video.frame_rate)
    )


def _align(store: Store, old: Episode, new: Episode) -> copies.Alignment:
    assert old.video
    assert new.video
    shots = read_shots(store, old), read_shots(store, new)
    stretches = copies.stretches(old.video.frame_rate, new.video.frame_rate)
    return max((copies.align(*shots, s) for s in stretches), key=lambda found: found.share)
