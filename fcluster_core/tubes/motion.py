"""Where a tracked face is expected next, and how well a sighting continues it."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from fcluster_core.arrays import Floats
from fcluster_core.tubes.boxes import centre, sides
from fcluster_core.tubes.detector import Face
from fcluster_core.tubes.sightings import Sighting

REACH, REACH_PER_SPEED = 1.5, 0.5
"""How far from the expected place a face may be, in its own heights: the first number, and the
second for each height that it was expected to move. Overlap would lose a small, fast face."""
MAX_GROWTH = 1.6
MAX_COAST_S = 0.3
"""A face that is lost is expected to keep its speed for this long. After that, it may have changed
places with a neighbour, so it continues only a face that was standing still."""
STILL = 0.5
"""Such a face would have moved less than this many heights, and is found as near as that."""
NEW_VELOCITY_SHARE = 0.7
LEAST_LIKENESS_NEAR, LEAST_LIKENESS_FAR = 0.1, 0.6
"""The least correlation of a head with its last sighting: at the expected place, and at the limit
of reach."""
SUDDEN_CHANGE, SUDDEN_RATIO = 0.15, 8
CALM_CHANGE, CALM_SPEED = 0.15, 0.6
"""The speed is in heights of the face a second."""
JITTER = 0.1
"""A box that moves by less than this share of its height may be on a face that stands still."""
CHANGE_DECAY = 0.4
"""`recent_change` and `recent_speed` are multiplied by this at each sighting."""


@dataclass(frozen=True)
class Motion:
    """Where a face was last seen, its template there, and its velocity in pixels a second."""

    face: Face
    template: Floats
    surround: Floats
    time_s: float
    detected_s: float
    velocity: Floats = field(default_factory=lambda: np.zeros(2))
    recent_change: float = 1.0
    """How much its template has lately changed between sightings: 1 less the correlation."""
    recent_speed: float = 0.0
    """Unlike the velocity, this is not 0 at the moment when a face turns back."""

    @classmethod
    def at(cls, sighting: Sighting) -> "Motion":
        """A face that has been seen once."""
        return cls(
            sighting.face, sighting.template, sighting.surround, sighting.time_s, sighting.time_s
        )

    def moved_to(self, sighting: Sighting) -> "Motion":
        """The state after one more sighting, which may be earlier or later."""
        change = 1 - self._correlation(sighting)
        step = centre(sighting.face.box) - self._centre
        velocity = step / (sighting.time_s - self.time_s or np.inf)
        return Motion(
            sighting.face,
            sighting.template,
            sighting.surround,
            sighting.time_s,
            sighting.time_s if sighting.detected else self.detected_s,
            self.velocity + NEW_VELOCITY_SHARE * (velocity - self.velocity),
            max(change, self.recent_change * CHANGE_DECAY),
            max(float(np.hypot(*velocity)), self.recent_speed * CHANGE_DECAY),
        )

    @property
    def is_calm(self) -> bool:
        """Whether the face moves and changes so little that it may go unwatched for a sample."""
        return self.recent_change < CALM_CHANGE and self.recent_speed < CALM_SPEED * self._size

    def expected(self, time_s: float) -> Face:
        """The face, moved on to this time."""
        return self.face.moved(self._shift(time_s))

    def nearness(self, boxes: Floats, time_s: float) -> Floats:
        """For boxes (n, 4): 1 at the expected place, falling to 0 where this face cannot be."""
        size, shift = self._size, self._shift(time_s)
        reach = REACH * size + REACH_PER_SPEED * np.hypot(*shift)
        if (gap_s := abs(time_s - self.time_s)) > MAX_COAST_S:
            if np.hypot(*self.velocity) * gap_s > STILL * size:
                return np.zeros(len(boxes))
            reach = STILL * size
        nearness = 1 - np.hypot(*(centre(boxes) - self._centre - shift).T) / reach
        growth = sides(boxes).max(axis=1) / size
        return np.maximum(nearness, 0) * (growth < MAX_GROWTH) * (growth > 1 / MAX_GROWTH)

    def fit(self, sighting: Sighting) -> float:
        """How well a sighting continues this face; 0 if it cannot."""
        nearness = float(self.nearness(sighting.face.box[None], sighting.time_s)[0])
        if not nearness:
            return 0.0
        correlation = self._correlation(sighting)
        # If a still face changes suddenly, it is another face, after a cut that was missed.
        if 1 - correlation > max(SUDDEN_CHANGE, SUDDEN_RATIO * self.recent_change):
            return 0.0
        likeness = (correlation + float(self.surround @ sighting.surround)) / 2
        least = nearness * LEAST_LIKENESS_NEAR + (1 - nearness) * LEAST_LIKENESS_FAR
        return nearness + 2 * likeness if likeness >= least else 0.0

    def _correlation(self, sighting: Sighting) -> float:
        """A detector's box jitters, so a face that stands still is compared in its old box."""
        moved = float(self.template @ sighting.template)
        if np.hypot(*(centre(sighting.face.box) - self._centre)) > JITTER * self._size:
            return moved
        return max(moved, float(self.template @ sighting.template_at(self.face.box)))

    @cached_property
    def _centre(self) -> Floats:
        return centre(self.face.box)

    @cached_property
    def _size(self) -> float:
        return max(float(sides(self.face.box).max()), 1.0)

    def _shift(self, time_s: float) -> Floats:
        return self.velocity * max(-MAX_COAST_S, min(time_s - self.time_s, MAX_COAST_S))
