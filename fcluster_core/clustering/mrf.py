"""Labels from the Markov random field of eq. 4 to 6, by the simulated field algorithm.

The algorithm is that of Celeux, Forbes and Peyrard (2003): draw every label given its neighbours'
drawn labels, then take an EM step as if those neighbours were fixed. Nodes are tubes, not faces.
"""

import numpy as np
from scipy import sparse
from scipy.special import softmax

from fcluster_core.arrays import Bools, Floats, Ints
from fcluster_core.clustering.colouring import colour
from fcluster_core.clustering.constraints import adjacency
from fcluster_core.clustering.linkage import nearest_rows

SWEEPS, GREEDY_SWEEPS = 10, 2
NEIGHBOURS = 10
CANDIDATES = 8
"""A tube weighs only its nearest people, which keeps the work linear in the number of tubes."""
EFFECTIVE_DIMENSIONS = 50
"""An embedding's numbers are far from independent. Counting all of them would make the Gaussians so
confident that the pairwise term had no effect."""
MAX_ALPHA, MAX_ALPHA_STEP = 5.0, 0.5
CARRIED = 0.5
"""The share of a cannot-link that passes to the near neighbours of its ends."""


def relations(vectors: Floats, cannot_link: Ints, max_distance: float) -> sparse.csr_array:
    """v of eq. 6: positive for near neighbours, negative at and around cannot-links."""
    count = len(vectors)
    indices, cosines = nearest_rows(vectors, vectors, NEIGHBOURS + 1)
    rows = np.repeat(np.arange(count), indices.shape[1])
    closeness = np.maximum(0, 1 - (1 - cosines.ravel()) / max_distance) * (rows != indices.ravel())
    near = sparse.csr_array((closeness, (rows, indices.ravel())), (count, count))
    near = (near + near.T) / 2
    apart = adjacency(cannot_link, count)
    carried = near @ apart
    return (near - near * apart - apart - CARRIED * (carried + carried.T)).tocsr()


def infer_labels(
    vectors: Floats,
    start: Ints,
    fixed: Bools,
    cannot_link: Ints,
    v: sparse.csr_array,
    random: np.random.Generator,
) -> Ints:
    """Improve a labelling of unit vectors (n, d) that respects the cannot-links.

    The result respects them too, and has the same people: the tube nearest each centre keeps its
    label, as do the `fixed` tubes.
    """
    count, people = len(vectors), int(start.max()) + 1
    labels, nodes = start.copy(), np.arange(count)
    means, _ = _centres(vectors, labels[:, None], np.ones((count, 1)), people)
    near = nearest_rows(vectors, means, CANDIDATES)[0]
    candidates = np.column_stack([labels, near])
    allowed = np.column_stack([np.ones(count, bool), near != labels[:, None]])
    allowed[fixed, 1:] = False
    allowed[_most_central(vectors, labels, means), 1:] = False

    apart = adjacency(cannot_link, count)
    colours = colour(cannot_link[~fixed[cannot_link].any(axis=1)], count)
    posterior = np.zeros(candidates.shape)
    posterior[:, 0] = alpha = 1.0
    for sweep in range(SWEEPS + GREEDY_SWEEPS):
        log_unary = np.where(allowed, _log_unary(vectors, candidates, posterior, people), -np.inf)
        field = np.zeros(candidates.shape)
        for turn in range(colours.max() + 1):  # cannot-linked tubes never move at the same time
            group = nodes[colours == turn]
            field[group] = _votes(v[group], labels, candidates[group], people)
            forbidden = _votes(apart[group], labels, candidates[group], people) > 0
            log_odds = np.where(forbidden, -np.inf, log_unary[group] + alpha * field[group])
            posterior[group] = softmax(log_odds, axis=1)
            if sweep < SWEEPS:
                log_odds += random.gumbel(size=log_odds.shape)
            labels[group] = candidates[group, log_odds.argmax(axis=1)]
        alpha = _newton_step(alpha, field, posterior, allowed)
    return labels


def _centres(
    vectors: Floats, candidates: Ints, posterior: Floats, people: int
) -> tuple[Floats, Floats]:
    rows = np.repeat(np.arange(len(vectors)), candidates.shape[1])
    shares = posterior.ravel().astype(np.float32)
    membership = sparse.csr_array((shares, (candidates.ravel(), rows)), (people, len(vectors)))
    sizes = membership.sum(axis=1)
    return membership @ vectors / sizes[:, None], sizes


def _most_central(vectors: Floats, labels: Ints, means: Floats) -> Ints:
    order = np.argsort(-(vectors * means[labels]).sum(axis=1), kind="stable")
    return order[np.unique(labels[order], return_index=True)[1]]


def _log_unary(vectors: Floats, candidates: Ints, posterior: Floats, people: int) -> Floats:
    """Eq. 5 with one spherical covariance for all, times a prior by each person's size.

    With a covariance for each person, a broad cluster would absorb its neighbours.
    """
    means, sizes = _centres(vectors, candidates, posterior, people)
    squares = np.column_stack([((vectors - means[c]) ** 2).sum(axis=1) for c in candidates.T])
    variance = (posterior * squares).sum() / max(1, len(vectors) - people) / EFFECTIVE_DIMENSIONS
    return np.log(sizes[candidates]) - squares / (2 * max(variance, 1e-6))


def _votes(v: sparse.csr_array, labels: Ints, candidates: Ints, people: int) -> Floats:
    """Σ_j v_ij · 1[y_j = l] for each candidate l: the log of eq. 6 over α, less a constant."""
    by_label = sparse.csr_array(
        (v.data, labels[v.indices], v.indptr), (v.shape[0], people), copy=True
    )
    by_label.sum_duplicates()
    rows = np.repeat(np.arange(len(candidates)), candidates.shape[1])
    return np.asarray(by_label[rows, candidates.ravel()]).reshape(candidates.shape)


def _newton_step(alpha: float, field: Floats, posterior: Floats, allowed: Bools) -> float:
    """Move α up the expected log-probability of the labels under the field alone."""
    prior = softmax(np.where(allowed, alpha * field, -np.inf), axis=1)
    expected = (prior * field).sum(axis=1)
    slope = ((posterior * field).sum(axis=1) - expected).sum()
    curvature = ((prior * field**2).sum(axis=1) - expected**2).sum()
    step = np.clip(slope / max(curvature, 1e-9), -MAX_ALPHA_STEP, MAX_ALPHA_STEP)
    return float(np.clip(alpha + step, 0, MAX_ALPHA))
