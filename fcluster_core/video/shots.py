"""Shot cuts: frames that differ from those before them far more than their neighbours do."""

from bisect import bisect_right
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import TypeVar

import cv2
import numpy as np

from fcluster_core.arrays import Floats, Image
from fcluster_core.video.alignment import Miniatures, miniature

T = TypeVar("T")

REACH = 4
"""Frames on each side of a boundary that show how much change is usual there."""
FLASH_FRAMES = 2
"""A change that is undone within this many frames is a flash, not a cut."""
MIN_CHANGE = 0.04
"""The least change at a cut between still pictures, as a share of their contrast."""
PEAK_RATIO = 2.2
"""How many times the usual change a cut must add to that."""
SLIGHT_CHANGE, LOCAL_CHANGE = 0.2, 1.0
"""A change below the first number is a cut only if some place changes by the second. So a slow pan
over a still picture, which moves by whole pixels, is not a cut."""
CONTRAST_FLOOR = 8.0
"""Grey levels added to the contrast, so that noise in a black picture is no change."""
SIGNATURE_SIZE = (16, 9)
KEYFRAME_EVERY_S = 0.5


@dataclass(frozen=True)
class Shot:
    """An unbroken run of frames. `signature` is its first frame as 16×9 RGB bytes."""

    shot: int
    start_s: float
    end_s: float
    signature: bytes
    keyframes: Miniatures
    """Of its first frame, its last, and one about every `KEYFRAME_EVERY_S`."""


@dataclass(frozen=True)
class _Thumbnail:
    pixels: Floats
    contrast: float
    step: float


def shot_at(shots: Sequence[Shot], time_s: float) -> Shot:
    """Of all a video's shots, the one that is showing at this time."""
    return shots[bisect_right(shots, time_s, key=lambda shot: shot.start_s) - 1]


def signature(thumbnail: Image) -> bytes:
    """Enough of a picture to recognise its camera set-up, and too little to show a face."""
    return cv2.resize(thumbnail, SIGNATURE_SIZE, interpolation=cv2.INTER_AREA).tobytes()


def signature_miniature(signature: bytes) -> bytes:
    """The miniature of the frame that a signature was made from."""
    return miniature(np.frombuffer(signature, np.uint8).reshape(*SIGNATURE_SIZE[::-1], 3))


class ShotRecorder:
    """Builds the shots of a video from its frames' thumbnails, given in order."""

    def __init__(self, upright: Callable[[Image], Image]) -> None:
        self.shots: list[Shot] = []
        self._upright = upright
        self._signature = b""
        self._times_s: list[float] = []
        self._keyframes = bytearray()

    def add(self, thumbnail: Image, time_s: float, end_s: float, ends_shot: bool) -> None:
        """Note a frame that is shown from `time_s` until `end_s`."""
        times_s = self._times_s
        if not times_s:
            self._signature = signature(thumbnail)
        if not times_s or ends_shot or time_s - times_s[-1] >= KEYFRAME_EVERY_S:
            times_s.append(time_s)
            self._keyframes += miniature(self._upright(thumbnail))
        if ends_shot:
            keyframes = Miniatures.from_bytes(times_s, self._keyframes)
            self.shots.append(Shot(len(self.shots), times_s[0], end_s, self._signature, keyframes))
            self._times_s, self._keyframes = [], bytearray()


def mark_cuts(frames: Iterable[T], thumbnail: Callable[[T], Image]) -> Iterator[tuple[T, bool]]:
    """Yield each frame with whether it is the last of its shot, reading a few frames ahead."""
    recent: deque[_Thumbnail | None] = deque([None] * (2 * REACH + 2), maxlen=2 * REACH + 2)
    waiting: deque[T] = deque()
    for frame in chain(frames, [None] * (REACH + 1)):
        if frame is None:
            recent.append(None)
        else:
            waiting.append(frame)
            recent.append(_measure(thumbnail(frame), recent[-1]))
        if recent[REACH] is not None:
            window = list(recent)
            before = [item for item in window[: REACH + 1] if item]
            after = [item for item in window[REACH + 1 :] if item]
            yield waiting.popleft(), not after or _is_cut(before, after)


def _measure(thumbnail: Image, previous: _Thumbnail | None) -> _Thumbnail:
    pixels = thumbnail.astype(np.float32)
    contrast = float(cv2.meanStdDev(pixels)[1].mean())
    item = _Thumbnail(pixels, contrast, 0.0)
    return _Thumbnail(pixels, contrast, _change(previous, item)) if previous else item


def _change(a: _Thumbnail, b: _Thumbnail) -> float:
    """Mean difference over contrast, so that dark scenes count as much as bright ones."""
    difference = cv2.norm(a.pixels, b.pixels, cv2.NORM_L1) / a.pixels.size
    return difference / _contrast(a, b)


def _local_change(a: _Thumbnail, b: _Thumbnail) -> float:
    return float(abs(cv2.blur(a.pixels - b.pixels, (3, 3))).max()) / _contrast(a, b)


def _contrast(a: _Thumbnail, b: _Thumbnail) -> float:
    return (a.contrast + b.contrast) / 2 + CONTRAST_FLOOR


def _is_cut(before: list[_Thumbnail], after: list[_Thumbnail]) -> bool:
    if after[0].step < MIN_CHANGE:
        return False
    if after[0].step < SLIGHT_CHANGE and _local_change(before[-1], after[0]) < LOCAL_CHANGE:
        return False
    # The largest step nearby may be the next cut; the mean would be fooled by repeated frames.
    steps = sorted(item.step for item in before[1:] + after[1:])
    usual = steps[-2] if len(steps) > 1 else 0.0
    lasting = min(
        _change(a, b) for a in before[-FLASH_FRAMES - 1 :] for b in after[: FLASH_FRAMES + 1]
    )
    return lasting >= MIN_CHANGE + PEAK_RATIO * usual
