"""How alike the pictures of two shots are, in colour and in layout."""

from collections.abc import Sequence

import cv2
import numpy as np

from fcluster_core.arrays import Bools, Floats, Image, unit
from fcluster_core.video.alignment import HEIGHT, MIN_CONTRAST, WIDTH
from fcluster_core.video.shots import SIGNATURE_SIZE, Shot

BLACK = 24
"""No pixel of a letterbox's bars is ever brighter than this."""
_LEVELS = np.linspace(0, 240, 7), np.linspace(104, 176, 13), np.linspace(92, 176, 15)
"""The histogram's bins, along L, a and b."""


def first_frame(shot: Shot) -> Image:
    """A shot's signature as a picture."""
    return np.frombuffer(shot.signature, np.uint8).reshape(*SIGNATURE_SIZE[::-1], 3)


def colours(rgb: Image) -> Floats:
    """The square root of a histogram in which each pixel is shared among its nearest bins.

    The dot product of two is their Bhattacharyya coefficient.
    """
    channels = cv2.cvtColor(rgb, cv2.COLOR_RGB2Lab).reshape(-1, 3).T
    light, a, b = (
        np.maximum(0, 1 - abs(values.clip(bins[0], bins[-1])[:, None] - bins) / (bins[1] - bins[0]))
        for values, bins in zip(channels, _LEVELS, strict=True)
    )
    return unit(np.sqrt(light.T @ (a[:, :, None] * b[:, None]).reshape(len(a), -1)).ravel())


class Pictures:
    """An episode's shots, less the black bars that would make them all alike."""

    def __init__(self, shots: Sequence[Shot]) -> None:
        inside = _inside_bars(shots)
        frames = [first_frame(shot)[inside][None] for shot in shots]
        self._colours = np.array([colours(frame) for frame in frames])
        self.is_black: Bools = np.array([frame.max() <= BLACK for frame in frames])
        """Whether a shot starts in black, as after a fade. Its colours then say nothing."""
        self._layouts = np.array([_layouts(shot, inside) for shot in shots])

    def colour_distances(self, lag: int) -> Floats:
        """The Hellinger distance of each shot from the one `lag` before it, (n - lag,)."""
        return _hellinger((self._colours[lag:] * self._colours[:-lag]).sum(axis=1))

    def layout_correlations(self, lag: int) -> Floats:
        """For the same pairs, the highest correlation between a frame of each."""
        return (self._layouts[lag:] @ self._layouts[:-lag].swapaxes(1, 2)).max(axis=(1, 2))

    def nearest_colours(self, shots: range, others: range) -> Floats:
        """The Hellinger distance of each of some shots from the nearest of the others."""
        return _hellinger((self._colours[shots] @ self._colours[others].T).max(axis=1))


def _hellinger(coefficients: Floats) -> Floats:
    return np.sqrt(np.maximum(0, 1 - coefficients))


def _inside_bars(shots: Sequence[Shot]) -> Bools:
    """Which pixels of a signature are picture. A line next to a bar is partly bar."""
    is_lit = np.max([first_frame(shot) for shot in shots], axis=(0, 3)) > BLACK
    rows, columns = (np.convolve(~is_lit.any(axis), np.ones(3), "same") == 0 for axis in (1, 0))
    inside = rows[:, None] & columns
    return inside if inside.any() else ~inside


def _layouts(shot: Shot, inside: Bools) -> Floats:
    """The first, middle and last keyframes (3, pixels), scaled so that products correlate."""
    frames = shot.keyframes.pixels.reshape(-1, HEIGHT, WIDTH)
    pixels = frames[[0, len(frames) // 2, -1]][:, inside].astype(np.float32)
    pixels -= pixels.mean(axis=1, keepdims=True)
    return pixels / (
        np.maximum(pixels.std(axis=1, keepdims=True), MIN_CONTRAST) * inside.sum() ** 0.5
    )
