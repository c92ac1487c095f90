"""Keeping forgotten people out of new tubes, and out of the margins of their neighbours' crops."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fcluster_core.arrays import Floats
from fcluster_core.tubes.boxes import is_contained, paired_iou
from fcluster_core.tubes.crops import Crop
from fcluster_core.tubes.tube import Tube
from fcluster_core.video.alignment import FRAME_SLACK_S, Miniatures, ShotAligner, nearest, within

SAME_FACE_IOU = 0.4
"""Two trackings of one face overlap more than this, and two faces side by side much less."""
SAME_TUBE_SHARE, SAME_TUBE_FRAMES = 0.3, 10
"""A tube is a forgotten one if they coincide on this share of the shorter, or on so many frames."""
HOLD_S = 1.0
"""A face is often in view just before and after its tube, so it is blacked out this much longer."""
MAX_HELD_OVERLAP = 0.1
"""A held box that covers more of the neighbour's face is a place that the neighbour has taken."""


@dataclass(frozen=True)
class BoxTrack:
    """A face's times (n,) and boxes (n, 4). A tube's track has a row for each of its frames."""

    times_s: Floats
    boxes: Floats
    first_frame: int = 0

    @classmethod
    def of(cls, tube: Tube) -> "BoxTrack":
        """A tube's track."""
        return cls(tube.times_s, tube.boxes, int(tube.frames[0]))


@dataclass(frozen=True)
class Tombstone:
    """A forgotten tube. If it is from another file, its keyframes tell where it is in this one."""

    track: BoxTrack
    same_file: bool
    picture_size: tuple[int, int]
    keyframes: Miniatures


def black_out(crop: Crop, own: BoxTrack, erased: Sequence[BoxTrack]) -> Crop:
    """Black the `erased` faces of the same shot out of a crop of the tube `own`."""
    row = crop.frame - own.first_frame
    time_s, own_box = own.times_s[row], own.boxes[row]
    boxes = []
    for track in erased:
        gaps_s = abs(track.times_s - time_s)
        gap_s, box = gaps_s.min(), track.boxes[gaps_s.argmin()]
        held = gap_s <= HOLD_S and not is_contained(box, [own_box], MAX_HELD_OVERLAP)
        if gap_s <= FRAME_SLACK_S or held:
            boxes.append(box)
    return crop.without(own_box, np.array(boxes)) if boxes else crop


class TombstoneFilter:
    """Applies tombstones to the tubes of one video, a shot at a time."""

    def __init__(self, tombstones: Sequence[Tombstone], picture_size: tuple[int, int]) -> None:
        self._tombstones, self._picture_size = tombstones, picture_size
        self._unaligned = {i for i, tombstone in enumerate(tombstones) if not tombstone.same_file}

    @property
    def unaligned(self) -> int:
        """How many tombstones of other files were found in none of the shots so far."""
        return len(self._unaligned)

    def locate(self, frames: Miniatures) -> list[BoxTrack]:
        """The forgotten faces in a shot, given all its frames, in this video's times and pixels."""
        aligner, tracks = ShotAligner(frames), []
        for i, tombstone in enumerate(self._tombstones):
            track = tombstone.track if tombstone.same_file else self._aligned(tombstone, aligner)
            if track and (inside := within(frames.times_s, track.times_s)).any():
                times_s = frames.times_s[nearest(frames.times_s, track.times_s[inside])]
                tracks.append(BoxTrack(times_s, track.boxes[inside]))
                self._unaligned.discard(i)
        return tracks

    def _aligned(self, tombstone: Tombstone, aligner: ShotAligner) -> BoxTrack | None:
        """The part of a tombstone's track that lies beside keyframes that match this shot."""
        track, keyframes = tombstone.track, tombstone.keyframes
        if not len(keyframes.times_s):
            return None
        shares = track.boxes / np.tile(tombstone.picture_size, 2)
        found = aligner.align(keyframes, shares[nearest(track.times_s, keyframes.times_s)])
        if found is None:
            return None
        offset_s, matched = found
        rows = matched[nearest(keyframes.times_s, track.times_s)]
        return BoxTrack(
            track.times_s[rows] + offset_s, shares[rows] * np.tile(self._picture_size, 2)
        )


def forgotten_tubes(tubes: Sequence[Tube], forgotten: Sequence[BoxTrack]) -> set[int]:
    """Which of a shot's tubes are on a forgotten face. Each box counts for one tube at most."""
    found = set()
    for track in forgotten:
        overlaps = np.array([_overlaps(tube, track) for tube in tubes])
        claimed = overlaps.argmax(axis=0)[overlaps.max(axis=0) >= SAME_FACE_IOU]
        for i, frames in zip(*np.unique(claimed, return_counts=True), strict=True):
            shorter = min(len(tubes[i].frames), len(track.times_s))
            if frames >= min(SAME_TUBE_SHARE * shorter, SAME_TUBE_FRAMES):
                found.add(int(i))
    return found


def without_faces(tube: Tube, erased: Sequence[BoxTrack]) -> Tube:
    """A tube with these faces blacked out of its crops."""
    return replace(tube, crops=[black_out(crop, BoxTrack.of(tube), erased) for crop in tube.crops])


def _overlaps(tube: Tube, track: BoxTrack) -> Floats:
    """The tube's overlap with each box of the track, at that box's time."""
    boxes = tube.boxes[nearest(tube.times_s, track.times_s)]
    return paired_iou(boxes, track.boxes) * within(tube.times_s, track.times_s)
