"""What else a finished clustering could have decided, for an operator to be asked about."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from fcluster_core.arrays import Floats, Ints
from fcluster_core.clustering.affinity import NOBODY, Affinity
from fcluster_core.clustering.fragments import best_targets
from fcluster_core.clustering.placement import likeliest_people

PER_TUBE, PER_PERSON = 3, 2
LEAST = 0.01
"""Lower odds are not worth a question. A tube without a person keeps its candidates regardless."""
MAX_LOG_ODDS = 20.0


@dataclass(frozen=True)
class Alternatives:
    """A person is given as one of their good tubes."""

    tubes: Ints
    people: Ints
    odds: Floats
    """For each row: the odds that the tube is that person, against someone unknown."""
    merges: list[tuple[int, int, float]]
    """Two people, and the probability that they are one."""


def find_alternatives(affinity: Affinity) -> Alternatives:
    """Other people for each tube, and larger people whom each person may be a part of."""
    labels, good = affinity.labels, np.flatnonzero(affinity.evidence.good)
    tube_of_person = good[np.unique(labels[good], return_index=True)[1]]

    people, _, log_odds = likeliest_people(affinity)
    log_odds[people == labels[:, None]] = -np.inf
    best = np.argsort(-log_odds, axis=1, kind="stable")[:, :PER_TUBE]
    people = np.take_along_axis(people, best, axis=1)
    odds = np.exp(np.minimum(np.take_along_axis(log_odds, best, axis=1), MAX_LOG_ODDS))
    kept = odds > np.where(labels == NOBODY, 0, LEAST)[:, None]

    targets, joining = best_targets(affinity, PER_PERSON)
    probability = softmax(np.pad(joining, [(0, 0), (0, 1)]), axis=1)[:, :-1]
    merges = [
        (int(tube_of_person[a]), int(tube_of_person[targets[a, n]]), float(probability[a, n]))
        for a, n in np.argwhere(probability > LEAST)
    ]
    return Alternatives(np.nonzero(kept)[0], tube_of_person[people[kept]], odds[kept], merges)
