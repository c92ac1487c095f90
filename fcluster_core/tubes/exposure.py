"""Brightening dark pictures. Face networks were trained on well-lit photographs."""

import cv2

from fcluster_core.arrays import Image

MAX_GAIN = 4.0
"""More would show only noise."""


def brightened(image: Image, metered: Image, level: float) -> Image:
    """Raise `image` until the mean plus two deviations of its part `metered` reach `level`."""
    mean, deviation = cv2.meanStdDev(cv2.cvtColor(metered, cv2.COLOR_RGB2GRAY))
    gain = min(level / (mean.item() + 2 * deviation.item() + 1), MAX_GAIN)
    return cv2.convertScaleAbs(image, alpha=gain) if gain > 1 else image
