"""Where a face network puts what it cannot recognise.

It maps all such pictures to a few directions, which is why blurred strangers, backs of heads and
lamps look alike to it. Those directions are found by embedding generated pictures with no identity.
"""

from functools import cached_property

import cv2
import numpy as np

from fcluster_core.arrays import Floats, Image, unit
from fcluster_core.embedding.alignment import well_lit

PICTURES = 96
FLOOR = 0.04
"""A direction that holds this share of the faceless embeddings' energy is shrunk by √2."""
CLEAR_FACE = 0.75
"""About this much of a clear face's embedding is not faceless, so that its quality is near 1."""
_DRAWN_PX = 48


class Faceless:
    """The faceless directions of one network, from its outputs for `faceless_pictures`."""

    def __init__(self, outputs: Floats) -> None:
        _, strengths, self._axes = np.linalg.svd(unit(outputs), full_matrices=False)
        self._kept = 1 / np.sqrt(1 + strengths**2 / (FLOOR * len(outputs)))

    @cached_property
    def matrix(self) -> Floats:
        """The linear map (d, d) that shrinks those directions."""
        identity = np.eye(self._axes.shape[1], dtype=np.float32)
        return identity - self._axes.T * (1 - self._kept) @ self._axes

    def removed_from(self, embeddings: Floats) -> Floats:
        """Unit vectors in which those directions count for little."""
        rest = embeddings @ self.matrix
        # In place: for a whole series, each copy is hundreds of megabytes.
        rest /= np.sqrt(np.einsum("nd,nd->n", rest, rest))[:, None]
        return rest

    def quality(self, embeddings: Floats) -> Floats:
        """How little of each unit embedding is faceless."""
        lost = np.sqrt((embeddings @ self._axes.T) ** 2 @ (1 - self._kept**2))
        return (1 - lost) / CLEAR_FACE


def faceless_pictures(side_px: int) -> Image:
    """Blobs of light, and heads with no features, some of them dark and noisy. Always the same."""
    random = np.random.default_rng(0)
    pictures = []
    for number in range(PICTURES):
        cells = random.integers(2, 9)
        grid = random.uniform(0, 160, (cells, cells, 1)) + random.uniform(0, 50, (cells, cells, 3))
        picture = cv2.resize(grid, (_DRAWN_PX,) * 2, interpolation=cv2.INTER_CUBIC)
        if number % 3:
            picture = _with_head(picture, random)
        picture = cv2.resize(picture, (side_px,) * 2, interpolation=cv2.INTER_CUBIC)
        if number % 2:
            noise = random.normal(0, 8, (side_px, side_px))
            picture = picture / 4 + cv2.GaussianBlur(noise, (0, 0), random.uniform(1, 3))[..., None]
        pictures.append(well_lit(picture.clip(0, 255).astype(np.uint8)))
    return np.stack(pictures)


def _with_head(backdrop: Image, random: np.random.Generator) -> Image:
    """Draw an oval of hair, and one of skin below it or beside it, and blur them."""
    picture = backdrop * random.uniform(0.3, 1)
    hair = np.array([1, 0.8, 0.7]) * random.uniform(10, 110)
    skin = np.array([1, 0.72, 0.6]) * random.uniform(90, 230)
    aside = random.uniform(-0.2, 0.2)
    for colour, middle, radii in (
        (hair, (0.5 - aside, 0.35), (0.46, 0.5)),
        (skin, (0.5 + aside, 0.56), (0.36 - abs(aside) / 2, 0.4)),
    ):
        x, y, across, down = (round(_DRAWN_PX * share) for share in (*middle, *radii))
        cv2.ellipse(picture, (x, y), (across, down), 0, 0, 360, colour.tolist(), cv2.FILLED)
    return cv2.GaussianBlur(picture * (0.8 + backdrop / 500), (0, 0), random.uniform(1, 4))
