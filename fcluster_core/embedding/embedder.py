"""What the pipeline needs of a face model."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol

import torch

from fcluster_core.arrays import Floats
from fcluster_core.embedding.embedded import Embedded
from fcluster_core.embedding.scale import Scale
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


class Embedder(Protocol):
    """A face model."""

    prior: Scale
    """What is assumed until a series shows its own scale."""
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
