"""Checking a clustering's labels with the metric, and changing those that are clearly wrong."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from fcluster_core.arrays import Bools, Floats, Ints, sum_by
from fcluster_core.clustering.appearance import appearance_clusters
from fcluster_core.clustering.constraints import adjacency
from fcluster_core.clustering.evidence import Evidence
from fcluster_core.clustering.linkage import nearest_rows
from fcluster_core.clustering.settling import Clustering
from fcluster_core.verification.calibration import Calibration
from fcluster_core.verification.faces import Faces
from fcluster_core.verification.verifier import VerifierSelection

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
class CandidateDistances:
    """For each tube (n, 1 + RIVALS): its own person and rivals, and its mean distance to each.

    The distance is infinite where there is no one to compare with, or the two were seen together.
    """

    people: Ints
    distances: Floats
    sizes: Ints
    support: Floats
    """What outfits add to the log-odds of the tube's own person."""

    def posterior(self, calibration: Calibration) -> Floats:
        """The probability of each candidate and, in the last column, of a new person.

        A candidate's prior is their number of tubes. A new person counts as one tube.
        """
        odds = calibration.log_odds(self.distances) + np.log(np.maximum(self.sizes, 1))
        odds[:, 0] += self.support
        return softmax(np.column_stack([odds, np.zeros(len(odds))]), axis=1)


