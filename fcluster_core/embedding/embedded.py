"""Embeddings as data. Nothing here needs a network, or torch."""

from dataclasses import dataclass

from fcluster_core.arrays import Floats, Ints, sum_by, unit


@dataclass(frozen=True)
class Embedded:
    """A row for each crop. `features` is the last layer's input; `quality` is near 1 when good."""

    embeddings: Floats
    features: Floats
    quality: Floats

    def rows(self, start: int, stop: int) -> "Embedded":
        """Some of the crops."""
        return Embedded(*(x[start:stop] for x in (self.embeddings, self.features, self.quality)))


def tube_means(embeddings: Floats, tube_of_crop: Ints, quality: Floats) -> Floats:
    """A unit vector for each tube: the mean of its crops, weighted by quality squared."""
    return unit(sum_by(tube_of_crop, int(tube_of_crop.max()) + 1, quality**2 + 1e-6) @ embeddings)
