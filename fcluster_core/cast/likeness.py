"""Who resembles whom: a face against a series' people."""

from dataclasses import dataclass

import numpy as np

from fcluster_core.arrays import Floats
from fcluster_core.cast.exemplars import Gallery
from fcluster_core.embedding.embedder import Embedder

NEAR = 1.2
"""Up to this many times the distance of a match, two faces are worth an operator's look."""


@dataclass(frozen=True)
class Likeness:
    """A series' people as points. Similarity is the mean cosine to a person's exemplars."""

    people: list[str]
    centres: Floats
    match: float
    """The least similarity of a match."""
    near: float
    """The least similarity of a near match."""

    @classmethod
    def of(cls, gallery: Gallery, embedder: Embedder) -> "Likeness":
        """From unadapted embeddings: adapted ones would vouch for their own training labels."""
        centres = np.zeros((0, embedder.embedding_size), np.float32)
        if gallery.people:
            centres = gallery.centres(embedder.comparable(gallery.vectors))
        distance = embedder.prior.max_distance
        return cls(gallery.people, centres, 1 - distance, 1 - NEAR * distance)

    def ranked(self, vector: Floats, least: float) -> list[tuple[str, float]]:
        """The people at least this similar to a comparable vector, the most similar first."""
        similarity = self.centres @ vector
        order = np.argsort(-similarity, kind="stable")
        return [(self.people[i], float(similarity[i])) for i in order if similarity[i] >= least]
