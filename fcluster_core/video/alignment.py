"""Finding the same footage in another edit of a video, by comparing miniatures of its frames."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from fcluster_core.arrays import Bools, Floats, Image, Ints

MINIATURE_SIZE = WIDTH, HEIGHT = 16, 9
MIN_CONTRAST = 3.0
"""A frame whose grey levels vary less than this, such as a black one, could be from anywhere."""
MAX_DIFFERENCE = 0.12
"""The mean difference between two encodings of one frame, as a share of its contrast."""
MAX_REGION_DIFFERENCE = 0.12
"""The same where the face is, so that another person in the same set-up does not match."""
FRAME_SLACK_S = 0.015
"""Containers round timestamps, so a frame's time may differ this much between two files."""


def miniature(thumbnail: Image) -> bytes:
    """A frame as 16×9 grey levels: enough to recognise the frame, and too little to show a face."""
    small = cv2.resize(thumbnail, MINIATURE_SIZE, interpolation=cv2.INTER_AREA)
    return cv2.cvtColor(small, cv2.COLOR_RGB2GRAY).tobytes()


@dataclass(frozen=True)
class Miniatures:
    """Some frames' times (n,), in order, and their miniatures (n, 144)."""

    times_s: Floats
    pixels: Ints

    @classmethod
    def from_bytes(cls, times_s: Sequence[float], pixels: bytes | bytearray) -> "Miniatures":
        """`pixels` holds one miniature after another."""
        rows = np.frombuffer(pixels, np.uint8).reshape(len(times_s), WIDTH * HEIGHT)
        return cls(np.array(times_s, np.float64), rows)

    def during(self, start_s: float, end_s: float) -> "Miniatures":
        """Those within a span of time, or else the nearest one."""
        outside_s = np.maximum(0, np.maximum(start_s - self.times_s, self.times_s - end_s))
        chosen = outside_s == outside_s.min()
        return Miniatures(self.times_s[chosen], self.pixels[chosen])

    def normalised(self) -> Floats:
        """Zero mean and unit contrast, so that a change of brightness makes no difference."""
        pixels = self.pixels.astype(np.float32)
        contrast = np.maximum(pixels.std(axis=1, keepdims=True), MIN_CONTRAST)
        return (pixels - pixels.mean(axis=1, keepdims=True)) / contrast


def nearest(times_s: Floats, wanted_s: Floats) -> Ints:
    """For each wanted time, the index of the nearest of `times_s`, which are in order."""
    return np.searchsorted((times_s[1:] + times_s[:-1]) / 2, wanted_s)


def within(times_s: Floats, wanted_s: Floats) -> Bools:
    """Which wanted times lie between the first and the last of `times_s`."""
    return (wanted_s >= times_s[0] - FRAME_SLACK_S) & (wanted_s <= times_s[-1] + FRAME_SLACK_S)


class ShotAligner:
    """Looks for keyframes of another edit in one shot, of which it has every frame."""

    def __init__(self, frames: Miniatures) -> None:
        self._times_s, self._frames = frames.times_s, frames.normalised()

    def align(self, keyframes: Miniatures, regions: Floats) -> tuple[float, Bools] | None:
        """The seconds to add to the keyframes' times, and which keyframes then match, if any do.

        `regions` (k, 4) holds a box for each keyframe, in shares of the picture's width and height.
        """
        wanted, masks = keyframes.normalised(), _masks(regions)
        usable = keyframes.pixels.std(axis=1) >= MIN_CONTRAST

        def differences(frames: Ints) -> tuple[Floats, Bools]:
            pixels = abs(wanted - self._frames[frames])
            whole, region = pixels.mean(axis=1), (pixels * masks).sum(axis=1) / masks.sum(axis=1)
            return whole, usable & (whole <= MAX_DIFFERENCE) & (region <= MAX_REGION_DIFFERENCE)

        best = np.array([(self._frames @ keyframe).argmax() for keyframe in wanted], np.int64)
        found = differences(best)[1]
        if not found.any():
            return None
        # In a still shot every frame matches, so also try lining up the two starts and two ends.
        offsets_s = [
            *(self._times_s[best] - keyframes.times_s)[found],
            *(self._times_s[[0, -1]] - keyframes.times_s[[0, -1]]),
        ]
        results = []
        for offset_s in np.unique(np.round(offsets_s, 3)):
            shifted_s = keyframes.times_s + offset_s
            difference, matched = differences(nearest(self._times_s, shifted_s))
            matched &= within(self._times_s, shifted_s)
            # Each matching keyframe adds to the score, and a closer match adds more.
            score = float((MAX_DIFFERENCE - difference)[matched].sum())
            results.append((score, float(offset_s), matched))
        return max(results, key=lambda result: result[0])[1:]


def _masks(regions: Floats) -> Bools:
    """The pixels of a miniature that each region touches, (k, 144)."""
    x1, y1, x2, y2 = (np.clip(regions, 0, 0.999) * np.tile(MINIATURE_SIZE, 2)).astype(int).T
    y, x = np.divmod(np.arange(WIDTH * HEIGHT)[:, None], WIDTH)
    return ((x >= x1) & (x <= x2) & (y >= y1) & (y <= y2)).T
