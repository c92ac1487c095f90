"""Geometry of boxes. A box is (x1, y1, x2, y2) in pixels; arrays of them are (n, 4)."""

from collections.abc import Iterable

import cv2
import numpy as np

from fcluster_core.arrays import Floats, Ints

BOX = ("x1", "y1", "x2", "y2")


def sides(boxes: Floats) -> Floats:
    """Width and height, (..., 2)."""
    return boxes[..., 2:] - boxes[..., :2]


def centre(boxes: Floats) -> Floats:
    """The middle of each box, (..., 2)."""
    return (boxes[..., :2] + boxes[..., 2:]) / 2


def square(boxes: Floats, scale: float = 1.0) -> Floats:
    """Squares around the same centres, `scale` times the longer side."""
    half = sides(boxes).max(axis=-1, keepdims=True) * (scale / 2)
    return np.concatenate([centre(boxes) - half, centre(boxes) + half], axis=-1)


def iou(a: Floats, b: Floats) -> Floats:
    """Intersection over union of every pair, (len(a), len(b))."""
    return paired_iou(a[:, None], b[None])


def paired_iou(a: Floats, b: Floats) -> Floats:
    """Intersection over union of each box of `a` with the box in the same row of `b`, (n,)."""
    low, high = np.maximum(a[..., :2], b[..., :2]), np.minimum(a[..., 2:], b[..., 2:])
    shared = np.maximum(high - low, 0).prod(-1)
    return shared / np.maximum(sides(a).prod(-1) + sides(b).prod(-1) - shared, 1e-9)


def is_contained(box: Floats, others: Iterable[Floats], share: float) -> bool:
    """Whether its intersection with any other is more than this share of the smaller of the two.

    The tracker asks this of a few boxes at a time, for which plain numbers are quicker than arrays.
    """
    x1, y1, x2, y2 = box.tolist()
    for left, top, right, bottom in (other.tolist() for other in others):
        shared = max(min(x2, right) - max(x1, left), 0) * max(min(y2, bottom) - max(y1, top), 0)
        smaller = min((x2 - x1) * (y2 - y1), (right - left) * (bottom - top))
        if shared / max(smaller, 1e-9) > share:
            return True
    return False


def suppress(boxes: Floats, scores: Floats, max_iou: float) -> Ints:
    """Non-maximum suppression: the indices of the boxes kept, best first."""
    rectangles = np.concatenate([boxes[:, :2], sides(boxes)], axis=1)
    kept = cv2.dnn.NMSBoxes(rectangles.tolist(), scores.tolist(), 0.0, max_iou)
    return np.asarray(kept, dtype=np.int64)
