"""A face at one moment, and the choice of the moments worth a crop."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from fcluster_core.arrays import Floats, Image, unit
from fcluster_core.tubes.boxes import sides
from fcluster_core.tubes.crops import Crop, merit
from fcluster_core.tubes.detector import Face
from fcluster_core.tubes.pyramid import cut_box

LOOK_PX = 16
REACH_PX, FINER = 4, 9
"""How far a look is searched for, in its own pixels, and in how many steps to a pixel."""
TIME_VARIETY_PER_S = 0.05
"""Moments a second apart count as this much more different than they look."""


@dataclass(frozen=True)
class Sighting:
    """A face in a sampled frame's picture."""

    frame: int
    time_s: float
    face: Face
    image: Image
    detected: bool = True
    """False where only its look was found, by `find_look`."""

    @cached_property
    def look(self) -> Floats:
        """A tiny grey copy of the face, centred and of unit length: dot products correlate."""
        small = _grey(self.image, self.face.box, LOOK_PX).ravel()
        return unit(small - small.mean())

    @cached_property
    def merit(self) -> float:
        """How good a crop this would make."""
        return merit(self.face.box, self.face.landmarks, self.face.score)


def find_look(image: Image, box: Floats, look: Floats) -> tuple[Floats, float]:
    """The place near `box` that is most like `look`, and its correlation."""
    step = np.tile(sides(box), 2) / LOOK_PX
    around = _grey(image, box + REACH_PX * step * [-1, -1, 1, 1], LOOK_PX + 2 * REACH_PX)
    template = look.reshape(LOOK_PX, LOOK_PX).astype(np.float32)
    fits = cv2.matchTemplate(around.astype(np.float32), template, cv2.TM_CCOEFF_NORMED)
    # To a fraction of a pixel, or a slow face would be left behind.
    finer = cv2.resize(fits, None, fx=FINER, fy=FINER, interpolation=cv2.INTER_LANCZOS4)
    _, best, _, place = cv2.minMaxLoc(finer)
    return box + step * ((np.tile(place, 2) + 0.5) / FINER - 0.5 - REACH_PX), best


def _grey(image: Image, box: Floats, size: int) -> Image:
    grey = cv2.cvtColor(cut_box(image, box.tolist(), 4 * size), cv2.COLOR_RGB2GRAY)
    return cv2.resize(grey, (size, size), interpolation=cv2.INTER_AREA)


@dataclass(frozen=True)
class _Kept:
    crop: Crop
    merit: float
    look: Floats
    time_s: float


class CropChooser:
    """Keeps at most `limit` good, varied crops of a tube, however long it runs."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._kept: list[_Kept] = []

    def offer(self, sighting: Sighting) -> None:
        """Keep this sighting, if some other adds less than it does."""
        if len(self._kept) == self._limit:
            worst = _least_useful([*self._kept, sighting])
            if worst == self._limit:
                return
            del self._kept[worst]
        face = sighting.face
        crop = Crop.cut(sighting.image, sighting.frame, face.box, face.landmarks, face.score)
        self._kept.append(_Kept(crop, sighting.merit, sighting.look, sighting.time_s))

    def crops(self) -> list[Crop]:
        """The crops kept, in order of time."""
        return sorted((kept.crop for kept in self._kept), key=lambda crop: crop.frame)


def _least_useful(candidates: list[_Kept | Sighting]) -> int:
    """A candidate is worth its merit, times how much it differs from the nearest better one."""
    merits = np.array([candidate.merit for candidate in candidates])
    looks = np.array([candidate.look for candidate in candidates])
    times = np.array([candidate.time_s for candidate in candidates])
    apart = 1 - looks @ looks.T + TIME_VARIETY_PER_S * np.minimum(abs(times[:, None] - times), 4)
    rank = np.argsort(np.argsort(-merits, kind="stable"))
    novelty = np.where(rank[None] < rank[:, None], np.maximum(apart, 0), np.inf).min(axis=1)
    return int(np.argmin(np.maximum(merits, 1e-6) * np.sqrt(novelty)))
