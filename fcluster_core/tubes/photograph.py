"""The faces in a still photograph, as crops like a tube's."""

import io

import numpy as np
import PIL.Image
from PIL import ImageOps
from pillow_heif import register_heif_opener

from fcluster_core.arrays import Image
from fcluster_core.errors import FclusterError
from fcluster_core.tubes.boxes import sides
from fcluster_core.tubes.crops import Crop
from fcluster_core.tubes.detector import Detector
from fcluster_core.tubes.pyramid import Pyramid

MAX_SIDE_PX = 1600
MAX_PIXELS = 210_000_000
"""The largest phone cameras have 200 million."""
FORMATS = ("JPEG", "PNG", "HEIF", "AVIF", "WEBP", "TIFF", "BMP", "GIF", "JPEG2000", "PPM")

register_heif_opener()
PIL.Image.MAX_IMAGE_PIXELS = PIL.Image.MAX_IMAGE_PIXELS and max(
    PIL.Image.MAX_IMAGE_PIXELS, MAX_PIXELS
)


def photograph_faces(data: bytes, detector: Detector) -> list[Crop]:
    """Every sure face, the largest first."""
    image = _decode(data)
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


def _decode(data: bytes) -> Image:
    """The picture as a viewer shows it: upright, and grey where it is transparent."""
    try:
        with PIL.Image.open(io.BytesIO(data), formats=FORMATS) as stored:
            if stored.width * stored.height > MAX_PIXELS:
                raise PIL.Image.DecompressionBombError
            stored.draft(None, (MAX_SIDE_PX, MAX_SIDE_PX))
            image = ImageOps.exif_transpose(stored)
        if image.mode.startswith("I"):  # Pillow would clip 16-bit grey, and not scale it.
            image = PIL.Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
        pixels = np.asarray(image.convert("RGBA"))
    except PIL.Image.DecompressionBombError as error:
        raise FclusterError(
            f"it has over {MAX_PIXELS // 10**6} million pixels; make it smaller"
        ) from error
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError) as error:
        raise FclusterError(
            "it is not a picture that can be read; save it as JPEG or PNG"
        ) from error
    # A cut-out keeps the pixels that were taken away, and another face may be among them.
    return np.where(pixels[..., 3:] < 128, np.uint8(128), pixels[..., :3])
