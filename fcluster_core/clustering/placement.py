"""Giving every tube a person and a confidence, with the faces of one frame decided together.

This is mean-field inference in a Markov random field. A tube's unary term is its face. The pairwise
terms are outfits within a sequence, and that two faces of one frame are two people.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from scipy.special import softmax

from fcluster_core.arrays import Bools, Floats, Ints
from fcluster_core.clustering.affinity import NOBODY, Affinity, renumbered
from fcluster_core.clustering.constraints import adjacency
from fcluster_core.clustering.linkage import BLOCK_ROWS

CANDIDATES = 8
STEPS, DAMPING = 10, 0.5
EXCLUSION = 0.99
"""Just under 1, so that two tubes which both claim one person can still give way."""
CLEAR_PRIOR, POOR_PRIOR = 2.0, 0.4
"""Factors on the odds of a person. Many poor tubes are extras, or no face at all."""
LIKELY, MIN_RATIO = 0.5, 0.5
"""A tube takes a person of this probability, if the log-likelihood ratio is also above the second
number. So being on screen a lot is not enough to be given a tube."""


@dataclass(frozen=True)
class Placement:
    """A row for each tube. `support` is what outfits add to the log-odds of its person."""

    affinity: Affinity
    confidence: Floats
    support: Floats


def place(affinity: Affinity, fixed: Bools) -> Placement:
    """Move each tube that is not `fixed` to its likeliest person, if that one is likely.

    Otherwise a good tube stays where it is, and a poor one has no person.
    """
    evidence, old = affinity.evidence, affinity.labels
    candidates, ratios, log_odds = likeliest_people(affinity)
    is_own = candidates == old[:, None]
    only_tube = evidence.good & (np.bincount(old[evidence.good])[old] == 1)
    seen_with = adjacency(evidence.cannot_link, len(old))
    posterior = _mean_field(candidates, log_odds, is_own, fixed | only_tube, seen_with)

    wanted = (posterior[:, :-1] > LIKELY) & (ratios > MIN_RATIO) & ~(fixed | only_tube)[:, None]
    labels = np.where(evidence.good, old, NOBODY)
    neighbours = seen_with.tolil().rows
    moves = np.argwhere(wanted & (candidates != labels[:, None]))
    waiting = moves[np.argsort(-posterior[*moves.T], kind="stable")].tolist()
    for _ in range(2):  # A tube may have to wait for its neighbour to move away.
        for tube, column in waiting:
            if candidates[tube, column] not in labels[neighbours[tube]]:
                labels[tube] = candidates[tube, column]

    chosen = (posterior[:, :-1] * (candidates == labels[:, None])).sum(axis=1)
    # For a person's only tube, confidence is the probability that it is nobody else.
    confidence = np.where(only_tube, posterior[:, -1], chosen)
    support = affinity.by_outfit[np.arange(len(labels)), np.maximum(labels, 0)]
    return Placement(
        replace(affinity, labels=renumbered(labels, evidence.good)), confidence, support
    )


def likeliest_people(affinity: Affinity) -> tuple[Ints, Floats, Floats]:
    """Each tube's own person and likeliest others, with log-likelihood ratios and log-odds.

    A tube is left out of its own person's mean.
    """
    evidence, parts = affinity.evidence, []
    for start in range(0, len(affinity.labels), BLOCK_ROWS):
        rows = slice(start, start + BLOCK_ROWS)
        own, reliability = affinity.members[rows].toarray(), evidence.reliability[rows, None]
        share = own * affinity.weights[rows, None] / affinity.totals
        rest = np.maximum(1 - share, 1e-6)
        similarity = (affinity.vectors[rows] @ affinity.means.T - share) / rest
        theirs = np.clip((affinity.reliability - share * reliability) / rest, 0, 1)
        ratios = (
            affinity.by_face(similarity, reliability, theirs) + affinity.by_outfit[rows].toarray()
        )
        ratios[rest <= 1e-6] = -np.inf
        prior = affinity.log_prior(affinity.nearby[rows].toarray(), affinity.sizes - own)
        log_odds = (
            ratios + prior + np.log(np.where(evidence.good[rows, None], CLEAR_PRIOR, POOR_PRIOR))
        )
        count = min(CANDIDATES, own.shape[1])
        best = np.argpartition(np.where(own, -np.inf, -log_odds), count - 1, axis=1)[:, :count]
        parts.append((best, *(np.take_along_axis(x, best, axis=1) for x in (ratios, log_odds))))
    candidates, ratios, log_odds = map(np.concatenate, zip(*parts, strict=True))
    return candidates, ratios, log_odds


def _mean_field(
    candidates: Ints, log_odds: Floats, is_own: Bools, stays: Bools, seen_with: sparse.csr_array
) -> Floats:
    """Each candidate's probability and, in the last column, that of someone else."""
    rows = np.repeat(np.arange(len(candidates)), candidates.shape[1])
    claims = is_own.astype(float)
    for _ in range(STEPS):
        free = sparse.csr_array((np.log1p(-EXCLUSION * claims).ravel(), (rows, candidates.ravel())))
        field = (seen_with @ free)[rows, candidates.ravel()].reshape(candidates.shape)
        posterior = softmax(np.pad(log_odds + field, [(0, 0), (0, 1)]), axis=1)
        claims = np.where(stays[:, None], is_own, claims + DAMPING * (posterior[:, :-1] - claims))
    return posterior
