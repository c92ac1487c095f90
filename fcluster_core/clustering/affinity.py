"""The evidence that tubes are one person, from faces and outfits, as log-likelihood ratios."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from fcluster_core.arrays import Bools, Floats, Ints
from fcluster_core.clustering.constraints import adjacency
from fcluster_core.clustering.context import Context
from fcluster_core.clustering.cues import nearness, outfit_ratios, symmetric
from fcluster_core.clustering.evidence import Evidence
from fcluster_core.embedding.scale import Scale

NOBODY = -1
"""The label of a tube that has no person."""
SAME_SPREAD, STRANGER_SPREAD, DEGREES_OF_FREEDOM = 0.09, 0.12, 4
"""Similarities follow Student's t with these scales. Its heavy tails allow for look-alikes."""
MIN_LEAD = 0.1
"""The least by which one person's similarity is taken to exceed strangers'."""
SHARED_FAULTS = 0.5
"""Two wholly unreliable faces are this much more similar than strangers, whoever they are."""
WEIGHT_POWER = 4
"""A person's mean face is weighted by this power of reliability, so the clear tubes define it."""
LOCAL_SHARE = 0.3
"""The share of a person's prior that comes from who is on screen around that time."""


@dataclass(frozen=True)
class Affinity:
    """How the tubes relate to the people of one labelling, whose labels count from 0."""

    vectors: Floats
    labels: Ints
    evidence: Evidence
    scale: Scale
    strictness: float = 0.0
    """Taken from every similarity, if the user asks for a lower cut than the measured one."""

    @cached_property
    def members(self) -> sparse.csr_array:
        """The matrix (tubes, people) with a 1 for each tube's person."""
        rows = np.flatnonzero(self.labels != NOBODY)
        shape = len(self.labels), int(self.labels.max()) + 1
        return sparse.csr_array((np.ones(len(rows), np.float32), (rows, self.labels[rows])), shape)

    @cached_property
    def sizes(self) -> Floats:
        """Each person's number of tubes."""
        return np.asarray(self.members.sum(axis=0))

    @cached_property
    def weights(self) -> Floats:
        """How much each tube counts in its person's mean face."""
        return (self.evidence.reliability**WEIGHT_POWER * self.evidence.good).astype(np.float32)

    @cached_property
    def totals(self) -> Floats:
        """Each person's sum of weights."""
        return self.members.T @ self.weights.astype(np.float64)

    @cached_property
    def means(self) -> Floats:
        """Each person's mean face. Its dot product with a tube is a mean cosine."""
        sums = self.members.T.multiply(self.weights) @ self.vectors
        return (sums / self.totals[:, None]).astype(np.float32)

    @cached_property
    def reliability(self) -> Floats:
        """The reliability of each person's mean face."""
        return self.members.T @ (self.weights * self.evidence.reliability) / self.totals

    @cached_property
    def recurrence(self) -> float:
        """The odds that a tube shows someone who has other tubes too."""
        return float(self.evidence.good.sum()) / len(self.sizes)

    def by_face(self, similarity: Floats, first: Floats, second: Floats) -> Floats:
        """The log-likelihood ratio of mean cosines, given the reliability of each side."""
        stranger, both = 1 - self.scale.stranger_distance, first * second
        lead = max(self.scale.stranger_distance - self.scale.same_distance, MIN_LEAD) * both
        above = similarity - self.strictness - stranger - SHARED_FAULTS * (1 - first) * (1 - second)
        # Far out, the two heavy tails would meet again.
        above = np.clip(above, -MIN_LEAD, lead + MIN_LEAD)
        spread = STRANGER_SPREAD + (SAME_SPREAD - STRANGER_SPREAD) * both
        return _log_density(above - lead, spread) - _log_density(above, STRANGER_SPREAD)

    @cached_property
    def by_outfit(self) -> sparse.csr_array:
        """Log-likelihood ratios (tubes, people), where the person is in the tube's sequence.

        A tube need resemble only some of a person's tubes, so the ratios are averaged, not their
        logarithms.
        """
        pairs = self._context.pairs
        first, second = self.labels[pairs.T]
        settled = self.evidence.good[pairs].all(axis=1)
        different = settled & (first != second) & self._surely_differ(first, second)
        ratios = outfit_ratios(self._context, settled & (first == second), different)
        sums, counts = (self._by_person(values) for values in (ratios, np.ones(len(pairs))))
        sums.data = np.log(sums.data / counts.data)
        return sums

    @cached_property
    def nearby(self) -> sparse.csr_array:
        """Each person's share (tubes, people) of the tubes around each tube in time."""
        counts = self._by_person(nearness(self._context))
        return counts.multiply(1 / (counts.sum(axis=1)[:, None] + 1)).tocsr()

    def log_prior(self, nearby: Floats, sizes: Floats) -> Floats:
        """The log-odds of a person against someone new, before any look at a face."""
        share = LOCAL_SHARE * nearby + (1 - LOCAL_SHARE) * sizes / self.sizes.sum()
        return np.log(self.recurrence * share + 1e-9)

    @property
    def _context(self) -> Context:
        return self.evidence.context or Context.unknown(len(self.labels))

    def _by_person(self, values: Floats) -> sparse.csr_array:
        """Add up a positive value for each pair, by tube and person. Cannot-links are left out."""
        pairs, count = self._context.pairs, len(self.labels)
        free = ~_is_listed(pairs, self.evidence.cannot_link, count)
        sums = symmetric(pairs[free], values[free], count) @ self.members
        return sums.sorted_indices()

    def _surely_differ(self, first: Ints, second: Ints) -> Bools:
        """Whether these people were seen together, or are as unlike as strangers."""
        pairs = np.maximum(np.column_stack([first, second]), 0)
        keys, places = np.unique(pairs @ [len(self.sizes), 1], return_inverse=True)
        a, b = np.divmod(keys, len(self.sizes))
        distances = 1 - np.einsum("nd,nd->n", self.means[a], self.means[b])
        seen = self.labels[self.evidence.apart]
        together = _is_listed(np.column_stack([a, b]), seen[seen.min(axis=1) >= 0], len(self.sizes))
        return (together | (distances > self.scale.stranger_distance - MIN_LEAD))[places]


def renumbered(labels: Ints, good: Bools) -> Ints:
    """Number the people who have a good tube from 0. The others' tubes have no person."""
    people = np.unique(labels[good])
    return np.where(np.isin(labels, people), np.searchsorted(people, labels), NOBODY)


def _is_listed(pairs: Ints, listed: Ints, size: int) -> Bools:
    return adjacency(listed, size)[*pairs.T] > 0 if len(pairs) else np.zeros(0, bool)


def _log_density(offset: Floats, spread: Floats | float) -> Floats:
    squares = (offset / spread) ** 2 / DEGREES_OF_FREEDOM
    return -(DEGREES_OF_FREEDOM + 1) / 2 * np.log1p(squares) - np.log(spread)
