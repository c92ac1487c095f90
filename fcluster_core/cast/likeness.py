"""Which of a series' people a face resembles."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from fcluster_core.arrays import Floats, Ints, unit
from fcluster_core.cast.exemplars import Gallery
from fcluster_core.clustering.appearance import appearance_clusters
from fcluster_core.clustering.linkage import centres, nearest_rows
from fcluster_core.clustering.measuring import scale_of_people
from fcluster_core.embedding.scale import Scale

if TYPE_CHECKING:
    from fcluster_core.embedding.embedder import Embedder

NEAR = 1.2
"""Up to this many times the distance of a match, a face is shown to the operator as a near
match."""


@dataclass(frozen=True)
class Likeness:
    """A point for each appearance cluster. Similarity is the mean cosine to its exemplars."""

    people: list[str]
    """The person of each row of `centres`."""
    centres: Floats
    match: float
    """The least similarity of a match."""
    near: float
    """The least similarity of a near match."""

    @classmethod
    def of(cls, gallery: Gallery, embedder: "Embedder") -> "Likeness":
        """This uses unadapted embeddings. Adapted ones are biased towards their training labels."""
        distance = embedder.prior.max_distance
        people, points = [], np.zeros((0, embedder.embedding_size), np.float32)
        if gallery.people:
            vectors, person_of_exemplar = (
                embedder.comparable(gallery.vectors),
                gallery.person_of_exemplar,
            )
            distance = _max_distance(vectors, person_of_exemplar, embedder.prior)
            appearances = appearance_clusters(vectors, person_of_exemplar, distance)
            people = [
                gallery.people[n]
                for n in person_of_exemplar[np.unique(appearances, return_index=True)[1]]
            ]
            points = centres(vectors, appearances)[0].astype(np.float32)
        return cls(people, points, 1 - distance, 1 - NEAR * distance)

    @property
    def people_match(self) -> float:
        """The least cosine between two people's `whole_faces` at which they are one.

        Averaging takes the noise of single tubes away, so it lies between `match` and 1: at their
        geometric mean.
        """
        return float(np.sqrt(max(self.match, 0)))

    def centres_of(self, person: str) -> Floats:
        """One person's rows of `centres`."""
        return self.centres[[other == person for other in self.people]]

    def ranked(self, vectors: Floats, least: float = -1) -> list[tuple[str, float]]:
        """The people at least this similar to any of some comparable vectors, the nearest first."""
        similarity = nearest_rows(self.centres, vectors, 1)[1][:, 0]
        best: dict[str, float] = {}
        for row in np.argsort(-similarity, kind="stable")[: (similarity >= least).sum()]:
            best.setdefault(self.people[row], float(similarity[row]))
        return list(best.items())


def whole_faces(vectors: Floats, person_of_exemplar: Ints, quality: Floats) -> Floats:
    """A unit vector for each person, from their exemplars' comparable ones. Clear ones count most.

    People are compared whole. Among all a cast's appearances, some poor one would match anybody.
    """
    return unit(centres(vectors * quality[:, None] ** 2, person_of_exemplar)[0])


def _max_distance(vectors: Floats, people: Ints, prior: Scale) -> float:
    """The cut on the series' own scale. Each person is taken as a stranger to the next."""
    firsts = np.unique(people, return_index=True)[1]
    strangers = np.column_stack([firsts[:-1], firsts[1:]])
    return scale_of_people(vectors, people, strangers, prior).max_distance
