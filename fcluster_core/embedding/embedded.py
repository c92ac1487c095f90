"""Embeddings as data. Nothing here needs a network, or torch."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fcluster_core.arrays import Bools, Floats, Ints, sum_by, unit


@dataclass(frozen=True)
class Embedded:
    """A row for each crop. `features` is the last layer's input; `quality` is near 1 when good."""

    embeddings: Floats
    features: Floats
    quality: Floats

    @classmethod
    def joined(cls, parts: Sequence["Embedded"]) -> "Embedded":
        """The rows of all the parts, in order."""
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    def taken(self, rows: Ints | Bools) -> "Embedded":
        """Some of the crops."""
        return Embedded(self.embeddings[rows], self.features[rows], self.quality[rows])


def tube_means(embeddings: Floats, tube_of_crop: Ints, quality: Floats) -> Floats:
    """A unit vector for each tube: the mean of its crops, weighted by quality squared."""
    return unit(sum_by(tube_of_crop, int(tube_of_crop.max()) + 1, quality**2 + 1e-6) @ embeddings)
