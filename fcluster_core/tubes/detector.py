"""What the tracker needs of a face detector."""

from dataclasses import dataclass
from typing import Protocol

from fcluster_core.arrays import Floats, Image


@dataclass(frozen=True)
class Face:
    """A face in one picture.

    `box` is (4,). `landmarks` is (5, 2): the eyes, the nose and the corners of the mouth, each
    pair from the picture's left to its right.
    """

    box: Floats
    score: float
    landmarks: Floats


class Detector(Protocol):
    """A face detector. Both methods are called from several threads at once."""

    def detect(self, image: Image) -> list[Face]:
        """Find every face in the picture, once each."""

    def refine(self, image: Image, boxes: Floats) -> list[Face]:
        """Return the best reading of a face near each box, with a low score if there is none."""
