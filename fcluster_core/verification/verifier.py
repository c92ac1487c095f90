"""Learning a series' metric from its own pairs, and testing it on pairs kept out of training."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from sklearn.metrics import average_precision_score

from fcluster_core.arrays import Bools, Floats, Ints, unit
from fcluster_core.clustering.constraints import adjacency
from fcluster_core.clustering.evidence import Evidence
from fcluster_core.clustering.linkage import centres
from fcluster_core.clustering.settling import Clustering
from fcluster_core.verification.calibration import Calibration
from fcluster_core.verification.faces import Faces, Learned
from fcluster_core.verification.latent import PairSampler, Training, train
from fcluster_core.verification.pairs import from_labels

FOLDS = 3
MIN_TUBES = 30
TEST_PAIRS = 2000
SURE = 0.5
"""A tube of lower confidence than this is not used for training."""
SEEN_TOGETHER_SHARE = 0.25
"""The share of negative pairs that are tubes seen together. Only those negatives are certain."""


@dataclass(frozen=True)
class Verifier:
    """What is stored to compare tubes later. `learned` is None where cosine is used."""

    learned: Learned | None
    calibration: Calibration
    """For pairs of tubes, under whichever distance is used."""
    cosine: Calibration
    """For the cosine distance. Photographs use it, because a metric fits only its own footage."""


@dataclass(frozen=True)
class VerifierSelection:
    """A verifier, the scores by which it was chosen, and cross-fitted distances."""

    verifier: Verifier
    distances: Callable[[Ints], Floats]
    """For pairs of tubes (m, 2), under a metric that never saw the first of each."""
    learned_ap: float | None
    cosine_ap: float | None


class PseudoLabels:
    """The labels of a clustering that are confident enough to train on."""

    def __init__(self, faces: Faces, clustering: Clustering, evidence: Evidence) -> None:
        self.labels = clustering.labels
        self.sure: Bools = evidence.good & ((clustering.confidence >= SURE) | (evidence.known >= 0))
        self._known = evidence.known >= 0
        good = np.flatnonzero(evidence.good)
        self._apart_tubes = good[evidence.good_apart]
        self._apart = adjacency(self.labels[self._apart_tubes], int(self.labels.max()) + 1)
        self._centres = unit(centres(faces.means[good], self.labels[good])[0])
        self._near = 1 - evidence.prior.max_distance

    def undecided(self, a: Ints, b: Ints) -> Bools:
        """Whether two clusters may be one person. Training on them as different would hide that."""
        count = len(self._centres)
        distinct, places = np.unique(a * count + b, return_inverse=True)  # Most pairs repeat.
        first, second = (self._centres[labels] for labels in np.divmod(distinct, count))
        alike = ((first * second).sum(axis=1) > self._near)[places]
        return alike & (a != b) & (np.asarray(self._apart[a, b]) == 0) if len(a) else alike

    def sampler(self, within: Bools) -> PairSampler | None:
        """Pairs of the sure tubes among `within`; None if they are all one person."""
        tubes = np.flatnonzero(self.sure & within)
        if len(set(self.labels[tubes])) < 2:
            return None
        guessed = from_labels(tubes, self.labels[tubes])
        certain = self._apart_tubes[within[self._apart_tubes].all(axis=1)]

        def sample(count: int, random: np.random.Generator) -> tuple[Ints, Bools]:
            pairs, same = guessed(count, random)
            if swapped := min(len(certain), int(SEEN_TOGETHER_SHARE * count / 2)):
                pairs[-swapped:] = random.choice(certain, swapped)
            # Links to known people are what the metric checks, so it must not train on them.
            link = same & (self._known[pairs[:, 0]] != self._known[pairs[:, 1]])
            usable = ~(link | self.undecided(*self.labels[pairs].T))
            return pairs[usable], same[usable]

        return sample


def choose_verifier(
    faces: Faces,
    pseudo_labels: PseudoLabels,
    evidence: Evidence,
    given: Learned | None,
    device: torch.device,
    random: np.random.Generator,
) -> VerifierSelection:
    """Cross-fit a metric by tube, or test a `given` one, and keep it unless cosine does better."""
    assumed = Calibration.assumed(evidence.prior)
    fold = np.zeros(len(pseudo_labels.labels), np.int64)
    fold[np.lexsort((random.random(len(fold)), pseudo_labels.labels))] = (
        np.arange(len(fold)) % FOLDS
    )
    tests, training_samplers = (
        [pseudo_labels.sampler((fold == f) == held) for f in range(FOLDS)] for held in (True, False)
    )
    everything = pseudo_labels.sampler(fold >= 0)
    if pseudo_labels.sure.sum() < MIN_TUBES or everything is None or not all(tests):
        return VerifierSelection(Verifier(None, assumed, assumed), faces.cosine, None, None)
    pairs, same = map(
        np.concatenate, zip(*(test(TEST_PAIRS, random) for test in tests if test), strict=True)
    )
    pairs, same = (x[pairs[:, 0] != pairs[:, 1]] for x in (pairs, same))
    by_cosine = faces.cosine(pairs)
    if (cosine := Calibration.fit(by_cosine[same], by_cosine[~same])) is None:
        return VerifierSelection(Verifier(None, assumed, assumed), faces.cosine, None, None)

    basis = given.basis if given else faces.basis()
    tubes = faces.tubes(basis, device)
    metrics = [
        given.metric
        if given
        else train(tubes, np.flatnonzero(fold != f), training_sampler, Training(), random)
        for f, training_sampler in enumerate(training_samplers)
        if training_sampler
    ]

    def cross_fitted(pairs: Ints) -> Floats:
        distances = np.zeros(len(pairs), np.float32)
        for f, metric in enumerate(metrics):
            rows = fold[pairs[:, 0]] == f
            distances[rows] = metric.distances(tubes, pairs[rows])
        return distances

    by_metric = cross_fitted(pairs)
    learned_ap, cosine_ap = (
        float(average_precision_score(same, -d)) for d in (by_metric, by_cosine)
    )
    calibration = Calibration.fit(by_metric[same], by_metric[~same])
    if calibration is None or learned_ap < cosine_ap:
        return VerifierSelection(
            Verifier(None, cosine, cosine), faces.cosine, learned_ap, cosine_ap
        )
    learned = given or Learned(
        basis, train(tubes, np.arange(len(tubes)), everything, Training(), random)
    )
    return VerifierSelection(
        Verifier(learned, calibration, cosine), cross_fitted, learned_ap, cosine_ap
    )
