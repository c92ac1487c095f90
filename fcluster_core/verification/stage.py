"""The stage between clustering and publishing: a second opinion on every tube and near pair."""

from dataclasses import dataclass, replace

import numpy as np
import torch

from fcluster_core.arrays import Ints
from fcluster_core.clustering.evidence import Evidence
from fcluster_core.clustering.placement import Clustering
from fcluster_core.verification.calibration import Calibration
from fcluster_core.verification.faces import Faces, Learned
from fcluster_core.verification.jury import SUGGEST, Jury, Opinions
from fcluster_core.verification.verifier import Guesses, Trial, choose_verifier


@dataclass(frozen=True)
class Verified:
    """A clustering after the stage. `rivals` has each tube's next likeliest person, or -1."""

    clustering: Clustering
    rivals: Ints
    likely_merges: list[tuple[int, int, float]]
    trial: Trial


def verify(
    faces: Faces,
    clustering: Clustering,
    evidence: Evidence,
    device: torch.device,
    seed: int,
    given: Learned | None = None,
    keep_count: bool = False,
) -> Verified:
    """Check a clustering with unadapted embeddings. `keep_count` keeps the number of people."""
    random = np.random.default_rng(seed)
    guesses = Guesses(faces, clustering, evidence)
    trial = choose_verifier(faces, guesses, evidence, given, device, random)
    jury = Jury(faces, clustering, evidence, trial, random)
    calibration = _calibrate(jury.opinions(), guesses) or trial.verifier.calibration
    if not keep_count:
        jury.merge(calibration)
        jury.unlink(calibration)
    jury.reconsider(calibration, keep_count)

    opinions = jury.opinions()
    posterior = opinions.posterior(calibration)
    alone = np.isinf(opinions.distances[:, 0])  # then being nobody else is being oneself
    confidence = np.where(alone, posterior[:, -1], posterior[:, 0])
    best = 1 + posterior[:, 1:-1].argmax(axis=1)[:, None]
    likely = np.take_along_axis(posterior, best, axis=1)[:, 0] >= SUGGEST
    rivals = np.where(likely, np.take_along_axis(opinions.people, best, axis=1)[:, 0], -1)
    result = replace(clustering, labels=jury.labels, placed=jury.placed, confidence=confidence)
    return Verified(result, rivals, jury.near_pairs(opinions, calibration), trial)


def _calibrate(opinions: Opinions, guesses: Guesses) -> Calibration | None:
    """On tubes against their own people and their nearest rivals, as it will be used."""
    people, distances = opinions.people[guesses.sure], opinions.distances[guesses.sure]
    rows, nearest = np.arange(len(people)), 1 + distances[:, 1:].argmin(axis=1)
    rival, far = people[rows, nearest], distances[rows, nearest]
    own, far = distances[:, 0], far[np.isfinite(far) & ~guesses.undecided(people[:, 0], rival)]
    # A tube as far from its own person as others are from strangers is an error, not an example.
    return Calibration.fit(own[own < np.median(far)], far) if len(far) else None
