"""From high dynamic range to the ordinary pictures that the face networks were trained on.

The curves and the white level are those of ITU-R BT.2100 and BT.2408. Untreated, such video looks
grey and flat.
"""

from functools import cache

import cv2
import numpy as np
from av.video.reformatter import ColorTrc
from numpy.typing import NDArray

from fcluster_core.arrays import Floats, Image

TRANSFERS = (ColorTrc.SMPTE2084, ColorTrc.ARIB_STD_B67)
WHITE_NITS, HLG_PEAK_NITS = 203, 1000
KNEE = 0.5
"""Up to this share of white, light is kept as it is; brighter light is squeezed in above it."""
GAMMA = 2.4
_STEPS, _PEAK = 1 << 16, 8
"""The table of display values has this many steps, up to this many whites."""
_LUMINANCE = np.array([[0.2627, 0.6780, 0.0593]])
_TO_BT709 = np.array(
    [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]]
)


def tone_map(signal: NDArray[np.uint16], transfer: int) -> Image:
    """`signal` is 16-bit RGB with the primaries of BT.2020."""
    light = np.take(_to_light(transfer), signal)
    if transfer == ColorTrc.ARIB_STD_B67:  # from the scene's light to the display's
        light *= HLG_PEAK_NITS * cv2.transform(light, _LUMINANCE)[..., None] ** 0.2
    steps = cv2.transform(light, _TO_BT709 * _STEPS / _PEAK / WHITE_NITS)
    return np.take(_to_display(), steps.astype(np.int32), mode="clip")


@cache
def _to_light(transfer: int) -> Floats:
    curve = _pq if transfer == ColorTrc.SMPTE2084 else _hlg
    return curve(np.linspace(0, 1, _STEPS)).astype(np.float32)


def _pq(signal: Floats) -> Floats:
    root = signal ** (1 / 78.84375)
    ratio = np.maximum(root - 0.8359375, 0) / (18.8515625 - 18.6875 * root)
    return 10_000 * ratio ** (1 / 0.1593017578125)


def _hlg(signal: Floats) -> Floats:
    bright = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
    return np.where(signal <= 0.5, signal**2 / 3, bright)


@cache
def _to_display() -> Image:
    light = np.linspace(0, _PEAK, _STEPS)
    over = np.maximum(light - KNEE, 0)
    squeezed = np.minimum(light, KNEE) + over / (1 + over / (1 - KNEE))
    return np.round(255 * squeezed ** (1 / GAMMA)).astype(np.uint8)
