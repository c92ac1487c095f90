"""Scores of one labelling against another."""

from collections.abc import Sequence
from dataclasses import dataclass

from scipy.optimize import linear_sum_assignment
from sklearn.metrics import normalized_mutual_info_score
from sklearn.metrics.cluster import contingency_matrix


@dataclass(frozen=True)
class ClusterScores:
    """Each from 0 to 1. `accuracy` is after the best one-to-one matching (Hungarian)."""

    bcubed_f: float
    bcubed_precision: float
    bcubed_recall: float
    accuracy: float
    nmi: float
    purity: float


def cluster_scores(truth: Sequence[str], predicted: Sequence[str]) -> ClusterScores:
    """Score at least one item's predicted cluster against its true one."""
    counts = contingency_matrix(truth, predicted)
    precision = float(((counts**2).sum(axis=0) / counts.sum(axis=0)).sum() / len(truth))
    recall = float(((counts**2).sum(axis=1) / counts.sum(axis=1)).sum() / len(truth))
    return ClusterScores(
        bcubed_f=2 * precision * recall / (precision + recall),
        bcubed_precision=precision,
        bcubed_recall=recall,
        accuracy=float(counts[linear_sum_assignment(counts, maximize=True)].sum() / len(truth)),
        nmi=float(normalized_mutual_info_score(truth, predicted)),
        purity=float(counts.max(axis=0).sum() / len(truth)),
    )
