"""Crops: the few pictures of a tube that every later stage works from."""

from dataclasses import dataclass

import cv2
import numpy as np

from fcluster_core.arrays import Floats, Image
from fcluster_core.pyramid import Pyramid

CONTEXT = 2.0
"""A crop's side, in longer sides of the face's box."""
MAX_SIDE_PX = 320
"""Leaves the face the 160 px that FaceNet takes."""
JPEG_QUALITY = 92


@dataclass(frozen=True)
class Crop:
    """A square JPEG around a face. `box` (4,) and `landmarks` (5, 2) are in its own pixels."""

    frame: int
    jpeg: bytes
    box: Floats
    landmarks: Floats
    score: float

    @classmethod
    def cut(cls, image: Image, frame: int, box: Floats, landmarks: Floats, score: float) -> "Crop":
        """Cut a face out of a picture, with black where the crop leaves it."""
        side = max(2, round(CONTEXT * float((box[2:] - box[:2]).max())))
        corner = np.round((box[:2] + box[2:] - side) / 2)
        pixels = Pyramid(image).patch([*corner, *(corner + side)], min(side, MAX_SIDE_PX))
        scale = len(pixels) / side
        bgr = cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR)
        jpeg = cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])[1].tobytes()
        return cls(frame, jpeg, (box - np.tile(corner, 2)) * scale, (landmarks - corner) * scale, score)

    def image(self) -> Image:
        """The crop's pixels."""
        return np.asarray(cv2.imdecode(np.frombuffer(self.jpeg, np.uint8), cv2.IMREAD_COLOR_RGB))
