"""What the footage says about tubes beyond their faces: size, sequence, hair and clothes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fcluster_core.arrays import Bools, Floats, Ints
from fcluster_core.clustering.constraints import NO_PAIRS
from fcluster_core.clustering.linkage import centres
from fcluster_core.clustering.whitening import whitening
from fcluster_core.tubes.outfit import OUTSIDE, read_outfit

MAX_GAP_S, NEIGHBOURS = 180.0, 300
"""A tube is compared with the next ones of its sequence, up to this long after it and this many."""
LAB_WEIGHTS = np.array([1, 3, 3], np.float32)
"""Lightness varies far more than hue does, and says less about a garment."""
OUTFIT_FLOOR = 0.003
"""Outfits are whitened harder than faces, since backdrop and limbs make most of their variance."""


@dataclass(frozen=True)
class Context:
    """The first two have a row for each tube, and the rest one for each pair in a sequence."""

    face_px: Floats
    is_clear: Bools
    """Whether the detector was ever quite sure that the tube shows a face."""
    pairs: Ints
    gap_s: Floats
    same_shot: Bools
    likeness: Floats
    """How alike their outfits are, from -1 to 1; 0 where there are none."""

    @classmethod
    def unknown(cls, tubes: int) -> "Context":
        """For tubes that are taken to be large and clear, and to share no sequence."""
        no_pairs = NO_PAIRS, np.zeros(0), np.zeros(0, bool), np.zeros(0)
        return cls(np.full(tubes, np.inf), np.ones(tubes, bool), *no_pairs)

    @classmethod
    def of_episode(
        cls, face_px: Floats, start_s: Floats, shots: Ints, sequences: Ints, outfits: Floats
    ) -> "Context":
        """Each argument has a row for each tube. `outfits` comes from `outfit_vectors`."""
        order, parts = np.argsort(start_s, kind="stable"), []
        squares = np.maximum((outfits**2).sum(axis=1), 1e-9)
        for step in range(1, min(NEIGHBOURS + 1, max(len(order), 2))):
            a, b = order[:-step], order[step:]
            near = (sequences[a] == sequences[b]) & (start_s[b] - start_s[a] <= MAX_GAP_S)
            a, b = a[near], b[near]
            # Unlike a cosine, this is low between a usual outfit and a lamp of the same colour.
            likeness = np.einsum("nd,nd->n", outfits[a], outfits[b]) / squares[[a, b]].max(axis=0)
            parts.append(
                (np.column_stack([a, b]), start_s[b] - start_s[a], shots[a] == shots[b], likeness)
            )
        return cls(
            face_px, np.ones(len(face_px), bool), *map(np.concatenate, zip(*parts, strict=True))
        )

    @classmethod
    def joined(cls, parts: Sequence["Context"]) -> "Context":
        """Several episodes' tubes, numbered on from one episode to the next."""
        starts = np.cumsum([0, *(len(part.face_px) for part in parts)])
        return cls(
            np.concatenate([part.face_px for part in parts]),
            np.concatenate([part.is_clear for part in parts]),
            np.concatenate(
                [part.pairs + start for part, start in zip(parts, starts, strict=False)]
            ),
            np.concatenate([part.gap_s for part in parts]),
            np.concatenate([part.same_shot for part in parts]),
            np.concatenate([part.likeness for part in parts]),
        )


def outfit_vectors(outfits: Sequence[bytes], tube_of_crop: Ints) -> Floats:
    """A vector for each tube of an episode: how its outfit differs from the usual one."""
    cells = np.array([read_outfit(outfit) for outfit in outfits])
    seen = cells[..., 1:2] != OUTSIDE
    colours = cells * seen * LAB_WEIGHTS
    usual = colours.sum(axis=0) / np.maximum(seen.sum(axis=0, dtype=np.float32), 1)
    rows = ((colours - usual) * seen).reshape(len(cells), -1)
    rows /= max(float(np.linalg.norm(rows)) / len(rows) ** 0.5, 1e-6)
    return centres(rows, tube_of_crop)[0] @ whitening(rows, tube_of_crop, OUTFIT_FLOOR)
