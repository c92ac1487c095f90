"""From the clusters of good tubes to people: join fragments and place tubes, in turn."""

from dataclasses import dataclass, field

import numpy as np

from fcluster_core.arrays import Bools, Floats, Ints
from fcluster_core.clustering.affinity import NOBODY, Affinity
from fcluster_core.clustering.fragments import find_doubles, join_fragments
from fcluster_core.clustering.placement import place

TURNS, PLACINGS = 3, 2
"""Each placed tube brings its outfit and its cannot-links, which helps to place the next."""


@dataclass(frozen=True)
class Clustering:
    """A row for each tube. `labels` and `confidence` mean nothing where `placed` is false."""

    placed: Bools
    labels: Ints
    confidence: Floats
    vectors: Floats
    support: Floats | float = 0.0
    """What outfits add to the log-odds of each tube's person."""
    doubles: list[tuple[int, int, float]] = field(default_factory=list)
    """Two labels that share the screen and yet have one face, and the probability of that."""


def settle(affinity: Affinity, keep_count: bool) -> Clustering:
    """With `keep_count`, nobody is joined, and each person keeps their most reliable tube."""
    evidence = affinity.evidence
    fixed = evidence.known >= 0
    if keep_count:
        order = np.argsort(-affinity.weights, kind="stable")[: evidence.good.sum()]
        fixed[order[np.unique(affinity.labels[order], return_index=True)[1]]] = True
    for _ in range(TURNS):
        if not keep_count:
            affinity = join_fragments(affinity)
        for _ in range(PLACINGS):
            placement = place(affinity, fixed)
            affinity = placement.affinity
    labels = affinity.labels
    return Clustering(
        labels != NOBODY,
        np.maximum(labels, 0),
        placement.confidence,
        affinity.vectors,
        placement.support,
        find_doubles(affinity),
    )
