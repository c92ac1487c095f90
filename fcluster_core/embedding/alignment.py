"""Cut a model's own view of a face out of a stored crop."""

import cv2
import numpy as np

from fcluster_core.arrays import Image
from fcluster_core.tubes.crops import Crop

SQUARENESS = 0.25
"""Boxes are stretched to a square; a profile's narrow box is first widened this far towards one."""


def upright_face(crop: Crop, size: int, margin: float, mirror: bool = False) -> Image:
    """The box times `margin`, turned so that the mouth lies below the eyes, as `size` pixels."""
    width, height = np.maximum(crop.box[2:] - crop.box[:2], 1)
    width = width ** (1 - SQUARENESS) * height**SQUARENESS
    # The line from eyes to mouth gives the tilt in a profile too, where the eyes coincide.
    across, down = crop.landmarks[3:].mean(axis=0) - crop.landmarks[:2].mean(axis=0)
    tilt = np.arctan2(across, down)
    turn = np.array([[np.cos(tilt), np.sin(tilt)], [-np.sin(tilt), np.cos(tilt)]])
    linear = turn * np.array([-width if mirror else width, height]) * (margin / size)
    centre = (crop.box[:2] + crop.box[2:] - 1) / 2
    to_crop = np.column_stack([linear, centre - linear.sum(axis=1) * (size - 1) / 2])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(crop.image(), to_crop, (size, size), flags=flags)
