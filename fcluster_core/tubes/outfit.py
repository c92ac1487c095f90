"""An outfit: the colours of a person's hair and clothes, as a coarse grid around the face."""

from typing import Any

import cv2
import numpy as np

from fcluster_core.arrays import Floats, Image
from fcluster_core.tubes.boxes import centre, sides
from fcluster_core.tubes.pyramid import Pyramid

ROWS, COLUMNS = 21, 6
CELL = 0.25
"""A cell's side, in heights of the face. The grid reaches from the hair to below the hips."""
OUTSIDE = 255
"""Marks a cell that is out of the picture, or erased. No colour has this `a` in Lab."""
_CORNER = np.array([-0.75, -0.75])
_SAMPLES = 4


def describe_outfit(picture: Pyramid, box: Floats) -> bytes:
    """The grid's cells, row by row, each as 8-bit L, a and b."""
    cells = _cells(box)
    step = (cells[0, 2] - cells[0, 0]) / _SAMPLES
    fine = picture.view(step * np.eye(2), cells[0, :2], (COLUMNS * _SAMPLES, ROWS * _SAMPLES))
    coarse = cv2.resize(fine, (COLUMNS, ROWS), interpolation=cv2.INTER_AREA)
    colours = cv2.cvtColor(coarse, cv2.COLOR_RGB2Lab).reshape(-1, 3)
    inside = ((cells[:, :2] >= 0) & (cells[:, 2:] <= picture.image.shape[1::-1])).all(axis=1)
    colours[~inside] = OUTSIDE
    return colours.tobytes()


def outfit_without(outfit: bytes, box: Floats, others: Floats) -> bytes:
    """Erase the cells that touch any of the boxes `others` (n, 4). `box` is the face's own."""
    cells = _cells(box)[:, None]
    touches: Any = ((cells[..., :2] < others[:, 2:]) & (cells[..., 2:] > others[:, :2])).all(axis=2)
    return np.where(touches.any(axis=1)[:, None], OUTSIDE, read_outfit(outfit)).tobytes()


def read_outfit(outfit: bytes) -> Image:
    """The cells (ROWS × COLUMNS, 3)."""
    return np.frombuffer(outfit, np.uint8).reshape(-1, 3)


def _cells(box: Floats) -> Floats:
    height = max(float(sides(box).max()), 1.0)
    places = np.column_stack(np.divmod(np.arange(ROWS * COLUMNS), COLUMNS)[::-1])
    corners = centre(box) + height * (_CORNER + CELL * places)
    return np.hstack([corners, corners + height * CELL])
