"""What the tracker needs of a face detector."""

import math
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from fcluster_core.arrays import Floats
from fcluster_core.tubes.pyramid import Pyramid


@dataclass(frozen=True)
class Face:
    """A face in one picture.

    `box` is (4,); it is wider than tall if the head is lying down. `landmarks` is (5, 2): the eyes,
    the nose and the corners of the mouth, each pair from left to right when the head is upright.
    """

    box: Floats
    score: float
    landmarks: Floats

    def moved(self, shift: Floats) -> "Face":
        """The same face, `shift` (2,) pixels away."""
        return Face(self.box + np.concatenate([shift, shift]), self.score, self.landmarks + shift)


def tilt(landmarks: Floats) -> float:
    """The head's angle in radians: 0 when upright, and positive when the chin points right.

    The line from eyes to mouth gives it in a profile too, where the eyes coincide.
    """
    across, down = (axis[3] + axis[4] - axis[0] - axis[1] for axis in landmarks.T.tolist())
    return math.atan2(across, down)


def is_lying(landmarks: Floats) -> bool:
    """Whether the head is nearer to lying than to upright, so that its box's sides are swapped."""
    return abs(math.sin(tilt(landmarks))) > math.sqrt(0.5)


def head_axes(angle: float) -> Floats:
    """The matrix (2, 2) whose columns point across and down a head with this tilt."""
    cos, sin = math.cos(angle), math.sin(angle)
    return np.array([[cos, sin], [-sin, cos]])


@dataclass(frozen=True)
class Thresholds:
    """What a detector's scores mean."""

    follow: float
    """The least score of a face at a place where one has just been."""
    settled: float
    """Below this, a box that touches another face is mostly that one's ear or hair."""
    sure: float
    """A real face reaches this score at some moment; ears, hands and lamps seldom do."""
    sure_if_large: float
    """The same for a large face, of which a picture offers few false ones."""
    clear: float
    """A tube that never reaches this may be a profile or a fold of cloth. It starts no person."""


class Detector(Protocol):
    """A face detector. Its methods are called from several threads at once."""

    thresholds: Thresholds

    def detect(self, picture: Pyramid, thorough: bool = True) -> list[Face]:
        """Find the faces that are clear enough to begin a tube, once each.

        A search that is not `thorough` may leave out the kinds of face that are unlikely here.
        """

    def follow(self, picture: Pyramid, expected: Face) -> list[Face]:
        """The readings of faces near the place where one is expected, however unsure."""
