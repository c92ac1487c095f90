"""Fine-tuning a network on identity constraints (section 3.3 of the paper)."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from torch.nn.functional import normalize, one_hot

from fcluster_core.arrays import Floats, Ints
from fcluster_core.clustering.constraints import adjacency
from fcluster_core.clustering.evidence import Evidence
from fcluster_core.clustering.linkage import centres
from fcluster_core.clustering.whitening import whitening
from fcluster_core.embedding.embedded import tube_means
from fcluster_core.embedding.embedder import Trainable
from fcluster_core.runtime.adam import Adam
from fcluster_core.runtime.device import BatchSize, deterministic_convolutions, mixed_precision
from fcluster_core.settings import ClusteringSettings

NEGATIVE_PAIRS, OTHER_TUBES = 24, 48
"""A batch holds two crops of each of these tubes, and trains on every constraint among them."""
CHUNK_NUMBERS = 2_000_000
"""Input numbers in one pass of the network. For whole pictures, this bounds the activations."""
GPU_CHUNKS = 16
"""A GPU takes this many at once, which holds a whole batch of pictures."""


def contrastive_loss(x: torch.Tensor, constraints: torch.Tensor, margin: float) -> torch.Tensor:
    """Eq. 8 for unit rows `x` and c of eq. 1, averaged over each sign so that both count alike."""
    squares = (2 - 2 * x @ x.T).clamp(min=1e-8)
    losses = [(squares, constraints > 0), ((margin - squares.sqrt()).relu() ** 2, constraints < 0)]
    return torch.stack([(loss * on).sum() / on.sum().clamp(min=1) for loss, on in losses]).sum() / 2


def centre_loss(x: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
    """Eq. 9: half the mean squared distance from each row to its target."""
    return ((x - targets) ** 2).sum(dim=1).mean() / 2


class Adapter:
    """Adapts a network to the good tubes.

    If no two people are known to differ, the network is left as it is: nothing would keep faces
    apart, or show the new scale of distances.
    """

    def __init__(
        self, trainable: Trainable, evidence: Evidence, settings: ClusteringSettings
    ) -> None:
        self.network = trainable.network
        self._last_layer, self._inputs = trainable.last_layer, trainable.inputs
        self._evidence = evidence
        self._settings = settings
        self._device = next(self.network.parameters()).device
        numbers = CHUNK_NUMBERS * (GPU_CHUNKS if self._device.type == "cuda" else 1)
        self._chunk = BatchSize(max(1, numbers // self._inputs[0].numel()))
        self._first_crop = np.searchsorted(evidence.tube_of_crop, np.flatnonzero(evidence.good))
        self._crops = np.bincount(evidence.tube_of_crop)[evidence.good]
        self._adapts = settings.depth != "none" and len(evidence.good_apart) > 0
        if self._adapts:
            self._whiten()
        self._anchors = self._embed(self._inputs)

    def tube_vectors(self) -> Floats:
        """Every tube's unit vector under the present weights."""
        embeddings = self._embed(self._inputs).cpu().numpy()
        return tube_means(embeddings, self._evidence.tube_of_crop, self._evidence.quality)

    @deterministic_convolutions()
    def fine_tune(
        self,
        mined: Ints,
        clusters: tuple[Floats, Ints] | None,
        random: np.random.Generator,
        on_step: Callable[[float], None],
    ) -> None:
        """Minimise eq. 8, and eq. 9 given `clusters`: the good tubes' vectors and labels."""
        evidence, settings = self._evidence, self._settings
        if not self._adapts:
            return
        labels = evidence.groups if clusters is None else clusters[1]
        means = None if clusters is None else normalize(self._tensor(centres(*clusters)[0]))
        # A cannot-link between two tubes holds between their whole clusters.
        clusters_apart = adjacency(labels[evidence.good_apart], int(labels.max()) + 1)
        tubes_apart = adjacency(mined, len(labels))
        negatives = np.concatenate([evidence.good_apart, mined])
        optimiser = Adam(self.network, settings.learning_rate)
        for step in range(settings.steps):
            ends = random.choice(negatives, NEGATIVE_PAIRS).ravel()
            tubes = np.tile(np.concatenate([ends, random.choice(len(labels), OTHER_TUBES)]), 2)
            crops = self._first_crop[tubes] + random.integers(self._crops[tubes])
            group, label = evidence.groups[tubes], labels[tubes]
            same = (group[:, None] == group) & (crops[:, None] != crops)
            different = (
                clusters_apart[label][:, label] + tubes_apart[tubes][:, tubes]
            ).toarray() > 0

            distinct, places = np.unique(crops, return_inverse=True)
            loss = partial(
                self._loss,
                places=torch.as_tensor(places, device=self._device),
                constraints=self._tensor(1.0 * same - different),
                means=None if means is None else means[label],
                anchors=self._anchors[crops],
            )
            self._back_propagate(self._inputs[distinct], loss)
            optimiser.step()
            on_step(step + 1)

    @torch.no_grad()
    def _whiten(self) -> None:
        matrix = whitening(self._embed(self._inputs).cpu().numpy(), self._evidence.tube_of_crop)
        for values in self._last_layer.parameters():
            values.copy_(self._tensor(matrix) @ values)

    def _loss(
        self,
        outputs: torch.Tensor,
        places: torch.Tensor,
        constraints: torch.Tensor,
        means: torch.Tensor | None,
        anchors: torch.Tensor,
    ) -> torch.Tensor:
        """The loss of the batch whose rows are at these `places` among the outputs."""
        # On CUDA, the gradient of a product repeats exactly, and that of `index_select` does not.
        x, settings = one_hot(places, len(outputs)).to(outputs) @ outputs, self._settings
        loss = contrastive_loss(x, constraints, settings.margin)
        if means is not None:
            loss += settings.centre_weight * centre_loss(x, means)
        # p(W) of eq. 3. Without it, people who appear once drift into one another.
        return loss + settings.anchor_weight * centre_loss(x, anchors)

    def _back_propagate(
        self, inputs: torch.Tensor, loss: Callable[[torch.Tensor], torch.Tensor]
    ) -> None:
        """A batch of several chunks is run twice, so that only one chunk's activations are held."""

        def in_chunks(size: int) -> None:
            self.network.zero_grad()
            if len(inputs) <= size:
                loss(self._forward(inputs)).backward()  # type: ignore[no-untyped-call]
                return
            outputs = self._embed(inputs).requires_grad_()
            (gradient,) = torch.autograd.grad(loss(outputs), outputs)
            for part, slope in zip(
                torch.split(inputs, size), torch.split(gradient, size), strict=True
            ):
                # Passing `slope` to `backward` would do the same, and import SymPy.
                (self._forward(part) * slope).sum().backward()  # type: ignore[no-untyped-call]

        self._chunk.fit(in_chunks)

    @torch.no_grad()
    def _embed(self, inputs: torch.Tensor) -> torch.Tensor:
        def in_chunks(size: int) -> torch.Tensor:
            first = self._forward(inputs[:size])
            # Joining the chunks would need twice the memory.
            output = first.new_empty(len(inputs), first.shape[1])
            output[:size] = first
            for start in range(size, len(inputs), size):
                output[start : start + size] = self._forward(inputs[start : start + size])
            return output

        return self._chunk.fit(in_chunks)

    def _forward(self, inputs: torch.Tensor) -> torch.Tensor:
        with mixed_precision(self._device, training=True):
            output = self.network(inputs.to(self._device).float())
        return normalize(output.float())

    def _tensor(self, values: Floats) -> torch.Tensor:
        return torch.tensor(values, dtype=torch.float32, device=self._device)
