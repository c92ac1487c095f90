"""A sample of tubes in two dimensions, before and after adaptation: the paper's figure 4."""

import numpy as np
from sklearn.manifold import TSNE
from sklearn.utils.extmath import randomized_svd

from fcluster_core.arrays import Floats

MAX_POINTS = 500
MIN_TSNE_POINTS = 8


def principal_plane(vectors: Floats, size: int = 2) -> Floats:
    """Coordinates (n, size) along the principal components, with zeros past the last there is."""
    left, spread, _ = randomized_svd(vectors - vectors.mean(axis=0), size, random_state=0)
    return np.pad(left * spread, [(0, 0), (0, size - len(spread))])


def neighbour_plane(vectors: Floats) -> Floats:
    """Coordinates (n, 2) by t-SNE, which needs a few distinct points to mean anything."""
    reduced = principal_plane(vectors, 50)
    if len(np.unique(reduced.round(4), axis=0)) < MIN_TSNE_POINTS:
        return reduced[:, :2]
    perplexity = min(30, (len(vectors) - 1) / 3)
    return np.asarray(
        TSNE(perplexity=perplexity, max_iter=400, random_state=0).fit_transform(reduced)
    )
