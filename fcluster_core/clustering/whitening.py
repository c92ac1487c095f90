"""Whitening within tubes. The must-links show which directions do not depend on identity."""

import numpy as np

from fcluster_core.arrays import Floats, Ints
from fcluster_core.clustering.linkage import centres

FLOOR = 0.03
"""A direction with this share of the variance within tubes is shrunk by √2. A series has too few
crops to estimate the smaller variances, and full whitening would amplify their noise."""
MIN_VARIANCE = 1e-4
"""Crops that differ by less than this differ by rounding."""


def whitening(embeddings: Floats, tube_of_crop: Ints, floor: float = FLOOR) -> Floats:
    """A matrix (d, d) that shrinks what varies within a tube: pose, mouth, blur and mirroring.

    It is within-class covariance normalisation, for unit embeddings (n, d) and each one's tube.
    """
    means, crops = centres(embeddings, tube_of_crop)
    scatter = embeddings.T @ embeddings - (means.T * crops) @ means
    variances, axes = np.linalg.eigh(scatter / len(embeddings))
    variances = np.maximum(variances, 0)
    return axes / np.sqrt(1 + variances / (floor * variances.sum() + MIN_VARIANCE)) @ axes.T
