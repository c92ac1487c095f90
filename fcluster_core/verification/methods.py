"""The ways to compare tubes that the paper's table 2 lists."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch

from fcluster_core.arrays import Floats, Ints
from fcluster_core.verification.faces import Faces
from fcluster_core.verification.latent import (
    BLOCK_PAIRS,
    LatentMetric,
    Training,
    project,
    squares,
    train,
)
from fcluster_core.verification.pairs import from_labels


@dataclass(frozen=True)
class Split:
    """Tubes to train on with their labels, and pairs of other tubes (m, 2) to compare."""

    trained: Ints
    labels: Ints
    pairs: Ints
    random: np.random.Generator


Method = Callable[[Split], dict[str, Floats]]
"""Gives the pairs' distances, under one name or several."""


def mean_distances(metric: LatentMetric, tubes: torch.Tensor, counts: Ints, pairs: Ints) -> Floats:
    """The mean distance over all pairs of faces, under a metric of one projection."""
    slots = np.arange(tubes.shape[1]) * counts[:, None] // tubes.shape[1]
    first = np.diff(slots, prepend=-1) > 0  # a face that fills several slots counts once
    weights = torch.tensor(first / first.sum(axis=1, keepdims=True)).to(tubes)
    projected = project(metric.projections.to(tubes.device), tubes)
    means = [
        torch.einsum(
            "npq,np,nq->n", squares(projected[a], projected[b])[:, 0], weights[a], weights[b]
        )
        for a, b in (block.T for block in torch.split(torch.as_tensor(pairs), BLOCK_PAIRS))
    ]
    return torch.cat(means).cpu().numpy()


def by_means(name: str, faces: Faces) -> Method:
    """The cosine distance between tubes' means."""
    return lambda split: {name: faces.cosine(split.pairs)}


def by_faces(name: str, tubes: torch.Tensor, counts: Ints, dimensions: int | None = None) -> Method:
    """The least and the mean distance between faces: plain, or under a metric learned on faces."""

    def method(split: Split) -> dict[str, Floats]:
        metric = LatentMetric(torch.eye(tubes.shape[2])[None], 0.0)
        if dimensions:
            metric = _trained(tubes, split, Training(projections=1, dimensions=dimensions, faces=1))
        return {
            f"{name}, min": metric.distances(tubes, split.pairs),
            f"{name}, avg": mean_distances(metric, tubes, counts, split.pairs),
        }

    return method


def by_latent_metric(name: str, tubes: torch.Tensor, training: Training) -> Method:
    """Eq. 2."""
    return lambda split: {name: _trained(tubes, split, training).distances(tubes, split.pairs)}


def _trained(tubes: torch.Tensor, split: Split, training: Training) -> LatentMetric:
    return train(
        tubes, split.trained, from_labels(split.trained, split.labels), training, split.random
    )
