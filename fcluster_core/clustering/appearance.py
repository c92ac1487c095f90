"""Appearance clusters: the different ways in which one person appears.

After an operator merges a child and the adult, the mean of their tubes resembles neither.
"""

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage

from fcluster_core.arrays import Floats, Ints
from fcluster_core.clustering.linkage import centres

APPEARANCE_REACH = 1.2
"""Tubes share an appearance cluster up to this many times the cut. That is further than automatic
merges go, so only an operator's merge gives a person several."""
SAMPLE = 500
"""For a person with more tubes than this, the clusters are found in a sample of this size."""


def appearance_clusters(vectors: Floats, people: Ints, max_distance: float) -> Ints:
    """Each tube's appearance cluster, numbered from 0. No cluster is shared by two people."""
    appearances, count, reach = np.zeros(len(people), np.int64), 0, APPEARANCE_REACH * max_distance
    order = np.argsort(people, kind="stable")
    for own in np.split(order, np.flatnonzero(np.diff(people[order])) + 1):
        sample = vectors[own[:: 1 + len(own) // SAMPLE]]
        distances = np.maximum(0, 1 - sample @ sample.T)
        appearances[own] = count
        if distances.max(initial=0) > reach:
            tree = linkage(distances[np.triu_indices(len(sample), 1)], "average")
            means, _ = centres(sample, fcluster(tree, reach, "distance") - 1)
            appearances[own] += np.unique(
                (vectors[own] @ means.T).argmax(axis=1), return_inverse=True
            )[1]
        count = int(appearances[own].max(initial=0)) + 1
    return appearances
