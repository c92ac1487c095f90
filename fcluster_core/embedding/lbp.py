"""Sharma and Pérez's descriptor: histograms of uniform local binary patterns at three sizes."""

from collections.abc import Callable, Iterable, Sequence

import cv2
import numpy as np
import torch
from sklearn.utils.extmath import randomized_svd
from torch import nn

from fcluster_core.arrays import Floats, Image, Ints, unit
from fcluster_core.embedding.alignment import upright_face
from fcluster_core.embedding.embedded import Embedded
from fcluster_core.embedding.embedder import Trainable
from fcluster_core.embedding.scale import Scale
from fcluster_core.settings import Depth
from fcluster_core.tubes.crops import Crop

SIZES_PX = (120, 80, 60)
CELL_PX = 10
BINS = 59
CELLS = sum((size // CELL_PX) ** 2 for size in SIZES_PX)
MARGIN = 1.25
COMPONENTS = 256
PCA_SAMPLE = 2000


_BITS = (np.arange(256)[:, None] >> np.arange(8)) & 1
_UNIFORM = (np.roll(_BITS, 1, axis=1) != _BITS).sum(axis=1) <= 2
_BIN_OF_PATTERN = np.where(_UNIFORM, np.cumsum(_UNIFORM) - 1, BINS - 1)
"""58 patterns have at most two changes around their circle; all the rest share a bin."""


def patterns(grey: Image) -> Ints:
    """Each pixel's bin, from 8 neighbours on a circle of radius 1, interpolated bilinearly."""
    padded = np.pad(grey.astype(np.float32), 1, mode="edge")

    def rise(down: int, across: int) -> Floats:
        rows, columns = grey.shape
        return padded[1 + down :, 1 + across :][:rows, :columns] - padded[1:-1, 1:-1]

    code = np.zeros(grey.shape, np.int64)
    reach = 0.5**0.5
    circle = [(0, 1), (1, 1), (1, 0), (1, -1), (0, -1), (-1, -1), (-1, 0), (-1, 1)]
    for bit, (down, across) in enumerate(circle):
        value = rise(down, across)
        if down and across:
            value = reach * value + (1 - reach) * (rise(down, 0) + rise(0, across))
        code |= (value >= 0) << bit
    return _BIN_OF_PATTERN[code]


def describe(face: Image) -> Floats:
    """The cells' histograms, L1-normalised and square-rooted: 14,396 numbers of unit length."""
    grey = cv2.cvtColor(face, cv2.COLOR_RGB2GRAY)
    histograms = []
    for size in SIZES_PX:
        bins = patterns(cv2.resize(grey, (size, size), interpolation=cv2.INTER_AREA))
        line, per_side = np.arange(size) // CELL_PX, size // CELL_PX
        cell = line[:, None] * per_side + line
        histograms.append(np.bincount((cell * BINS + bins).ravel(), minlength=per_side**2 * BINS))
    return unit(np.sqrt(np.concatenate(histograms).astype(np.float32)))


def mirror_order() -> Ints:
    """The order of a descriptor's numbers that describes the mirrored face."""
    bins = np.zeros(BINS, np.int64)
    bins[_BIN_OF_PATTERN] = _BIN_OF_PATTERN[_BITS @ (1 << (4 - np.arange(8)) % 8)]
    cells: list[int] = []
    for size in SIZES_PX:
        grid = np.arange((size // CELL_PX) ** 2).reshape(size // CELL_PX, -1)
        cells.extend(len(cells) + grid[:, ::-1].ravel())
    return (np.array(cells)[:, None] * BINS + bins).ravel()


class _Head(nn.Linear):
    """A linear layer on principal components. It carries their basis, to be stored with it."""

    def __init__(self, basis: torch.Tensor) -> None:
        super().__init__(len(basis), len(basis), bias=False)
        nn.init.eye_(self.weight)
        self.register_buffer("basis", basis)


class Lbp:
    """Needs no weights, and is much weaker than a network. Quality is the detector's score."""

    prior = Scale(same_distance=0.34, stranger_distance=0.56)
    embedding_size = CELLS * BINS
    batch_size = 1

    def __init__(self, device: torch.device) -> None:
        self._device = device

    def embed(self, crops: Sequence[Crop]) -> Embedded:
        """Describe one batch of crops."""
        descriptors = np.stack(
            [describe(upright_face(crop, SIZES_PX[0], MARGIN)) for crop in crops]
        )
        quality = np.array([crop.score for crop in crops], np.float32)
        return Embedded(descriptors, descriptors[:, :0], quality)  # the head needs no more

    def comparable(self, embeddings: Floats) -> Floats:
        """Add the mirror image, and take out the face's mean histogram, which is mostly texture.

        The usual centring on the series' mean would spread one lone speaker over the whole sphere.
        """
        cells = (embeddings + embeddings[:, mirror_order()]).reshape(len(embeddings), CELLS, BINS)
        return unit((cells - cells.mean(axis=1, keepdims=True)).reshape(embeddings.shape))

    def trainable(
        self, depth: Depth, stored: Embedded, crops: Callable[[], Iterable[Sequence[Crop]]]
    ) -> Trainable:
        """A linear head on the descriptors' principal components."""
        centred = self.comparable(stored.embeddings)
        sample = centred[:: -(-len(centred) // PCA_SAMPLE)]
        basis = randomized_svd(sample, min(COMPONENTS, len(sample)), n_iter=2, random_state=0)[2]
        head = _Head(torch.tensor(basis)).to(self._device)
        return Trainable(head, torch.tensor(centred @ basis.T).to(self._device))
