"""Film in which tiles of noise stand in for faces, and a quick detector of them."""

import cv2
import numpy as np

from fcluster_core.tubes.detector import Face, Thresholds
from tests.support.films import backdrop

SIZE, TILE_PX = (192, 108), 40
LANDMARKS = np.array([[0.3, 0.35], [0.7, 0.35], [0.5, 0.55], [0.35, 0.75], [0.65, 0.75]])


def tile(character):
    cells = np.random.default_rng(ord(character)).integers(150, 255, (10, 10, 1), np.uint8)
    return cv2.resize(cells.repeat(3, axis=2), (TILE_PX, TILE_PX))


def film(script, lengths):
    """For each shot: its characters, up to three, and its number of frames. They drift."""
    for shot, (cast, length) in enumerate(zip(script, lengths, strict=True)):
        dim = backdrop(shot, SIZE) // 2
        for frame in range(length):
            image = dim.copy()
            for place, character in enumerate(cast):
                x, y = 10 + 60 * place, 10 + 7 * shot % 20 + abs(frame // 3 % 40 - 20)
                image[y : y + TILE_PX, x : x + TILE_PX] = tile(character)
            yield image


class TileDetector:
    thresholds = Thresholds(follow=0.4, settled=0.5, sure=0.8, sure_if_large=0.8, clear=0.8)

    def detect(self, picture, thorough=True):
        bright = (cv2.cvtColor(picture.image, cv2.COLOR_RGB2GRAY) > 130).astype(np.uint8)
        return [
            Face(np.array([x, y, x + w, y + h], float), 0.99, np.array([x, y]) + LANDMARKS * [w, h])
            for x, y, w, h, area in cv2.connectedComponentsWithStats(bright)[2][1:]
            if area > TILE_PX**2 / 2
        ]

    def follow(self, picture, expected):
        return self.detect(picture)
