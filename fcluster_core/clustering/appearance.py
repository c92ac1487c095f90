"""A person's looks. After an operator merges young and old, the mean of the two is neither."""

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage

from fcluster_core.arrays import Floats, Ints
from fcluster_core.clustering.linkage import centres

LOOK_REACH = 1.2
"""Tubes are one look up to this many times the cut, so it takes an operator to join two looks."""
SAMPLE = 500
"""The looks of a person with more tubes are found in this many of them."""


def appearance_clusters(vectors: Floats, people: Ints, max_distance: float) -> Ints:
    """Number the looks of all these tubes' people from 0. No look is shared by two people."""
    looks, count, reach = np.zeros(len(people), np.int64), 0, LOOK_REACH * max_distance
    order = np.argsort(people, kind="stable")
    for own in np.split(order, np.flatnonzero(np.diff(people[order])) + 1):
        sample = vectors[own[:: 1 + len(own) // SAMPLE]]
        distances = np.maximum(0, 1 - sample @ sample.T)
        looks[own] = count
        if distances.max(initial=0) > reach:
            tree = linkage(distances[np.triu_indices(len(sample), 1)], "average")
            means, _ = centres(sample, fcluster(tree, reach, "distance") - 1)
            looks[own] += np.unique((vectors[own] @ means.T).argmax(axis=1), return_inverse=True)[1]
        count = int(looks[own].max(initial=0)) + 1
    return looks
