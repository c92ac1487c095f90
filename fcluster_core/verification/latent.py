"""Sharma and Pérez, "Latent Max-Margin Metric Learning for Comparing Video Face Tubes" (2015).

Tubes are tensors (tubes, faces, d). A short tube repeats its faces to fill its row, which changes
no least distance.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch.nn.functional import embedding

from fcluster_core.arrays import Bools, Floats, Ints
from fcluster_core.runtime.device import one_thread

PairSampler = Callable[[int, np.random.Generator], tuple[Ints, Bools]]
"""Draws about that many pairs of tubes (m, 2), with whether each is one person (m,)."""

PCA_SAMPLE = 1500
"""The paper's number of faces behind each projection's start. With few faces, half are drawn."""
RIDGE = 2.0
"""Added to the variances before whitening, as a share of their mean, so noise is not amplified."""
START_DISTANCE = 2.0
"""Projections start scaled so that two faces lie this far apart, near the margin of 1."""
BLOCK_PAIRS = 4096


@dataclass(frozen=True)
class Training:
    """The constants of Algorithm 1."""

    projections: int = 2
    dimensions: int = 64
    faces: int = 3
    """m: the faces drawn from a tube at each step. With 1 and one projection, it is plain ML."""
    steps: int = 300
    pairs_per_step: int = 128
    rate: float = 1.5


@dataclass(frozen=True)
class LatentMetric:
    """The matrices L (k, d', d), and the bias b: the distance below which a pair is one person."""

    projections: torch.Tensor
    bias: float

    def distances(self, tubes: torch.Tensor, pairs: Ints) -> Floats:
        """D² of eq. 2 for pairs of tubes (m, 2)."""
        projected = project(self.projections.to(tubes.device), tubes)
        blocks = torch.split(torch.as_tensor(pairs, device=tubes.device), BLOCK_PAIRS)
        least = [
            squares(projected[b[:, 0]], projected[b[:, 1]]).amin(dim=(1, 2, 3)) for b in blocks
        ]
        return torch.cat(least).cpu().numpy()


def project(projections: torch.Tensor, tubes: torch.Tensor) -> torch.Tensor:
    """Every face under every projection, (tubes, k, faces, d')."""
    together = tubes @ projections.flatten(0, 1).T
    return together.unflatten(2, projections.shape[:2]).transpose(1, 2).contiguous()  # type: ignore[no-untyped-call]


def squares(s: torch.Tensor, t: torch.Tensor) -> torch.Tensor:
    """‖L(s_p - t_q)‖² of projected tubes, for every (l, p, q): (pairs, k, faces, faces)."""
    lengths = (s * s).sum(dim=3)[..., None] + (t * t).sum(dim=3)[..., None, :]
    return (lengths - 2 * s @ t.transpose(2, 3)).clamp(min=0)


def hinge(distances: torch.Tensor, y: torch.Tensor, bias: torch.Tensor) -> torch.Tensor:
    """Each pair's term of eq. 3, where y is 1 for one person and -1 for two."""
    return (1 - y * (bias - distances)).relu()


def subgradients(
    projections: torch.Tensor, bias: torch.Tensor, s: torch.Tensor, t: torch.Tensor, y: torch.Tensor
) -> tuple[torch.Tensor, torch.Tensor]:
    """Eq. 4 and 5, averaged over a batch of pairs."""
    every = squares(project(projections, s), project(projections, t))
    distances, latent = every.flatten(1).min(dim=1)  # line 6
    ps, qs = every.shape[2:]  # `torch.unravel_index` imports SymPy, which takes half a second.
    chosen, p, q = latent // (ps * qs), latent // qs % ps, latent % qs
    rows = torch.arange(len(y), device=y.device)
    difference = s[rows, p] - t[rows, q]
    active = y * (hinge(distances, y, bias) > 0) / len(y)
    own = chosen == torch.arange(len(projections), device=y.device)[:, None]
    moved = projections @ difference.T * (2 * active * own)[:, None]
    return moved @ difference, -active.sum()


def whitened_start(
    faces: torch.Tensor, dimensions: int, random: np.random.Generator
) -> torch.Tensor:
    """One projection's start (d', d): the whitened PCA of its own random sample of faces (n, d)."""
    size = min(PCA_SAMPLE, max(2, len(faces) // 2))
    sample = faces[random.permutation(len(faces))[:size]]
    sample = sample - sample.mean(dim=0)
    variances, directions = torch.linalg.eigh(sample.T @ sample / len(sample))
    variances, directions = variances.flip(0)[:dimensions].relu(), directions.T.flip(0)[:dimensions]
    scales = (variances + RIDGE * variances.mean() + 1e-9).rsqrt()
    spread = 2 * (variances * scales**2).sum().clamp(min=1)
    return directions * scales[:, None] * (START_DISTANCE / spread).sqrt()


@one_thread()
def train(
    tubes: torch.Tensor,
    trained: Ints,
    sample: PairSampler,
    training: Training,
    random: np.random.Generator,
) -> LatentMetric:
    """Algorithm 1, on batches of pairs. It sees only the tubes `trained`, which `sample` draws."""
    faces = tubes[trained].flatten(0, 1)
    starts = [
        whitened_start(faces, training.dimensions, random) for _ in range(training.projections)
    ]
    projections = torch.stack(starts)  # line 2

    # Line 4, for all the steps: one large draw is far quicker than many small ones.
    pairs, same = sample(training.steps * training.pairs_per_step, random)
    batches = np.array_split(random.permutation(len(pairs)), training.steps)

    def batch(rows: Ints) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        count = tubes.shape[1]
        order = random.random((2, len(rows), count)).argsort()[..., : training.faces]  # line 5
        drawn = torch.as_tensor(pairs[rows].T[..., None] * count + order, device=tubes.device)
        s, t = embedding(drawn, tubes.flatten(0, 1))
        return s, t, torch.as_tensor(2.0 * same[rows] - 1).to(tubes)

    s, t, _ = batch(batches[0])
    bias = squares(project(projections, s), project(projections, t)).amin(dim=(1, 2, 3)).mean()
    for step, rows in enumerate(batches):  # line 3
        rate = training.rate * (1 - step / training.steps)
        slope, bias_slope = subgradients(projections, bias, *batch(rows))
        projections -= rate * slope  # line 7
        bias -= rate * bias_slope  # line 8
    return LatentMetric(projections.cpu(), float(bias))
