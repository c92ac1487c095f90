"""Cut a model's own view of a face out of a stored crop."""

import zlib

import cv2
import numpy as np

from fcluster_core.arrays import Image
from fcluster_core.tubes.boxes import sides
from fcluster_core.tubes.crops import Crop
from fcluster_core.tubes.detector import head_axes, is_lying, tilt
from fcluster_core.tubes.exposure import brightened

ARCFACE_PX = 112
ARCFACE_POINTS = np.array(
    [
        [38.2946, 51.6963],
        [73.5318, 51.5014],
        [56.0252, 71.7366],
        [41.5493, 92.3655],
        [70.7299, 92.2041],
    ]
)
BRIGHT_LEVEL = 190
SQUARENESS = 0.25
"""Boxes are stretched to a square; a profile's narrow box is first widened this far towards one."""


def well_lit(face: Image) -> Image:
    """Brighten an aligned face if its middle is dark."""
    side = len(face)
    middle = face[side // 5 : -side // 8, side // 5 : -side // 5]
    return brightened(face, middle, BRIGHT_LEVEL)


def five_point_face(crop: Crop, size: int) -> Image:
    """The face moved, turned and scaled so that its landmarks best fit ArcFace's."""
    # With points as complex numbers, a similarity is z → a·z + b, and least squares gives a and b.
    found, wanted = crop.landmarks @ [1, 1j], ARCFACE_POINTS @ [1, 1j] * size / ARCFACE_PX
    a, b = np.linalg.lstsq(np.column_stack([found, np.ones(5)]), wanted)[0]
    to_face = np.array([[a.real, -a.imag, b.real], [a.imag, a.real, b.imag]])
    return cv2.warpAffine(crop.image(), to_face, (size, size))


def is_mirrored(crop: Crop) -> bool:
    """Half of all crops are embedded mirrored, so a tube's mean is flip-averaged at no cost."""
    return zlib.crc32(crop.jpeg) % 2 == 1


def upright_face(crop: Crop, size: int, margin: float, mirror: bool = False) -> Image:
    """The box times `margin`, turned so that the mouth lies below the eyes, as `size` pixels."""
    width, height = np.maximum(sides(crop.box), 1)[:: -1 if is_lying(crop.landmarks) else 1]
    width = width ** (1 - SQUARENESS) * height**SQUARENESS
    turn = head_axes(tilt(crop.landmarks))
    linear = turn * np.array([-width if mirror else width, height]) * (margin / size)
    centre = (crop.box[:2] + crop.box[2:] - 1) / 2
    to_crop = np.column_stack([linear, centre - linear.sum(axis=1) * (size - 1) / 2])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(crop.image(), to_crop, (size, size), flags=flags)
