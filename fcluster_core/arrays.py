"""The array types that pass between stages, and two operations on their rows."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Image = NDArray[Any]
"""RGB pixels, uint8, (height, width, 3)."""


def unit(vectors: Floats) -> Floats:
    """Scale each row to length 1; a row of zeros stays zero."""
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)


def sum_by(groups: Ints, size: int, weights: Floats | None = None) -> sparse.csr_array:
    """The matrix (size, len(groups)) that adds up the rows of each group."""
    values = np.ones(len(groups), np.float32) if weights is None else weights.astype(np.float32)
    return sparse.csr_array((values, (groups, np.arange(len(groups)))), (size, len(groups)))
