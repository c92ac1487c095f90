"""From a decoded frame to the picture that a player shows."""

import struct
import threading
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

import cv2
import numpy as np
from av import VideoFrame
from av.sidedata.sidedata import Type
from av.video.reformatter import VideoReformatter

from fcluster_core.arrays import Image
from fcluster_core.video import hdr

THUMBNAIL_SIZE = (64, 36)


class _Scalers(threading.local):
    """A scaler keeps its set-up between frames, but serves one thread and one size."""

    def __init__(self) -> None:
        self.picture = VideoReformatter()
        self.thumbnail = VideoReformatter()

    def __reduce__(self) -> tuple[type["_Scalers"], tuple[()]]:
        return _Scalers, ()


@dataclass(frozen=True)
class Display:
    """A video's upright, square-pixel size, fixed by its first frame."""

    width: int
    height: int
    transposed: bool
    steps: tuple[int, int]
    """Down and across, after any transposing: 1, or -1 where the picture is mirrored."""
    _scalers: _Scalers = field(default_factory=_Scalers, repr=False, compare=False)

    @classmethod
    def of(cls, frame: VideoFrame, pixel_aspect: Fraction | None) -> "Display":
        """Stretch the stored width by the pixel aspect, then turn and mirror, as players do."""
        width, height = max(1, round(frame.width * (pixel_aspect or 1))), frame.height
        matrix = frame.side_data.get(Type.DISPLAYMATRIX)
        # A stored point (x, y) is shown at (a·x + c·y, b·x + d·y).
        a, b, _, c, d = struct.unpack_from("5i", bytes(matrix)) if matrix else (1, 0, 0, 0, 1)
        if abs(b) > abs(a):
            return cls(height, width, True, (-1 if b < 0 else 1, -1 if c < 0 else 1))
        return cls(width, height, False, (-1 if d < 0 else 1, -1 if a < 0 else 1))

    def scale_for(self, short_side_px: int) -> float:
        """The factor that brings the shorter side down to `short_side_px`; never above 1."""
        return min(1.0, short_side_px / min(self.width, self.height))

    def picture(self, frame: VideoFrame, scale: float) -> Image:
        """The frame as a player shows it, times `scale`."""
        width, height = (max(1, round(side * scale)) for side in (self.width, self.height))
        if self.transposed:
            width, height = height, width
        if frame.interlaced_frame and frame.height > 1:
            # The two fields are different moments: keep one, or moving faces are combed.
            fields = self._rgb(frame, width, frame.height)
            image = cv2.resize(fields[::2], (width, height))
        else:
            image = self._rgb(frame, width, height)
        return self.upright(image)

    def upright(self, image: Image) -> Image:
        """Turn and mirror a stored picture as a player does."""
        image = image.swapaxes(0, 1) if self.transposed else image
        return np.ascontiguousarray(image[:: self.steps[0], :: self.steps[1]])

    def thumbnail(self, frame: VideoFrame) -> Image:
        """A tiny copy of the frame, as stored, for telling shots apart."""
        # Averaging every pixel would cost a third as much as decoding; four samples do as well.
        width, height = THUMBNAIL_SIZE
        samples = self._scalers.thumbnail.reformat(
            frame, 2 * width, 2 * height, "rgb24", interpolation="POINT", threads=1
        )
        return cv2.resize(samples.to_ndarray(), THUMBNAIL_SIZE)

    def _rgb(self, frame: VideoFrame, width: int, height: int) -> Image:
        is_hdr = frame.color_trc in hdr.TRANSFERS
        scaled = self._scalers.picture.reformat(
            frame, width, height, "rgb48le" if is_hdr else "rgb24", interpolation="AREA", threads=1
        )
        pixels: Any = scaled.to_ndarray()
        return hdr.tone_map(pixels, frame.color_trc) if is_hdr else pixels
