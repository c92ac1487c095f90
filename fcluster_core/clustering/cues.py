"""What hair and clothes say about two tubes of one sequence, learned from the series' own faces."""

import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from fcluster_core.arrays import Bools, Floats, Ints
from fcluster_core.clustering.context import Context

MIN_EXAMPLES, MAX_EXAMPLES = 20, 30_000
NEAR_S = 20.0
"""Tubes this far apart are e times less likely to be of one conversation."""
SAME_SET_UP = 0.4
"""A likeness above this mostly comes from a camera set-up that returns, and has its own weight."""
CHANGED_OUTFIT = 0.05
"""The chance that one person looks different all the same, which bounds the evidence against."""
MAX_LOG_RATIO = 5.0
PENALTY = 0.1
"""Shrinks the weights towards 0, so that a few examples give little evidence."""


def nearness(context: Context) -> Floats:
    """For each pair, from 1 for tubes that start together towards 0."""
    return np.exp(-context.gap_s / NEAR_S)


def outfit_ratios(context: Context, same: Bools, different: Bools) -> Floats:
    """For each pair: how much likelier its likeness is for one person than for two.

    `same` and `different` mark the pairs that faces have settled. If those show that outfits tell
    nobody apart, as with uniforms or a slide show, every ratio is near 1.
    """
    same = same & ~context.same_shot
    if min(same.sum(), different.sum()) < MIN_EXAMPLES or not context.likeness.any():
        return np.ones(len(same))
    likeness = context.likeness
    features = np.column_stack(
        [likeness, np.maximum(likeness - SAME_SET_UP, 0), likeness * nearness(context)]
    )
    rows = np.flatnonzero(same | different)
    rows = rows[np.linspace(0, len(rows) - 1, min(len(rows), MAX_EXAMPLES)).astype(int)]
    # The penalty is set through the weights, since scikit-learn 1.10 renamed its own parameter.
    weights = np.full(len(rows), 1 / PENALTY)
    model = LogisticRegression(class_weight="balanced").fit(features[rows], same[rows], weights)
    log_ratios = model.decision_function(features)
    return CHANGED_OUTFIT + (1 - CHANGED_OUTFIT) * np.exp(np.minimum(log_ratios, MAX_LOG_RATIO))


def symmetric(pairs: Ints, values: Floats, size: int) -> sparse.csr_array:
    """A value for each pair, as a matrix (size, size)."""
    half = sparse.csr_array((values.astype(np.float32), tuple(pairs.T)), (size, size))
    return (half + half.T).tocsr()
