"""The faces in a still photograph, as crops like a tube's."""

import cv2
import numpy as np

from fcluster_core.errors import FclusterError
from fcluster_core.tubes.boxes import sides
from fcluster_core.tubes.crops import Crop
from fcluster_core.tubes.detector import Detector
from fcluster_core.tubes.pyramid import Pyramid

MAX_SIDE_PX = 1600


def photograph_faces(data: bytes, detector: Detector) -> list[Crop]:
    """Every sure face, the largest first. OpenCV turns the picture as its EXIF tag says."""
    image = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR_RGB) if data else None
    if image is None:
        raise FclusterError("it is not a picture that can be read; save it as JPEG or PNG")
    if (scale := MAX_SIDE_PX / max(image.shape)) < 1:
        image = Pyramid(image).resized(
            *(max(1, round(side * scale)) for side in image.shape[1::-1])
        )
    # A border lets the detector find a face that fills the picture.
    image = np.pad(image, [(min(image.shape[:2]) // 4,) * 2] * 2 + [(0, 0)])
    picture, least = Pyramid(image), detector.thresholds.sure_if_large
    faces = [face for face in detector.detect(picture) if face.score >= least]
    if not faces:
        raise FclusterError("no face was found in it")
    faces.sort(key=lambda face: -sides(face.box).prod())
    return [Crop.cut(picture, 0, face) for face in faces]
