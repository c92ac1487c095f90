"""Joining the fragments of one person, and parting two people whom adaptation drew together."""

from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.special import expit

from fcluster_core.arrays import Floats, Ints
from fcluster_core.clustering.affinity import NOBODY, Affinity, renumbered
from fcluster_core.clustering.constraints import adjacency
from fcluster_core.clustering.cues import symmetric
from fcluster_core.clustering.linkage import BLOCK_ROWS

MIN_PART = 3
"""Fewer tubes than this are an odd view of a person, rather than a second person."""
OUTFIT_POWER = 0.25
"""The outfits of n tubes are far from independent, and count as n to this power."""
CONFLICT = 6.0
"""What a cannot-link between two clear tubes takes from the log-odds of joining their people."""
SAME_FACE, SAME_FACE_SLACK = 3.0, 0.13
"""Two people have one face if its log-likelihood ratio reaches the first number, and they are at
most the second further from each other than from themselves."""


def split_unconfirmed(labels: Ints, unguided: Ints, known: Ints) -> Ints:
    """Split each new person whose tubes form several sizeable clusters in `unguided`.

    Those clusters come from a network that was trained on no guess about who is who.
    """
    parts, part_of_tube, sizes = np.unique(
        np.column_stack([labels, unguided]), axis=0, return_inverse=True, return_counts=True
    )
    order = np.argsort(-sizes, kind="stable")
    leaves = (sizes >= MIN_PART) & ~np.isin(parts[:, 0], labels[known >= 0])
    leaves[order[np.unique(parts[order, 0], return_index=True)[1]]] = False  # the largest stays
    return np.where(leaves, labels.max() + np.cumsum(leaves), parts[:, 0])[part_of_tube]


def join_fragments(affinity: Affinity) -> Affinity:
    """Join smaller people to larger ones, the surest first, while that is likelier than not.

    If a cannot-link is overruled, one of its tubes becomes a person of its own. So a reflection,
    or a tube that is wrong, does not keep the rest of a person apart.
    """
    evidence, links = affinity.evidence, _links(affinity)
    while True:
        targets, log_odds = (column[:, 0] for column in best_targets(affinity, 1))
        sources = np.argsort(-log_odds, kind="stable")[: (log_odds > 0).sum()]
        if not len(sources):
            return affinity
        into, grown = np.arange(len(targets)), set[int]()
        apart = adjacency(affinity.labels[links], len(targets)).tolil().rows
        for small in sources:
            large = targets[small]
            # A choice that an earlier join has outdated waits for the next pass.
            blocked = any(into[other] == large != other for other in apart[small])
            if small not in grown and into[large] == large and not blocked:
                into[small] = large
                grown.add(large)
        labels = np.where(affinity.labels == NOBODY, NOBODY, into[affinity.labels])
        for link in links[labels[links[:, 0]] == labels[links[:, 1]]]:
            if labels[link[0]] == labels[link[1]]:
                firmness = evidence.reliability[link] + (evidence.known[link] >= 0)
                labels[link[firmness.argmin()]] = labels.max() + 1
        affinity = replace(affinity, labels=renumbered(labels, evidence.good))


def find_doubles(affinity: Affinity) -> list[tuple[int, int, float]]:
    """People who have another's face and are never seen without them, as in a mirror.

    Each is given with that other person, and the probability from their faces alone.
    """
    labels, links = affinity.labels, affinity.evidence.cannot_link
    beside = (adjacency(links, len(labels)) @ affinity.members).sign()
    tubes_beside = (affinity.members.T @ beside).tocoo()
    always = tubes_beside.data == affinity.sizes[tubes_beside.row]
    small, large = tubes_beside.row[always], tubes_beside.col[always]
    similarity = np.einsum("nd,nd->n", affinity.means[small], affinity.means[large])
    ratios = affinity.by_face(similarity, affinity.reliability[small], affinity.reliability[large])
    found = (ratios >= SAME_FACE) & (_ranks(affinity)[small] < _ranks(affinity)[large])
    return list(zip(*(x[found].tolist() for x in (small, large, expit(ratios))), strict=True))


def best_targets(affinity: Affinity, count: int) -> tuple[Ints, Floats]:
    """For each person, `count` larger ones whom they most likely are a part of, with log-odds."""
    members, means, sizes = affinity.members, affinity.means, affinity.sizes
    outfit, compared = members.T @ affinity.by_outfit, members.T @ affinity.nearby.sign()
    nearby, ranks = members.T @ affinity.nearby, _ranks(affinity)
    conflicts, costs = _conflicts(affinity)
    good_sizes = members.T @ affinity.evidence.good.astype(float)
    within = np.minimum((means**2).sum(axis=1), 1 - affinity.scale.same_distance)
    parts = []
    for start in range(0, len(sizes), BLOCK_ROWS):
        rows = slice(start, start + BLOCK_ROWS)
        similarity = means[rows] @ means.T
        face = affinity.by_face(similarity, affinity.reliability[rows, None], affinity.reliability)
        counts = np.maximum(compared[rows].toarray(), 1)
        prior = affinity.log_prior(nearby[rows].toarray() / sizes[rows, None], sizes)
        # The more clear tubes a cluster has, the likelier it is to be a person of its own.
        prior -= np.log(np.maximum(affinity.totals[rows, None], 1))
        log_odds = prior + face + outfit[rows].toarray() * counts ** (OUTFIT_POWER - 1)

        one_face = (face >= SAME_FACE) & (
            similarity >= np.minimum(within[rows, None], within) - SAME_FACE_SLACK
        )
        log_odds -= np.where(one_face, 0, costs[rows].toarray())
        allowed = 2 * conflicts[rows].toarray() <= good_sizes[rows, None]
        log_odds[~allowed | (ranks[rows, None] >= ranks)] = -np.inf
        best = np.argpartition(-log_odds, min(count, len(sizes)) - 1, axis=1)[:, :count]
        parts.append((best, np.take_along_axis(log_odds, best, axis=1)))
    targets, odds = map(np.concatenate, zip(*parts, strict=True))
    return targets, odds


def _conflicts(affinity: Affinity) -> tuple[sparse.csr_array, sparse.csr_array]:
    """Between people: the number of cannot-links, infinite if known tubes have one; their cost."""
    evidence, links = affinity.evidence, _links(affinity)
    people, count = affinity.labels[links], len(affinity.sizes)
    binding = (evidence.known[links] >= 0).all(axis=1)
    return (
        symmetric(people, np.where(binding, np.inf, 1), count),
        symmetric(people, CONFLICT * evidence.reliability[links].min(axis=1), count),
    )


def _links(affinity: Affinity) -> Ints:
    """The pairs of good tubes that must differ."""
    return np.flatnonzero(affinity.evidence.good)[affinity.evidence.good_apart]


def _ranks(affinity: Affinity) -> Ints:
    return np.argsort(np.lexsort((affinity.totals, affinity.sizes)))
