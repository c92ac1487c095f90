"""Average-link clustering under cannot-links, with no matrix of all pairs.

The mean cosine between two clusters is the dot product of their mean vectors, so a cluster is one
vector. Clusters that are each other's nearest can all be merged at once, because no merge brings
a third cluster nearer. A cannot-link keeps that true: it only ever makes a distance infinite.
"""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from fcluster_core.arrays import Floats, Ints, sum_by
from fcluster_core.clustering.constraints import adjacency

BLOCK_ROWS = 512


def average_link(
    vectors: Floats, start: Ints, cannot_link: Ints, max_distance: float = np.inf, clusters: int = 1
) -> Ints:
    """Merge the clusters `start` of unit vectors (n, d), up to `max_distance` or to `clusters`.

    Labels count from 0. More than `clusters` are left where the cannot-links allow no more merges.
    """
    means, sizes = centres(vectors, start)
    pairs, distances = _merges(means, sizes, start[cannot_link], max_distance)
    taken = pairs[np.argsort(distances, kind="stable")[: max(0, len(means) - clusters)]]
    labels: Ints = connected_components(adjacency(taken, len(means)), directed=False)[1]
    return labels[start]


def centres(vectors: Floats, labels: Ints) -> tuple[Floats, Floats]:
    """Each cluster's mean vector and size. Every label up to the highest must occur."""
    sizes = np.bincount(labels).astype(np.float32)
    return sum_by(labels, len(sizes)) @ vectors / sizes[:, None], sizes


def _merges(
    means: Floats, sizes: Floats, cannot_link: Ints, max_distance: float
) -> tuple[Ints, Floats]:
    """Every merge, as a member of each side, with its distance. Overwrites `means` and `sizes`."""
    count = len(means)
    apart = adjacency(cannot_link, count)
    active = stale = np.arange(count)
    nearest, distance = np.zeros(count, np.int64), np.zeros(count)
    pairs, heights = [np.zeros((0, 2), np.int64)], [np.zeros(0)]
    while len(active) > 1:
        nearest[stale], distance[stale] = _nearest(means, stale, active, apart)
        active = active[distance[active] < max_distance]
        if len(active) < 2:
            break
        kept = active[(nearest[nearest[active]] == active) & (active < nearest[active])]
        if not len(kept):  # With ties, nearest neighbours can form a cycle.
            kept = active[[distance[active].argmin()]]
        gone = nearest[kept]
        pairs.append(np.column_stack([kept, gone]))
        heights.append(distance[kept])

        share = (sizes[gone] / (sizes[kept] + sizes[gone]))[:, None]
        means[kept] += share * (means[gone] - means[kept])
        sizes[kept] += sizes[gone]
        into = np.arange(count)
        into[gone] = kept
        merge = sum_by(into, count)
        apart = (merge @ apart @ merge.T).tocsr()
        active = np.setdiff1d(active, gone)
        unchanged = np.zeros(count, bool)
        unchanged[active] = True
        unchanged[kept] = False
        stale = active[~(unchanged[active] & unchanged[nearest[active]])]
    return np.concatenate(pairs), np.concatenate(heights)


def _nearest(
    means: Floats, rows: Ints, among: Ints, apart: sparse.csr_array
) -> tuple[Ints, Floats]:
    nearest, distance = np.zeros(len(rows), np.int64), np.zeros(len(rows))
    others = means[among].T
    for start in range(0, len(rows), BLOCK_ROWS):
        part = slice(start, start + BLOCK_ROWS)
        similarity = means[rows[part]] @ others
        similarity[apart[rows[part]][:, among].nonzero()] = -np.inf
        similarity[np.arange(len(similarity)), np.searchsorted(among, rows[part])] = -np.inf
        nearest[part], distance[part] = among[similarity.argmax(axis=1)], 1 - similarity.max(axis=1)
    return nearest, distance


def nearest_rows(queries: Floats, rows: Floats, count: int) -> tuple[Ints, Floats]:
    """For each query, the `count` rows of highest dot product, best first, and those products."""
    count = min(count, len(rows))
    indices = np.zeros((len(queries), count), np.int64)
    products = np.zeros((len(queries), count), np.float32)
    for start in range(0, len(queries) if count else 0, BLOCK_ROWS):
        block = queries[start : start + BLOCK_ROWS] @ rows.T
        top = np.argpartition(-block, count - 1, axis=1)[:, :count]
        order = np.argsort(-np.take_along_axis(block, top, axis=1), axis=1, kind="stable")
        indices[start : start + BLOCK_ROWS] = top = np.take_along_axis(top, order, axis=1)
        products[start : start + BLOCK_ROWS] = np.take_along_axis(block, top, axis=1)
    return indices, products
