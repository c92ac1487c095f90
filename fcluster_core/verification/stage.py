"""The stage between clustering and publishing, which checks every tube and each similar pair."""

from dataclasses import dataclass, replace

import numpy as np
import torch

from fcluster_core.clustering.evidence import Evidence
from fcluster_core.clustering.measuring import scale_of_people
from fcluster_core.clustering.settling import Clustering
from fcluster_core.verification.calibration import Calibration
from fcluster_core.verification.faces import Faces, Learned
from fcluster_core.verification.reviewer import CandidateDistances, LabelReviewer
from fcluster_core.verification.verifier import PseudoLabels, VerifierSelection, choose_verifier


@dataclass(frozen=True)
class Verified:
    """A clustering after the stage."""

    clustering: Clustering
    likely_merges: list[tuple[int, int, float]]
    selection: VerifierSelection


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
    good = evidence.good
    scale = scale_of_people(
        faces.means[good], clustering.labels[good], evidence.good_cannot_link, evidence.prior
    )
    evidence = replace(evidence, prior=scale)
    pseudo_labels = PseudoLabels(faces, clustering, evidence)
    selection = choose_verifier(faces, pseudo_labels, evidence, given, device, random)
    reviewer = LabelReviewer(faces, clustering, evidence, selection, random)
    calibration = (
        _calibrate(reviewer.candidate_distances(), pseudo_labels) or selection.verifier.calibration
    )
    if not keep_count:
        reviewer.merge(calibration)
        reviewer.unlink(calibration)
    reviewer.reconsider(calibration, keep_count)

    candidate_distances = reviewer.candidate_distances()
    posterior = candidate_distances.posterior(calibration)
    # For a person's only tube, confidence is the probability of no other person.
    alone = np.isinf(candidate_distances.distances[:, 0])
    confidence = np.where(alone, posterior[:, -1], posterior[:, 0])
    confidence = np.where(good, confidence, clustering.confidence)
    result = replace(clustering, labels=reviewer.labels, confidence=confidence)
    return Verified(result, reviewer.near_pairs(candidate_distances, calibration), selection)


def _calibrate(
    candidate_distances: CandidateDistances, pseudo_labels: PseudoLabels
) -> Calibration | None:
    """Calibrate on the distances of tubes to their own people and to their nearest rivals."""
    people, distances = (
        candidate_distances.people[pseudo_labels.sure],
        candidate_distances.distances[pseudo_labels.sure],
    )
    rows, nearest = np.arange(len(people)), 1 + distances[:, 1:].argmin(axis=1)
    rival, far = people[rows, nearest], distances[rows, nearest]
    own, far = (
        distances[:, 0],
        far[np.isfinite(far) & ~pseudo_labels.undecided(people[:, 0], rival)],
    )
    # A tube as far from its own person as others are from strangers is an error, not an example.
    return Calibration.fit(own[own < np.median(far)], far) if len(far) else None
