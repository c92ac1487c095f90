"""What else a finished clustering could have decided, for an operator to be asked about."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from fcluster_core.arrays import Floats, Ints, unit
from fcluster_core.clustering.affinity import NOBODY, Affinity
from fcluster_core.clustering.fragments import best_targets
from fcluster_core.clustering.placement import likeliest_people

PER_TUBE, PER_PERSON = 5, 4
LEAST = 0.01
"""Lower odds are not worth a question. A tube without a person keeps its candidates regardless."""
MAX_LOG_ODDS = 20.0
SEPARATION = 1.2
"""By how many deviations an unplaced tube is more like its own person than like the others."""
SCORE_RANGE, MIN_DEVIATION = (-2, 4), 0.05
PULL_PRIOR_TUBES = 3
"""A person's pull is shrunk towards none, as if this many more tubes had shown none."""
UNPLACED_PRIOR = 0.37
"""A factor on the odds of a tube that placement has passed over. It applies twice if the detector
was never sure of the face."""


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
    if (unplaced := labels == NOBODY).any():
        everyone = _unplaced_log_odds(affinity)
        people[unplaced] = np.argsort(-everyone, axis=1, kind="stable")[:, : people.shape[1]]
        log_odds[unplaced] = np.take_along_axis(everyone, people[unplaced], axis=1)
    best = np.argsort(-log_odds, axis=1, kind="stable")[:, :PER_TUBE]
    people = np.take_along_axis(people, best, axis=1)
    odds = np.exp(np.minimum(np.take_along_axis(log_odds, best, axis=1), MAX_LOG_ODDS))
    kept = odds > np.where(unplaced, 0, LEAST)[:, None]

    targets, joining = best_targets(affinity, PER_PERSON)
    probability = softmax(np.pad(joining, [(0, 0), (0, 1)]), axis=1)[:, :-1]
    merges = [
        (int(tube_of_person[a]), int(tube_of_person[targets[a, n]]), float(probability[a, n]))
        for a, n in np.argwhere(probability > LEAST)
    ]
    return Alternatives(np.nonzero(kept)[0], tube_of_person[people[kept]], odds[kept], merges)


def _unplaced_log_odds(affinity: Affinity) -> Floats:
    """For the tubes without a person (n, people), from normalised scores.

    A poor face is somewhat like everyone, and a few people pull all poor faces towards them. Both
    are taken out, or most questions would ask whether a blurred extra is the same one lead.
    """
    evidence = affinity.evidence
    poor = np.flatnonzero(~evidence.good)
    scores = affinity.vectors[poor] @ unit(affinity.means).T
    scores -= scores.mean(axis=1, keepdims=True)
    is_other = affinity.members[poor].toarray() == 0
    scores -= (scores * is_other).sum(axis=0) / (is_other.sum(axis=0) + PULL_PRIOR_TUBES)
    scores /= max(np.sqrt(np.mean(scores[is_other] ** 2)), MIN_DEVIATION)

    is_unplaced = affinity.labels[poor] == NOBODY
    rows = poor[is_unplaced]
    by_face = SEPARATION * np.clip(scores[is_unplaced], *SCORE_RANGE) - SEPARATION**2 / 2
    prior = affinity.log_prior(affinity.nearby[rows].toarray(), affinity.sizes)
    is_unsure = ~evidence.context.is_clear[rows, None] if evidence.context else 0
    prior += np.log(UNPLACED_PRIOR) * (1 + is_unsure)
    return by_face + affinity.by_outfit[rows].toarray() + prior
