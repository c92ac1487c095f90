"""Crops: the few pictures of a tube that every later stage works from."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from fcluster_core.arrays import Bools, Floats, Image
from fcluster_core.tubes.boxes import sides, square
from fcluster_core.tubes.detector import Face, head_axes, tilt
from fcluster_core.tubes.outfit import describe_outfit, outfit_without
from fcluster_core.tubes.pyramid import Pyramid

CONTEXT = 2.0
"""A crop's side, in longer sides of the face's box."""
MAX_SIDE_PX = 320
"""Leaves the face the 160 px that FaceNet takes."""
JPEG_QUALITY = 92
BLACKED_OUT = 1.2
"""The side of the square that hides a face, in longer sides of its box."""
FULL_DETAIL_PX = 120
"""A face taller than this gains nothing more for recognition."""
PORTRAIT_PX, PORTRAIT_CONTEXT, PORTRAIT_QUALITY = 96, 1.35, 80


def merit(box: Floats, landmarks: Floats, score: float) -> float:
    """From 0 to 1: high for a sure, large face that looks at the camera."""
    width, height = np.sort(sides(box))
    nose = (landmarks[2] - landmarks[[0, 1, 3, 4]].mean(axis=0)) @ head_axes(tilt(landmarks))
    turn = abs(nose[0]) / max(width, 1.0)
    sureness = -np.log10(1.0001 - score) / 4
    return float(
        sureness * min(max(height / FULL_DETAIL_PX, 0), 1) ** 0.5 / (1 + (turn / 0.15) ** 2)
    )


def to_jpeg(image: Image, quality: int = JPEG_QUALITY) -> bytes:
    """Compress a picture."""
    bgr = cv2.cvtColor(image, cv2.COLOR_RGB2BGR)
    return cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()


@dataclass(frozen=True)
class Crop:
    """A square JPEG around a face. `box` (4,) and `landmarks` (5, 2) are in its own pixels."""

    frame: int
    jpeg: bytes
    box: Floats
    landmarks: Floats
    score: float
    outfit: bytes | None = None
    """Hair and clothes, further down than the JPEG shows. Crops of format 1 have none."""

    @classmethod
    def cut(cls, picture: Pyramid, frame: int, face: Face) -> "Crop":
        """Cut a face out of a picture, with black where the crop leaves it."""
        box, landmarks = face.box, face.landmarks
        side = max(2, round(CONTEXT * float(sides(box).max())))
        corner = np.round((box[:2] + box[2:] - side) / 2)
        pixels = picture.patch([*corner, *(corner + side)], min(side, MAX_SIDE_PX))
        scale = len(pixels) / side
        return cls(
            frame,
            to_jpeg(pixels),
            (box - np.tile(corner, 2)) * scale,
            (landmarks - corner) * scale,
            face.score,
            describe_outfit(picture, box),
        )

    @property
    def merit(self) -> float:
        """How good a picture of the face this is."""
        return merit(self.box, self.landmarks, self.score)

    def portrait(self) -> bytes:
        """A small JPEG of the face, to show to people."""
        view = square(self.box, PORTRAIT_CONTEXT).tolist()
        return to_jpeg(Pyramid(self.image()).patch(view, PORTRAIT_PX), PORTRAIT_QUALITY)

    def without(self, own_box: Floats, boxes: Floats) -> "Crop":
        """Black out other faces. Their `boxes` (n, 4) and `own_box` are in the player's pixels."""
        # The player's box is clipped to the picture, so its less clipped side gives the scale.
        scale = (sides(self.box) / np.maximum(sides(own_box), 1)).min()
        start = self.box[:2] + np.where(
            own_box[:2] > 0, 0, sides(self.box) - scale * sides(own_box)
        )
        boxes = (boxes - np.tile(own_box[:2], 2)) * scale + np.tile(start, 2)
        before = self.image()

        def covered(some: Floats) -> Bools:
            mask = np.zeros(before.shape[:2], bool)
            for x1, y1, x2, y2 in np.maximum(some, 0).astype(int):
                mask[y1:y2, x1:x2] = True
            return mask

        # The margin around another face stops at this crop's own face, which must stay usable.
        black = covered(boxes) | (covered(square(boxes, BLACKED_OUT)) & ~covered(self.box[None]))
        image = np.where(black[..., None], np.uint8(0), before)
        jpeg = self.jpeg if np.array_equal(image, before) else to_jpeg(image)
        outfit = self.outfit and outfit_without(self.outfit, self.box, square(boxes, BLACKED_OUT))
        return replace(self, jpeg=jpeg, outfit=outfit)

    def image(self) -> Image:
        """The crop's pixels."""
        return np.asarray(cv2.imdecode(np.frombuffer(self.jpeg, np.uint8), cv2.IMREAD_COLOR_RGB))
