"""From a distance to the probability of one person."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from fcluster_core.arrays import Floats
from fcluster_core.embedding.embedder import Prior

MIN_EXAMPLES = 8
LABEL_DOUBT = 0.01
"""The labels are guesses. Allowing that this share is wrong keeps the slope finite."""
PRIOR_THRESHOLD, PRIOR_SLOPE = 1.1, 12.0
"""With too few examples: even odds at this many times the model's cut, and the log-odds per cut."""


@dataclass(frozen=True)
class Calibration:
    """A logistic curve, for when one person and two are equally likely beforehand."""

    threshold: float
    slope: float

    @classmethod
    def assumed(cls, prior: Prior) -> "Calibration":
        """For cosine distances, from what is known of the model."""
        return cls(PRIOR_THRESHOLD * prior.max_distance, PRIOR_SLOPE / prior.max_distance)

    @classmethod
    def fit(cls, same: Floats, different: Floats) -> "Calibration | None":
        """From distances of each kind; None if they are too few, or show nothing."""
        if min(len(same), len(different)) < MIN_EXAMPLES or same.mean() >= different.mean():
            return None
        distances = np.concatenate([same, different]).astype(np.float64)
        is_same = np.arange(len(distances)) < len(same)
        weights = np.where(is_same, 1 / len(same), 1 / len(different))
        centre, spread = distances.mean(), distances.std()
        model = LogisticRegression(C=1e6).fit(
            np.tile((distances - centre) / spread, 2)[:, None],
            np.concatenate([is_same, ~is_same]),
            np.concatenate([(1 - LABEL_DOUBT) * weights, LABEL_DOUBT * weights]),
        )
        slope = -model.coef_.item() / spread
        return (
            cls(float(centre + model.intercept_.item() / slope), float(slope))
            if slope > 0
            else None
        )

    def log_odds(self, distances: Floats) -> Floats:
        """Of one person against two."""
        return self.slope * (self.threshold - distances)

    def probability(self, distance: float) -> float:
        """That two sides this far apart are one person."""
        return float(expit(self.slope * (self.threshold - distance)))
