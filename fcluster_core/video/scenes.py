"""Scenes: runs of shots that keep returning to the same colours."""

from collections.abc import Sequence

import cv2
import numpy as np

from fcluster_core.arrays import Floats, Ints, unit
from fcluster_core.video.shots import SIGNATURE_SIZE, Shot

REACH_SHOTS, REACH_S = 10, 40.0
"""A shot is compared with this many before it, if they ended no longer ago than this."""
SAME_PLACE = 0.75
"""The Bhattacharyya coefficient of two shots' colours, from which they show one place."""
MAX_SCENE_S = 600.0
"""A longer scene is divided, since light and dress change even where the place does not."""
_LEVELS = np.linspace(0, 240, 7), np.linspace(104, 176, 13), np.linspace(92, 176, 15)
"""The histogram's bins, along L, a and b."""


def find_scenes(shots: Sequence[Shot]) -> Ints:
    """Each shot's scene, from 0. A scene ends where no later shot resembles an earlier one."""
    colours = np.array([_colours(shot) for shot in shots])
    continues = np.zeros(len(shots), bool)
    for later, shot in enumerate(shots):
        for earlier in range(max(0, later - REACH_SHOTS), later):
            recent = shot.start_s - shots[earlier].end_s <= REACH_S
            if recent and colours[earlier] @ colours[later] >= SAME_PLACE:
                continues[earlier + 1 : later + 1] = True
                break
    start_s = 0.0
    for number, shot in enumerate(shots):
        if not continues[number] or shot.start_s - start_s > MAX_SCENE_S:
            continues[number], start_s = False, shot.start_s
    return np.cumsum(~continues) - 1


def _colours(shot: Shot) -> Floats:
    """The square root of a histogram in which each pixel is shared among its nearest bins."""
    rgb = np.frombuffer(shot.signature, np.uint8).reshape(*SIGNATURE_SIZE[::-1], 3)
    channels = cv2.cvtColor(rgb, cv2.COLOR_RGB2Lab).reshape(-1, 3).T
    light, a, b = (
        np.maximum(0, 1 - abs(values.clip(bins[0], bins[-1])[:, None] - bins) / (bins[1] - bins[0]))
        for values, bins in zip(channels, _LEVELS, strict=True)
    )
    return unit(np.sqrt(light.T @ (a[:, :, None] * b[:, None]).reshape(len(a), -1)).ravel())