class LabelReviewer:
    """Labels under review. No change breaks a cannot-link or moves a known tube."""

    def __init__(
        self,
        faces: Faces,
        clustering: Clustering,
        evidence: Evidence,
        selection: VerifierSelection,
        random: np.random.Generator,
    ) -> None:
        self.labels, self._placed = clustering.labels.copy(), clustering.placed
        self._faces, self._evidence, self._selection = faces, evidence, selection
        self._clustering = clustering
        self._fixed: Bools = evidence.known >= 0
        self._appearances = np.full(len(self.labels), -1)
        self._appearances[self._fixed] = appearance_clusters(
            faces.means[self._fixed], evidence.known[self._fixed], evidence.prior.max_distance
        )
        shuffled = random.permutation(len(self.labels))
        self._order = shuffled[np.argsort(_ranks(self._appearances[shuffled]), kind="stable")]
        self._apart = evidence.apart

    def candidate_distances(self) -> CandidateDistances:
        """Compare each tube with its own person and rivals, by their nearest appearance cluster."""
        count, references = len(self.labels), self._references()
        members = np.flatnonzero(self._placed & self._evidence.good)
        sums = sum_by(self.labels[members], len(references)) @ self._faces.means[members]
        sizes = np.bincount(self.labels[members], minlength=len(references))
        near = nearest_rows(self._faces.means, sums / np.maximum(sizes, 1)[:, None], RIVALS + 1)[0]
        people = np.column_stack([self.labels, near])
        possible = np.column_stack(
            [self._placed, ~self._placed[:, None] | (near != self.labels[:, None])]
        )
        ends = np.concatenate([self._apart, self._apart[:, ::-1]])
        ends = ends[self._placed[ends[:, 1]]]
        forbidden = ends[:, 0] * len(references) + self.labels[ends[:, 1]]
        possible[:, 1:] &= ~np.isin(np.arange(count)[:, None] * len(references) + near, forbidden)

        others = references[people]
        compared = possible[..., None] & (others >= 0) & (others != np.arange(count)[:, None, None])
        distances = np.full(others.shape, np.inf, np.float32)
        distances[compared] = self._selection.distances(
            np.column_stack([np.nonzero(compared)[0], others[compared]])
        )
        nearest = np.take_along_axis(others, distances.argmin(axis=2)[..., None], axis=2)
        compared &= self._appearances[others] == self._appearances[nearest]
        counts = compared.sum(axis=2)
        return CandidateDistances(
            people,
            np.where(counts, distances.sum(axis=2, where=compared) / np.maximum(counts, 1), np.inf),
            sizes[people],
            np.where(self.labels == self._clustering.labels, self._clustering.support, 0),
        )

    def near_pairs(
        self, candidate_distances: CandidateDistances, calibration: Calibration
    ) -> list[tuple[int, int, float]]:
        """People who may be the same, the likeliest first, by the tubes of the smaller one."""
        members = self._placed & self._evidence.good
        sizes, apart = np.bincount(self.labels[members]), self._people_apart()
        votes: dict[tuple[int, int], list[float]] = defaultdict(list)
        for tube, column in np.argwhere(
            members[:, None] & np.isfinite(candidate_distances.distances[:, 1:])
        ):
            own, other = int(self.labels[tube]), int(candidate_distances.people[tube, 1 + column])
            if (sizes[own], own) < (sizes[other], other) and other not in apart[own]:
                votes[own, other].append(candidate_distances.distances[tube, 1 + column])
        pairs = [
            (*pair, calibration.probability(float(np.mean(distances))))
            for pair, distances in votes.items()
            if 2 * len(distances) > sizes[pair[0]]
        ]
        return sorted((pair for pair in pairs if pair[2] >= SUGGEST), key=lambda pair: -pair[2])

    def merge(self, calibration: Calibration) -> None:
        """Join the people who are clearly one."""
        apart, gone = self._people_apart(), set[int]()
        for small, large, probability in self.near_pairs(self.candidate_distances(), calibration):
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
        """Split new tubes off a known person if, taken together, they are someone else."""
        own = self.candidate_distances().distances[:, 0]
        for person in np.unique(self.labels[self._fixed]):
            joined = (self.labels == person) & ~self._fixed & self._placed
            clear = joined & self._evidence.good
            if clear.any() and calibration.probability(float(own[clear].mean())) < REJECT:
                self.labels[joined] = self.labels.max() + 1

    def reconsider(self, calibration: Calibration, keep_count: bool) -> None:
        """Move a good tube to a clearly better person, and take it from a clearly wrong one.

        A poor tube stays as it is, because its face alone says less than placed it there.
        """
        candidate_distances, good = self.candidate_distances(), self._evidence.good
        posterior = candidate_distances.posterior(calibration)
        seen_with = adjacency(self._apart, len(self.labels)).tolil().rows
        better = posterior[:, 1:-1].max(axis=1) >= MOVE
        wrong = np.isfinite(candidate_distances.distances[:, 0]) & (posterior[:, 0] < REJECT)
        for tube in np.flatnonzero(~self._fixed & (better | wrong) & good):
            if (good & (self.labels == self.labels[tube])).sum() == 1:
                continue  # It is its person's only tube, so `merge` decides.
            person = candidate_distances.people[tube, 1 + posterior[tube, 1:-1].argmax()]
            if better[tube] and not any(
                self._placed[o] and self.labels[o] == person for o in seen_with[tube]
            ):
                self.labels[tube] = person
            elif wrong[tube] and not keep_count:
                self.labels[tube] = self.labels.max() + 1

    def _references(self) -> Ints:
        """For each label, its reference tubes, taken from each appearance cluster in turn.

        Rows are padded with -1. A known person's references are all known tubes, so a new link is
        checked against the person as they were before.
        """
        references = np.full((self.labels.max() + 1, REFERENCES), -1)
        usable = self._fixed | (
            self._evidence.good & ~np.isin(self.labels, self.labels[self._fixed])
        )
        tubes = self._order[usable[self._order]]
        rank = _ranks(self.labels[tubes])
        tubes, rank = tubes[rank < REFERENCES], rank[rank < REFERENCES]
        references[self.labels[tubes], rank] = tubes
        return references

    def _people_apart(self) -> dict[int, set[int]]:
        apart: dict[int, set[int]] = defaultdict(set)
        for a, b in self.labels[self._apart[self._placed[self._apart].all(axis=1)]].tolist():
            apart[a].add(b)
            apart[b].add(a)
        return apart


def _ranks(groups: Ints) -> Ints:
    """For each item, how many of its group come before it."""
    order = np.argsort(groups, kind="stable")
    ranks = np.zeros(len(groups), np.int64)
    ranks[order] = np.arange(len(groups)) - np.searchsorted(groups[order], groups[order])
    return ranks
