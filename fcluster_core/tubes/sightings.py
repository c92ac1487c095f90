"""A face in one frame, and the choice of the frames from which a tube's crops are cut."""

from dataclasses import dataclass, field
from functools import cached_property

import cv2
import numpy as np

from fcluster_core.arrays import Floats, Image, unit
from fcluster_core.tubes.boxes import sides, square
from fcluster_core.tubes.crops import Crop, merit
from fcluster_core.tubes.detector import Face
from fcluster_core.tubes.pyramid import Pyramid, cut_box

TEMPLATE_PX = 16
SURROUND, SURROUND_PX = 2.5, 8
REACH_PX, STEPS_PER_PX = 4, 9
"""How far a template is searched for, in its own pixels, and in how many steps to a pixel."""
WORTH_CUTTING = 1.2
"""Cutting a crop takes time, so a new one must be this many times as useful as a kept one."""
UNCUT_S = 1.0
"""A chosen sighting holds on to its whole picture for this long, since many are soon replaced."""
TIME_VARIETY_PER_S = 0.05
"""Added to the difference between two templates for each second between them."""


@dataclass(frozen=True)
class Sighting:
    """A face in a sampled frame's picture."""

    frame: int
    time_s: float
    face: Face
    picture: Pyramid
    detected: bool = True
    """False where the detector missed the face, and `match_template` found it."""
    _templates: dict[bytes, Floats] = field(default_factory=dict, compare=False)

    @cached_property
    def template(self) -> Floats:
        """A tiny grey copy of the face, centred and of unit length: dot products correlate."""
        return self.template_at(self.face.box)

    def template_at(self, box: Floats) -> Floats:
        """The same for another box in this picture."""
        if (key := box.tobytes()) not in self._templates:
            small = _grey(self.picture.image, box, TEMPLATE_PX).ravel()
            self._templates[key] = unit(small - small.mean())
        return self._templates[key]

    @cached_property
    def surround(self) -> Floats:
        """The same in colour for the hair and shoulders, which stay alike when a head turns."""
        view = square(self.face.box, SURROUND).tolist()
        pixels = self.picture.patch(view, 4 * SURROUND_PX)
        small = cv2.resize(pixels, (SURROUND_PX,) * 2, interpolation=cv2.INTER_AREA).ravel()
        return unit(small - small.mean())

    @cached_property
    def merit(self) -> float:
        """How good a crop this would make."""
        return merit(self.face.box, self.face.landmarks, self.face.score)

    @property
    def crop(self) -> Crop:
        """The face, cut out of its picture."""
        return Crop.cut(self.picture, self.frame, self.face)


def match_template(image: Image, box: Floats, template: Floats) -> tuple[Floats, float]:
    """The place near `box` that best matches `template`, and its correlation."""
    step = np.tile(sides(box), 2) / TEMPLATE_PX
    around = _grey(image, box + REACH_PX * step * [-1, -1, 1, 1], TEMPLATE_PX + 2 * REACH_PX)
    pattern = template.reshape(TEMPLATE_PX, TEMPLATE_PX).astype(np.float32)
    fits = cv2.matchTemplate(around.astype(np.float32), pattern, cv2.TM_CCOEFF_NORMED)
    # Interpolate to a fraction of a pixel, or the box would not follow a slow face.
    finer = cv2.resize(
        fits, None, fx=STEPS_PER_PX, fy=STEPS_PER_PX, interpolation=cv2.INTER_LANCZOS4
    )
    _, best, _, place = cv2.minMaxLoc(finer)
    return box + step * ((np.tile(place, 2) + 0.5) / STEPS_PER_PX - 0.5 - REACH_PX), best


def _grey(image: Image, box: Floats, size: int) -> Image:
    grey = cv2.cvtColor(cut_box(image, box.tolist(), 4 * size), cv2.COLOR_RGB2GRAY)
    return cv2.resize(grey, (size, size), interpolation=cv2.INTER_AREA)


@dataclass(frozen=True)
class _Cut:
    crop: Crop
    merit: float
    template: Floats
    time_s: float


class CropChooser:
    """Keeps at most `limit` good, varied crops of a tube, however long it runs."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._kept: list[_Cut | Sighting] = []

    def offer(self, sighting: Sighting) -> None:
        """Keep this sighting if it is more useful than one of those kept."""
        self._kept.append(sighting)
        if len(self._kept) > self._limit:
            del self._kept[_least_useful(self._kept)]
        for n, kept in enumerate(self._kept):
            if isinstance(kept, Sighting) and abs(sighting.time_s - kept.time_s) > UNCUT_S:
                self._kept[n] = _Cut(kept.crop, kept.merit, kept.template, kept.time_s)

    def crops(self) -> list[Crop]:
        """The crops kept, in order of time."""
        return sorted((kept.crop for kept in self._kept), key=lambda crop: crop.frame)


def _least_useful(candidates: list[_Cut | Sighting]) -> int:
    """A candidate's value is its merit, times its difference from the nearest better one.

    The last candidate is the new one.
    """
    merits = np.array([candidate.merit for candidate in candidates])
    templates = np.array([candidate.template for candidate in candidates])
    times = np.array([candidate.time_s for candidate in candidates])
    apart = (
        1
        - templates @ templates.T
        + TIME_VARIETY_PER_S * np.minimum(abs(times[:, None] - times), 4)
    )
    rank = np.argsort(np.argsort(-merits, kind="stable"))
    novelty = np.where(rank[None] < rank[:, None], np.maximum(apart, 0), np.inf).min(axis=1)
    values = np.maximum(merits, 1e-6) * np.sqrt(novelty)
    values[-1] /= WORTH_CUTTING
    return int(np.argmin(values))
