"""What is known about a set of tubes before they are clustered: C₀, line 1 of Algorithm 1."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fcluster_core.arrays import Bools, Floats, Ints
from fcluster_core.clustering.constraints import among
from fcluster_core.embedding.embedder import Prior

POOR_SHARE_OF_BEST = 0.7
"""In footage that is poor throughout, a tube is good if it has this share of the best quality."""
PRIOR_PAIRS = 10
"""The model's prior for the distance between strangers counts as this many cannot-links."""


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
    prior: Prior

    @cached_property
    def tube_quality(self) -> Floats:
        """The mean quality of each tube's crops."""
        return np.bincount(self.tube_of_crop, self.quality) / np.bincount(self.tube_of_crop)

    @cached_property
    def good(self) -> Bools:
        """The tubes that may start a cluster. The others can only join one afterwards."""
        least = min(self.prior.poor_quality, POOR_SHARE_OF_BEST * self.tube_quality.max())
        return (self.tube_quality >= least) | (self.known >= 0)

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

    def stranger_distance(self, good_vectors: Floats) -> float:
        """The usual cosine distance between different people, which adaptation keeps moving."""
        first, second = good_vectors[self.good_cannot_link.T]
        distances = 1 - (first * second).sum(axis=1)
        seen = len(distances) * float(np.median(distances)) if len(distances) else 0.0
        return (seen + PRIOR_PAIRS * self.prior.stranger_distance) / (len(distances) + PRIOR_PAIRS)
