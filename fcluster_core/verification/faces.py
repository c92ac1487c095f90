"""Tubes as the metric takes them: a few faces each, in a space of few dimensions."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from sklearn.utils.extmath import randomized_svd

from fcluster_core.arrays import Floats, Ints, unit
from fcluster_core.embedding.embedded import tube_means
from fcluster_core.verification.latent import LatentMetric

FACES = 6
DIMENSIONS = 128
BASIS_SAMPLE = 2000
SHRINKAGE = 0.7
"""Each face is moved this share of the way to its tube's mean. Without that, the minimum of many
noisy distances is too noisy, and does worse than the cosine of means."""


@dataclass(frozen=True)
class Faces:
    """Unadapted, comparable embeddings of crops, each with its tube (ascending) and quality."""

    embeddings: Floats
    tube_of_crop: Ints
    quality: Floats

    @cached_property
    def means(self) -> Floats:
        """A unit vector for each tube."""
        return tube_means(self.embeddings, self.tube_of_crop, self.quality)

    @cached_property
    def counts(self) -> Ints:
        """Each tube's number of crops."""
        return np.bincount(self.tube_of_crop)

    def cosine(self, pairs: Ints) -> Floats:
        """The cosine distance between tubes' means: the baseline that a metric must beat."""
        blocks = np.array_split(pairs, 1 + len(pairs) * self.means.shape[1] // 10**7)
        return np.concatenate(
            [1 - (self.means[b[:, 0]] * self.means[b[:, 1]]).sum(axis=1) for b in blocks]
        )

    def basis(self, dimensions: int = DIMENSIONS) -> Floats:
        """The leading directions of the crops, (dimensions, d)."""
        sample = self.embeddings[:: -(-len(self.embeddings) // BASIS_SAMPLE)]
        return randomized_svd(sample, min(dimensions, len(sample)), n_iter=2, random_state=0)[2]

    def tubes(
        self, basis: Floats, device: torch.device, shrinkage: float = SHRINKAGE
    ) -> torch.Tensor:
        """The tensor (tubes, FACES, dimensions). Long tubes are thinned, and short ones repeat."""
        counts = self.counts[:, None]
        rows = np.cumsum(counts)[:, None] - counts + np.arange(FACES) * counts // FACES
        faces, means = (self.embeddings @ basis.T)[rows], (self.means @ basis.T)[:, None]
        return torch.tensor(
            unit(faces + shrinkage * (means - faces)), dtype=torch.float32, device=device
        )


@dataclass(frozen=True)
class Learned:
    """A metric with the space that it was learned in."""

    basis: Floats
    metric: LatentMetric

    def distances(self, faces: Faces, pairs: Ints) -> Floats:
        """D² for pairs of tubes of the same base weights."""
        return self.metric.distances(faces.tubes(self.basis, torch.device("cpu")), pairs)
