"""Shrinking pictures, and parts of them, quickly and without aliasing."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from fcluster_core.arrays import Floats, Image


def cut_box(image: Image, box: Sequence[float], size: int) -> Image:
    """Sample a box to `size` × `size` pixels, with black where it leaves the picture."""
    x1, y1, x2, y2 = box
    across, down = (x2 - x1) / size, (y2 - y1) / size
    to_source = np.array([[across, 0, x1 + (across - 1) / 2], [0, down, y1 + (down - 1) / 2]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(image, to_source, (size, size), flags=flags)


class Pyramid:
    """A picture and its halvings, made on demand.

    Bilinear sampling is exact enough up to a factor of 2, and a tenth the cost of averaging areas.
    """

    def __init__(self, image: Image) -> None:
        self.image = image
        self._levels = [image]

    def resized(self, width: int, height: int) -> Image:
        """The whole picture at a smaller size."""
        return cv2.resize(self._level(self.image.shape[1] / width), (width, height))

    def patch(self, box: Sequence[float], size: int) -> Image:
        """Like `cut_box`, for a box of any size."""
        level = self._level((box[2] - box[0]) / size)
        across, down = level.shape[1] / self.image.shape[1], level.shape[0] / self.image.shape[0]
        return cut_box(
            level, (box[0] * across, box[1] * down, box[2] * across, box[3] * down), size
        )

    def view(self, axes: Floats, origin: Floats, size: tuple[int, int]) -> Image:
        """A turned or scaled part of the picture. Its point p lies at `origin + axes @ p`."""
        level = self._level(float(np.hypot(*axes).min()))
        shrinks = level.shape[1] / self.image.shape[1], level.shape[0] / self.image.shape[0]
        rows = zip(shrinks, axes.tolist(), origin.tolist(), strict=True)
        # A pixel's index is half a pixel less than its middle.
        to_source = np.array(
            [[k * a, k * b, k * (start + (a + b) / 2) - 0.5] for k, (a, b), start in rows]
        )
        return cv2.warpAffine(level, to_source, size, flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)

    def _level(self, reduction: float) -> Image:
        depth = int(math.log2(max(1.0, min(reduction, *self.image.shape[:2]))))
        while len(self._levels) <= depth:
            last = self._levels[-1]
            self._levels.append(cv2.resize(last, (last.shape[1] // 2, last.shape[0] // 2)))
        return self._levels[depth]
