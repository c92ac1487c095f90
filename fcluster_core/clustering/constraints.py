"""Identity constraints (eq. 1), held between tubes.

Crops of one tube are one person, so must-links need no list. Cannot-links are pairs of tubes.
"""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from fcluster_core.arrays import Ints

NO_PAIRS: Ints = np.zeros((0, 2), np.int64)


def shared_frames(frames: Sequence[Ints]) -> tuple[Ints, Ints]:
    """From each tube's detected frames to the pairs (m, 2) that share any, and how many (m,)."""
    if not frames:
        return NO_PAIRS, np.zeros(0, np.int64)
    tubes = np.repeat(np.arange(len(frames)), [len(f) for f in frames])
    presence = sparse.csr_array((np.ones(len(tubes), np.int64), (tubes, np.concatenate(frames))))
    shared = sparse.triu(presence @ presence.T, k=1, format="csr").sorted_indices().tocoo()
    return np.column_stack([shared.row, shared.col]).astype(np.int64), shared.data


def adjacency(pairs: Ints, size: int) -> sparse.csr_array:
    """Pairs as a symmetric matrix of ones."""
    ends = np.concatenate([pairs, pairs[:, ::-1]])
    return sparse.csr_array((np.ones(len(ends), np.float32), tuple(ends.T)), (size, size)).sign()


def among(pairs: Ints, kept: Ints, size: int) -> Ints:
    """The pairs that lie within `kept`, renumbered by position in it."""
    position = np.full(size, -1)
    position[kept] = np.arange(len(kept))
    renumbered = position[pairs]
    return renumbered[(renumbered >= 0).all(axis=1)]
