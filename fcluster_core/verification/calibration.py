"""From a distance to the probability that two tubes are the same person."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from fcluster_core.arrays import Floats
from fcluster_core.embedding.scale import Scale

MIN_EXAMPLES = 8
LABEL_NOISE = 0.01
"""The labels are pseudo-labels. Assuming that this share is wrong keeps the slope finite."""
PRIOR_THRESHOLD, PRIOR_SLOPE = 1.1, 12.0
"""Used when there are too few examples. The odds are even at the first number times the model's
cut, and the log-odds change by the second number over a distance of one cut."""
DATA_WEIGHT = 1e6
"""Beside this weight of the examples, the penalty on the slope is next to nothing."""


@dataclass(frozen=True)
class Calibration:
    """A logistic curve. It assumes equal prior odds of the same person and different people."""

    threshold: float
    slope: float

    @classmethod
    def assumed(cls, prior: Scale) -> "Calibration":
        """A calibration of cosine distances from the model's prior alone."""
        return cls(PRIOR_THRESHOLD * prior.max_distance, PRIOR_SLOPE / prior.max_distance)

    @classmethod
    def fit(cls, same: Floats, different: Floats) -> "Calibration | None":
        """Fit to distances of same and different pairs. None if they are too few or do not
        differ."""
        if min(len(same), len(different)) < MIN_EXAMPLES or same.mean() >= different.mean():
            return None
        distances = np.concatenate([same, different]).astype(np.float64)
        is_same = np.arange(len(distances)) < len(same)
        weights = np.where(is_same, 1 / len(same), 1 / len(different))
        centre, spread = distances.mean(), distances.std()
        model = LogisticRegression().fit(
            np.tile((distances - centre) / spread, 2)[:, None],
            np.concatenate([is_same, ~is_same]),
            DATA_WEIGHT * np.concatenate([(1 - LABEL_NOISE) * weights, LABEL_NOISE * weights]),
        )
        slope = -model.coef_.item() / spread
        return (
            cls(float(centre + model.intercept_.item() / slope), float(slope))
            if slope > 0
            else None
        )

    def log_odds(self, distances: Floats) -> Floats:
        """The log-odds of the same person against different people."""
        return self.slope * (self.threshold - distances)

    def probability(self, distance: float) -> float:
        """The probability that two sides at this distance are the same person."""
        return float(expit(self.slope * (self.threshold - distance)))
