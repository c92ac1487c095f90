"""Drawing pairs of tubes to learn from: half of one person, and half of two."""

import numpy as np

from fcluster_core.arrays import Bools, Ints
from fcluster_core.verification.latent import PairSampler


def from_pairs(pairs: Ints, same: Bools) -> PairSampler:
    """Draw from a list of labelled pairs that has both kinds."""

    def sample(count: int, random: np.random.Generator) -> tuple[Ints, Bools]:
        rows = np.concatenate(
            [random.choice(np.flatnonzero(same == kind), count // 2) for kind in (True, False)]
        )
        return pairs[rows], same[rows]

    return sample


def from_labels(tubes: Ints, labels: Ints) -> PairSampler:
    """Draw from tubes of at least two people, without listing all their pairs.

    A positive pair is a random tube and another of the same person, so a person's weight grows with
    their number of tubes, not its square. If nobody has two tubes, a tube is paired with itself.
    """
    order = np.argsort(labels, kind="stable")
    tubes, labels = tubes[order], labels[order]
    start = np.searchsorted(labels, labels)
    size = np.searchsorted(labels, labels, side="right") - start
    with_others = np.flatnonzero(size > 1) if size.max() > 1 else np.arange(len(tubes))

    def sample(count: int, random: np.random.Generator) -> tuple[Ints, Bools]:
        a, c = random.choice(with_others, count // 2), random.integers(len(tubes), size=count // 2)
        b = start[a] + (a - start[a] + random.integers(1, np.maximum(size[a], 2))) % size[a]
        d = (start[c] + size[c] + random.integers(len(tubes) - size[c])) % len(tubes)
        return tubes[np.column_stack([np.r_[a, c], np.r_[b, d]])], np.arange(2 * len(a)) < len(a)

    return sample
