"""Embedding only as many of a tube's crops as it takes to be sure of its face."""

from collections.abc import Sequence

import numpy as np

from fcluster_core.arrays import Ints
from fcluster_core.embedding.disagreement import CLEAR_QUALITY
from fcluster_core.embedding.embedded import Embedded
from fcluster_core.embedding.embedder import Embedder
from fcluster_core.tubes.boxes import sides
from fcluster_core.tubes.crops import Crop

FIRST_CROPS = 3
SMALL_PX = 60
"""A smaller face lacks detail in every crop, so more crops do not make up for it."""


def embed_enough(
    embedder: Embedder, crops: Sequence[Crop], tube_of_crop: Ints
) -> tuple[Ints, Embedded]:
    """The numbers of the crops that were embedded, ascending, and their rows.

    Crops are by tube and in order of time. A tube's first, middle and last are embedded. The others
    follow if two clear ones are further apart than the cut, or if a large face is unclear in any.
    """
    tubes = np.split(np.arange(len(crops)), 1 + np.flatnonzero(np.diff(tube_of_crop)))
    samples = [
        tube[np.linspace(0, len(tube) - 1, FIRST_CROPS).round().astype(int)] for tube in tubes
    ]
    rows = np.unique(samples)
    first = embedder.embed([crops[row] for row in rows])
    vectors = embedder.comparable(first.embeddings)

    def is_settled(sample: Ints) -> bool:
        at = np.searchsorted(rows, sample)
        clear = vectors[at[first.quality[at] >= CLEAR_QUALITY]]
        agree = (1 - clear @ clear.T).max(initial=0) <= embedder.prior.max_distance
        is_small = all(sides(crops[row].box).max() < SMALL_PX for row in sample)
        return bool(agree) and (is_small or len(clear) == len(at))

    doubtful = [tube for tube, sample in zip(tubes, samples, strict=True) if not is_settled(sample)]
    if not len(others := np.setdiff1d(np.concatenate([rows, *doubtful]), rows)):
        return rows, first
    both = Embedded.joined([first, embedder.embed([crops[row] for row in others])])
    rows = np.concatenate([rows, others])
    return np.sort(rows), both.taken(np.argsort(rows))
