"""Measuring a series' own scale of distances, which depends on the model and on the footage."""

import numpy as np

from fcluster_core.arrays import Floats, Ints
from fcluster_core.clustering.constraints import among
from fcluster_core.clustering.linkage import average_link, centres
from fcluster_core.embedding.scale import Scale

PRIOR_WEIGHT = 10
"""The model's prior counts as this many tubes, and as this many pairs of strangers."""
SAME_SHARE = (0.28, 0.62)
"""The range of one person's distance, as a share of the strangers'. Repeated footage measures less,
and would leave no room for another view of the same face."""
SAMPLE = 3000


def scale_of_people(vectors: Floats, people: Ints, apart: Ints, prior: Scale) -> Scale:
    """From unit vectors (n, d), each one's person, and pairs of rows (m, 2) that must differ.

    Two tubes seen together share their light and blur, so their whole people are compared.
    """
    means, sizes = centres(vectors, people)
    pairs, weights = np.unique(np.sort(people[apart]), axis=0, return_counts=True)
    between = np.repeat(1 - (means[pairs[:, 0]] * means[pairs[:, 1]]).sum(axis=1), weights)
    stranger = _blend(between, prior.stranger_distance)
    within = (1 - (means**2).sum(axis=1)) * sizes / np.maximum(sizes - 1, 1)
    assumed = prior.same_distance * stranger / prior.stranger_distance
    same = _blend(within[people][sizes[people] > 1], assumed)
    return Scale(stranger * float(np.clip(same / stranger, *SAME_SHARE)), stranger)


def scale_of_tubes(vectors: Floats, groups: Ints, apart: Ints, prior: Scale) -> Scale:
    """The same before the people are known, from a trial clustering of the first tubes."""
    count = min(len(vectors), SAMPLE)
    vectors, apart = vectors[:count], among(apart, np.arange(count), len(vectors))
    groups = np.unique(groups[:count], return_inverse=True)[1]
    labels: Ints = groups
    for _ in range(2):
        cut = scale_of_people(vectors, labels, apart, prior).max_distance
        labels = average_link(vectors, groups, apart, cut)
    return scale_of_people(vectors, labels, apart, prior)


def _blend(distances: Floats, prior: float) -> float:
    seen = len(distances) * float(np.median(distances)) if len(distances) else 0.0
    return (seen + PRIOR_WEIGHT * prior) / (len(distances) + PRIOR_WEIGHT)
