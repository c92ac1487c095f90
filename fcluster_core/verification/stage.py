"""The stage between clustering and publishing: a second opinion on every tube and near pair."""

from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy.special import softmax

from fcluster_core.arrays import Bools, Floats, Ints, sum_by
from fcluster_core.clustering.constraints import adjacency
from fcluster_core.clustering.evidence import Evidence
from fcluster_core.clustering.linkage import nearest_rows
from fcluster_core.clustering.placement import Clustering
from fcluster_core.verification.calibration import Calibration
from fcluster_core.verification.faces import Faces, Learned
from fcluster_core.verification.verifier import Guesses, Trial, choose_verifier

RIVALS = 3
REFERENCES = 12
"""The tubes of a person that another tube is compared with."""
MERGE = 0.9
MOVE = 0.8
REJECT = 0.05
SUGGEST = 0.1
"""The probabilities at which two people are merged, a tube is given to a person, a tube or a link
is taken from one, and a merge is put up for review."""


@dataclass(frozen=True)
class Verified:
    """A clustering after the stage. `rivals` has each tube's next likeliest person, or -1."""

    clustering: Clustering
    rivals: Ints
    likely_merges: list[tuple[int, int, float]]
    trial: Trial


@dataclass(frozen=True)
class _Opinions:
    """For each tube (n, 1 + RIVALS): its own person and rivals, and its mean distance to each.

    The distance is infinite where there is no one to compare with, or the two were seen together.
    """

    people: Ints
    distances: Floats
    sizes: Ints

    def posterior(self, calibration: Calibration) -> Floats:
        """Over those people, and last over being someone new.

        Beforehand, each is as likely as their number of tubes, and someone new as one tube.
        """
        odds = calibration.log_odds(self.distances) + np.log(np.maximum(self.sizes, 1))
        return softmax(np.column_stack([odds, np.zeros(len(odds))]), axis=1)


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
    jury = _Jury(faces, clustering, evidence, trial, random)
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


def _calibrate(opinions: _Opinions, guesses: Guesses) -> Calibration | None:
    """On tubes against their own people and their nearest rivals, as it will be used."""
    people, distances = opinions.people[guesses.sure], opinions.distances[guesses.sure]
    rows, nearest = np.arange(len(people)), 1 + distances[:, 1:].argmin(axis=1)
    rival, far = people[rows, nearest], distances[rows, nearest]
    own, far = distances[:, 0], far[np.isfinite(far) & ~guesses.undecided(people[:, 0], rival)]
    # A tube as far from its own person as others are from strangers is an error, not an example.
    return Calibration.fit(own[own < np.median(far)], far) if len(far) else None


