"""From a decoded frame to the picture that a player shows."""

import threading
from dataclasses import dataclass, field
from fractions import Fraction

import cv2
import numpy as np
from av import VideoFrame
from av.video.reformatter import VideoReformatter

from fcluster_core.arrays import Image

THUMBNAIL_SIZE = (64, 36)


class _Scalers(threading.local):
    """A scaler keeps its set-up between frames, but serves one thread and one size."""

    def __init__(self) -> None:
        self.picture = VideoReformatter()
        self.thumbnail = VideoReformatter()


@dataclass(frozen=True)
class Display:
    """A video's upright, square-pixel size, fixed by its first frame."""

    width: int
    height: int
    quarter_turns: int
    _scalers: _Scalers = field(default_factory=_Scalers, repr=False, compare=False)

    @classmethod
    def of(cls, frame: VideoFrame, pixel_aspect: Fraction | None) -> "Display":
        """Stretch the stored width by the pixel aspect, then rotate, as players do."""
        turns = round(frame.rotation / 90) % 4
        width, height = max(1, round(frame.width * (pixel_aspect or 1))), frame.height
        return cls(height, width, turns) if turns % 2 else cls(width, height, turns)

    def scale_for(self, short_side_px: int) -> float:
        """The factor that brings the shorter side down to `short_side_px`; never above 1."""
        return min(1.0, short_side_px / min(self.width, self.height))

    def picture(self, frame: VideoFrame, scale: float) -> Image:
        """The frame as a player shows it, times `scale`."""
        width, height = (max(1, round(side * scale)) for side in (self.width, self.height))
        if self.quarter_turns % 2:
            width, height = height, width
        if frame.interlaced_frame and frame.height > 1:
            # The two fields are different moments: keep one, or moving faces are combed.
            fields = _to_rgb(self._scalers.picture, frame, width, frame.height)
            image = cv2.resize(fields[::2], (width, height))
        else:
            image = _to_rgb(self._scalers.picture, frame, width, height)
        return np.ascontiguousarray(np.rot90(image, self.quarter_turns))

    def thumbnail(self, frame: VideoFrame) -> Image:
        """A tiny copy of the frame, as stored, for telling shots apart."""
        # Averaging every pixel would cost a third as much as decoding; four samples do as well.
        width, height = THUMBNAIL_SIZE
        samples = _to_rgb(self._scalers.thumbnail, frame, 2 * width, 2 * height, "POINT")
        return cv2.resize(samples, THUMBNAIL_SIZE)


def _to_rgb(
    scaler: VideoReformatter, frame: VideoFrame, width: int, height: int, method: str = "AREA"
) -> Image:
    scaled = scaler.reformat(frame, width, height, "rgb24", interpolation=method, threads=1)
    return scaled.to_ndarray()
