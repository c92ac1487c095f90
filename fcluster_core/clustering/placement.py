"""After the good tubes are clustered: place the poor ones, and say how sure each placing is."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from fcluster_core.arrays import Bools, Floats, Ints
from fcluster_core.clustering.constraints import adjacency
from fcluster_core.clustering.evidence import Evidence
from fcluster_core.clustering.linkage import centres, nearest_rows

RIVAL_REACH = 1.2
"""For confidence, being somebody unknown counts as a rival at this many times the cut."""
SIZE_BONUS = 0.04
"""A poor tube says little, so a person gains this much cosine for each e-fold of their size."""
LONE_DOUBT = 0.3
"""A person of one tube reaches this much less far for poor tubes, and one of n tubes an nth of it.
Pose and blur are not averaged out of so few, and would draw in strangers who share them."""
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
    """Give each poor tube, the clearest first, the nearest person that it was not seen with."""
    placed, labels = evidence.good.copy(), np.zeros(len(vectors), np.int64)
    labels[placed] = good_labels
    means, sizes = centres(vectors[placed], good_labels)
    near, cosines = nearest_rows(vectors, means, CANDIDATES)
    seen_with = adjacency(evidence.cannot_link, len(vectors)).tolil().rows
    poor, reach = np.flatnonzero(~placed), max_distance * (1 - LONE_DOUBT / sizes)
    for tube in poor[np.argsort(-cosines[poor, 0], kind="stable")]:
        taken = {labels[other] for other in seen_with[tube] if placed[other]}
        liking = cosines[tube] + SIZE_BONUS * np.log(sizes[near[tube]])
        for rank in np.argsort(-liking, kind="stable"):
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
