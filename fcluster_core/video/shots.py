"""Shots, and the little that is kept of their pictures."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from fcluster_core.arrays import Image
from fcluster_core.video.alignment import Miniatures, miniature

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
