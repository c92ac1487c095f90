"""After the good tubes are clustered: place the low-quality ones, and give each a confidence."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from fcluster_core.arrays import Bools, Floats, Ints
from fcluster_core.clustering.constraints import adjacency
from fcluster_core.clustering.evidence import Evidence
from fcluster_core.clustering.linkage import centres, nearest_rows

RIVAL_REACH = 1.2
"""For confidence, an unknown person counts as a rival at this many times the cut."""
SIZE_BONUS = 0.04
"""A low-quality tube is weak evidence, so larger clusters are preferred: this much cosine is added
for each factor of e in a cluster's size."""
SMALL_CLUSTER_PENALTY = 0.3
"""A cluster of n tubes accepts low-quality tubes up to the cut times (1 - this / n). The mean of a
few tubes still holds their pose and blur, and would attract strangers who share those."""
CANDIDATES = 4
CONFIDENCE_SLOPE = 8.0


@dataclass(frozen=True)
class Clustering:
    """A row for each tube. `labels` and `confidence` mean nothing where `placed` is false."""

    placed: Bools
    labels: Ints
    confidence: Floats
    vectors: Floats
    max_distance: float


def place(
    vectors: Floats, good_labels: Ints, evidence: Evidence, max_distance: float
) -> Clustering:
    """Give each low-quality tube, the best first, the nearest person it was not seen with."""
    placed, labels = evidence.good.copy(), np.zeros(len(vectors), np.int64)
    labels[placed] = good_labels
    means, sizes = centres(vectors[placed], good_labels)
    near, cosines = nearest_rows(vectors, means, CANDIDATES)
    seen_with = adjacency(evidence.cannot_link, len(vectors)).tolil().rows
    poor, reach = np.flatnonzero(~placed), max_distance * (1 - SMALL_CLUSTER_PENALTY / sizes)
    for tube in poor[np.argsort(-cosines[poor, 0], kind="stable")]:
        taken = {labels[other] for other in seen_with[tube] if placed[other]}
        scores = cosines[tube] + SIZE_BONUS * np.log(sizes[near[tube]])
        for rank in np.argsort(-scores, kind="stable"):
            person, cosine = near[tube, rank], cosines[tube, rank]
            if person not in taken and 1 - cosine < reach[person]:
                placed[tube], labels[tube] = True, person
                break

    # How much nearer a tube is to the rest of its person than to a rival, or to being too far.
    others = sizes[labels] - evidence.good
    own = (sizes[labels] * (vectors * means[labels]).sum(axis=1) - evidence.good) / np.maximum(
        others, 1
    )
    own = np.where(others > 0, own, 1 - max_distance)
    rival = np.where(near == labels[:, None], -1, cosines).max(axis=1)
    lead = own - np.maximum(rival, 1 - RIVAL_REACH * max_distance)
    return Clustering(
        placed, labels, expit(CONFIDENCE_SLOPE * lead / max_distance), vectors, max_distance
    )
