"""Who resembles whom: a face against a series' people, and its people against each other."""

from dataclasses import dataclass

import numpy as np

from fcluster_core.arrays import Floats
from fcluster_core.cast.binding import must_differ
from fcluster_core.cast.exemplars import Gallery
from fcluster_core.cast.model import Cast
from fcluster_core.clustering.linkage import nearest_rows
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

    def likely_merges(self, cast: Cast, min_frames: int) -> list[tuple[str, str, float]]:
        """Near pairs of visible people not known to differ, the most similar first."""
        differ = must_differ(cast, min_frames)
        neighbours, similarity = nearest_rows(self.centres, self.centres, 4)
        pairs = {}
        for i, rank in np.argwhere(similarity >= self.near):
            a, b = (self.people[n] for n in sorted((i, neighbours[i, rank])))
            if a != b and a not in cast.hidden and not differ(a, b):
                pairs[a, b] = float(similarity[i, rank])
        return sorted(((a, b, s) for (a, b), s in pairs.items()), key=lambda pair: -pair[2])
