"""New negative pairs from within clusters (eq. 7)."""

import numpy as np
from scipy.special import expit

from fcluster_core.arrays import Floats, Ints
from fcluster_core.clustering.constraints import NO_PAIRS
from fcluster_core.clustering.linkage import centres

BROADEST_PERSON = 0.4
"""The trace of one person's covariance reaches about this share of the strangers' distance."""
MAX_MEMBERS = 500
"""A larger cluster is sampled, which keeps clear of a matrix of all pairs."""


def negative_confidence(trace: float, distance: Floats, log_gamma: float) -> Floats:
    """Q of eq. 7: 1 / (1 + γ·exp(-trace(Σ)·D))."""
    confidence: Floats = expit(trace * distance - log_gamma)
    return confidence


def mine_negatives(
    vectors: Floats,
    labels: Ints,
    groups: Ints,
    stranger_distance: float,
    random: np.random.Generator,
) -> Ints:
    """The pairs of tubes in one cluster with Q > 0.5, but for those of one known group.

    The paper leaves γ open. Here Q is one half for a pair as far apart as strangers, in a cluster
    as broad as one person's can be. A lower γ mostly finds one person's profile and full face.
    """
    means, sizes = centres(vectors, labels)
    traces = np.maximum(0, 1 - (means**2).sum(axis=1))  # of unit vectors
    log_gamma = BROADEST_PERSON * stranger_distance * (2 * stranger_distance) ** 0.5
    pairs = [NO_PAIRS]
    for label in np.flatnonzero(sizes > 1):
        members = np.sort(random.permutation(np.flatnonzero(labels == label))[:MAX_MEMBERS])
        distance = np.sqrt(np.maximum(0, 2 - 2 * vectors[members] @ vectors[members].T))
        likely = negative_confidence(traces[label], distance, log_gamma) > 0.5
        pairs.append(
            members[np.argwhere(np.triu(likely & (groups[members, None] != groups[members])))]
        )
    return np.concatenate(pairs)
