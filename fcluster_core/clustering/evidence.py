"""What is known about a set of tubes before they are clustered: C₀, line 1 of Algorithm 1."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fcluster_core.arrays import Bools, Floats, Ints
from fcluster_core.clustering.constraints import among
from fcluster_core.clustering.context import Context
from fcluster_core.clustering.measuring import scale_of_tubes
from fcluster_core.embedding.scale import Scale

BEST_PERCENTILE = 90
GOOD_SHARE, CLEAR_SHARE = 0.72, 0.85
"""Shares of the series' best quality. From the first, a tube may start a person. From the second,
its face is as reliable as any."""
MIN_QUALITY = 0.3
"""Below this a tube starts no person, however poor the rest of the footage is."""
CLEAR_PX = 80
QUALITY_POWER, SIZE_POWER = 1.8, 0.3
"""How fast a tube's likeness to its own person falls with its quality and with its size."""


@dataclass(frozen=True)
class Evidence:
    """Tubes are numbered from 0, and each has at least one crop."""

    tube_of_crop: Ints
    """Each crop's tube, ascending."""
    quality: Floats
    """Each crop's quality."""
    cannot_link: Ints
    """Pairs of tubes (m, 2) that were seen together."""
    known: Ints
    """For each tube, a number shared by tubes known to be one person; negative for a free tube."""
    known_apart: Ints
    """Pairs of such numbers (k, 2) that must stay different people."""
    prior: Scale
    context: Context | None = None

    @cached_property
    def tube_quality(self) -> Floats:
        """The mean quality of each tube's crops."""
        return np.bincount(self.tube_of_crop, self.quality) / np.bincount(self.tube_of_crop)

    @cached_property
    def good(self) -> Bools:
        """The tubes that may start a cluster. The others can only join one afterwards."""
        least = max(GOOD_SHARE * self._best_quality, MIN_QUALITY)
        is_clear = self.context.is_clear if self.context else True
        return ((self.tube_quality >= least) & is_clear) | (self.known >= 0)

    @cached_property
    def reliability(self) -> Floats:
        """From 0 to 1: how much of a clear face's likeness to its own person each tube keeps."""
        clear = CLEAR_SHARE * max(self._best_quality, MIN_QUALITY)
        by_quality = np.clip(self.tube_quality / clear, 0.1, 1) ** QUALITY_POWER
        if self.context is None:
            return by_quality
        sizes = np.minimum(self.context.face_px, CLEAR_PX)
        by_size = np.minimum(sizes / np.percentile(sizes, BEST_PERCENTILE), 1) ** SIZE_POWER
        return by_quality * by_size

    @cached_property
    def _best_quality(self) -> float:
        return float(np.percentile(self.tube_quality, BEST_PERCENTILE))

    @cached_property
    def groups(self) -> Ints:
        """The good tubes' first clusters: known people together, and every other tube alone."""
        known = self.known[self.good]
        return np.unique(
            np.where(known >= 0, known, -1 - np.arange(len(known))), return_inverse=True
        )[1]

    @cached_property
    def good_cannot_link(self) -> Ints:
        """Cannot-links among the good tubes, numbered among them. An operator's must-link wins."""
        pairs = among(self.cannot_link, np.flatnonzero(self.good), len(self.good))
        return pairs[self.groups[pairs[:, 0]] != self.groups[pairs[:, 1]]]

    @cached_property
    def good_apart(self) -> Ints:
        """`good_cannot_link`, and a pair of good tubes for each two people known to differ."""
        numbers, first = np.unique(self.known[self.good], return_index=True)
        return np.concatenate(
            [self.good_cannot_link, first[np.searchsorted(numbers, self.known_apart)]]
        )

    @cached_property
    def apart(self) -> Ints:
        """`cannot_link`, and a pair of tubes for each two people known to differ."""
        return np.concatenate([self.cannot_link, np.flatnonzero(self.good)[self.good_apart]])

    def scale(self, good_vectors: Floats) -> Scale:
        """The scale of these vectors of the good tubes, which adaptation keeps moving."""
        return scale_of_tubes(good_vectors, self.groups, self.good_cannot_link, self.prior)
