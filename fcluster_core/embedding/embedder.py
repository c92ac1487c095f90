"""What the pipeline needs of a face model."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol

import torch

from fcluster_core.arrays import Floats
from fcluster_core.embedding.embedded import Embedded
from fcluster_core.settings import Depth
from fcluster_core.tubes.crops import Crop


@dataclass(frozen=True)
class Trainable:
    """The part of a network that adaptation changes, and each crop's input to that part."""

    network: torch.nn.Module
    inputs: torch.Tensor

    @property
    def last_layer(self) -> torch.nn.Module:
        """The linear layer that the network ends in."""
        return [*self.network.modules()][-1]


@dataclass(frozen=True)
class Prior:
    """What is known of a model before it sees a series."""

    stranger_distance: float
    """The median cosine distance between tubes of different people."""
    cut: float
    """The share of that distance up to which two groups of tubes are one person."""
    poor_quality: float
    """A tube below this quality can join a cluster, but cannot start one."""

    @property
    def max_distance(self) -> float:
        """The cosine distance up to which two unadapted tubes are taken for one person."""
        return self.cut * self.stranger_distance


class Embedder(Protocol):
    """A face model."""

    prior: Prior
    embedding_size: int
    batch_size: int
    """The fewest crops that keep the device busy."""

    def embed(self, crops: Sequence[Crop]) -> Embedded:
        """Describe one batch of crops."""

    def comparable(self, embeddings: Floats) -> Floats:
        """Unit vectors, before any adaptation, to whose cosine distances the prior applies."""

    def trainable(
        self, depth: Depth, stored: Embedded, crops: Callable[[], Iterable[Sequence[Crop]]]
    ) -> Trainable:
        """Split off a fresh copy of the layers to train.

        `crops` reads the same crops as `stored` in batches, and is called only if they are needed.
        """