class _Jury:
    """Labels under review. No change breaks a cannot-link or moves a known tube."""

    def __init__(
        self,
        faces: Faces,
        clustering: Clustering,
        evidence: Evidence,
        trial: Trial,
        random: np.random.Generator,
    ) -> None:
        self.labels, self.placed = clustering.labels.copy(), clustering.placed.copy()
        self._faces, self._evidence, self._trial = faces, evidence, trial
        self._fixed: Bools = evidence.known >= 0
        # Known tubes first: a link is checked against what the person already was.
        self._order = np.lexsort((random.random(len(self.labels)), ~evidence.good, ~self._fixed))
        known_apart = np.flatnonzero(evidence.good)[evidence.good_apart]
        self._apart = np.concatenate([evidence.cannot_link, known_apart])

    def opinions(self) -> _Opinions:
        count, references = len(self.labels), self._references()
        members = np.flatnonzero(self.placed & self._evidence.good)
        sums = sum_by(self.labels[members], len(references)) @ self._faces.means[members]
        sizes = np.bincount(self.labels[members], minlength=len(references))
        near = nearest_rows(self._faces.means, sums / np.maximum(sizes, 1)[:, None], RIVALS + 1)[0]
        people = np.column_stack([self.labels, near])
        possible = np.column_stack(
            [self.placed, ~self.placed[:, None] | (near != self.labels[:, None])]
        )
        ends = np.concatenate([self._apart, self._apart[:, ::-1]])
        ends = ends[self.placed[ends[:, 1]]]
        forbidden = ends[:, 0] * len(references) + self.labels[ends[:, 1]]
        possible[:, 1:] &= ~np.isin(np.arange(count)[:, None] * len(references) + near, forbidden)

        others = references[people]
        compared = possible[..., None] & (others >= 0) & (others != np.arange(count)[:, None, None])
        distances = np.zeros(others.shape, np.float32)
        distances[compared] = self._trial.distances(
            np.column_stack([np.nonzero(compared)[0], others[compared]])
        )
        counts = compared.sum(axis=2)
        return _Opinions(
            people,
            np.where(counts, distances.sum(axis=2) / np.maximum(counts, 1), np.inf),
            sizes[people],
        )

    def near_pairs(
        self, opinions: _Opinions, calibration: Calibration
    ) -> list[tuple[int, int, float]]:
        """People who may be one, the likeliest first: most of the smaller's tubes say so."""
        members = self.placed & self._evidence.good
        sizes, apart = np.bincount(self.labels[members]), self._people_apart()
        votes: dict[tuple[int, int], list[float]] = defaultdict(list)
        for tube, column in np.argwhere(members[:, None] & np.isfinite(opinions.distances[:, 1:])):
            own, other = int(self.labels[tube]), int(opinions.people[tube, 1 + column])
            if (sizes[own], own) < (sizes[other], other) and other not in apart[own]:
                votes[own, other].append(opinions.distances[tube, 1 + column])
        pairs = [
            (*pair, calibration.probability(float(np.mean(distances))))
            for pair, distances in votes.items()
            if 2 * len(distances) > sizes[pair[0]]
        ]
        return sorted((pair for pair in pairs if pair[2] >= SUGGEST), key=lambda pair: -pair[2])

    def merge(self, calibration: Calibration) -> None:
        """Join the people who are clearly one."""
        apart, gone = self._people_apart(), set[int]()
        for small, large, probability in self.near_pairs(self.opinions(), calibration):
            if (
                probability >= MERGE
                and gone.isdisjoint((small, large))
                and small not in apart[large]
            ):
                self.labels[self.labels == small] = large
                apart[large] |= apart[small]
                for other in apart[small]:
                    apart[other].add(large)
                gone.add(small)

    def unlink(self, calibration: Calibration) -> None:
        """Make a new person of new tubes that, together, are not the known one they joined."""
        own = self.opinions().distances[:, 0]
        for person in np.unique(self.labels[self._fixed]):
            joined = (self.labels == person) & ~self._fixed & self.placed
            clear = joined & self._evidence.good
            if clear.any() and calibration.probability(float(own[clear].mean())) < REJECT:
                self.labels[joined] = self.labels.max() + 1

    def reconsider(self, calibration: Calibration, keep_count: bool) -> None:
        """Move a tube to a clearly better person, and take it from a clearly wrong one."""
        opinions, good = self.opinions(), self._evidence.good
        posterior = opinions.posterior(calibration)
        seen_with = adjacency(self._apart, len(self.labels)).tolil().rows
        better = posterior[:, 1:-1].max(axis=1) >= MOVE
        wrong = np.isfinite(opinions.distances[:, 0]) & (posterior[:, 0] < REJECT)
        for tube in np.flatnonzero(~self._fixed & (better | wrong)):
            if good[tube] and (good & (self.labels == self.labels[tube])).sum() == 1:
                continue  # a whole person: that is a question of merging
            person = opinions.people[tube, 1 + posterior[tube, 1:-1].argmax()]
            if better[tube] and not any(
                self.placed[o] and self.labels[o] == person for o in seen_with[tube]
            ):
                self.labels[tube], self.placed[tube] = person, True
            elif wrong[tube] and not good[tube]:
                self.placed[tube] = False
            elif wrong[tube] and not keep_count:
                self.labels[tube] = self.labels.max() + 1

    def _references(self) -> Ints:
        """For each label, the tubes that stand for it, filled up with -1."""
        references = np.full((self.labels.max() + 1, REFERENCES), -1)
        tubes = self._order[(self.placed & self._evidence.good)[self._order]]
        tubes = tubes[np.argsort(self.labels[tubes], kind="stable")]
        rank = np.arange(len(tubes)) - np.searchsorted(self.labels[tubes], self.labels[tubes])
        references[self.labels[tubes[rank < REFERENCES]], rank[rank < REFERENCES]] = tubes[
            rank < REFERENCES
        ]
        return references

    def _people_apart(self) -> dict[int, set[int]]:
        apart: dict[int, set[int]] = defaultdict(set)
        for a, b in self.labels[self._apart[self.placed[self._apart].all(axis=1)]].tolist():
            apart[a].add(b)
            apart[b].add(a)
        return apart
