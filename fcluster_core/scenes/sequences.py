"""Sequences: runs of shots that keep returning to the same colours.

Outfits are compared within one. They need no people, so they are known before any clustering, and
they are coarser than scenes: people keep their clothes from one room to the next.
"""

from collections.abc import Sequence

import numpy as np

from fcluster_core.arrays import Ints
from fcluster_core.scenes.pictures import colours, first_frame
from fcluster_core.video.shots import Shot

REACH_SHOTS, REACH_S = 10, 40.0
"""A shot is compared with this many before it, if they ended no longer ago than this."""
SAME_PLACE = 0.75
"""The Bhattacharyya coefficient of two shots' colours, from which they show one place."""
MAX_SEQUENCE_S = 600.0
"""A longer one is divided, since light and dress change even where the place does not."""


def find_sequences(shots: Sequence[Shot]) -> Ints:
    """Each shot's sequence, from 0. One ends where no later shot resembles an earlier one."""
    histograms = np.array([colours(first_frame(shot)) for shot in shots])
    continues = np.zeros(len(shots), bool)
    for later, shot in enumerate(shots):
        for earlier in range(max(0, later - REACH_SHOTS), later):
            recent = shot.start_s - shots[earlier].end_s <= REACH_S
            if recent and histograms[earlier] @ histograms[later] >= SAME_PLACE:
                continues[earlier + 1 : later + 1] = True
                break
    start_s = 0.0
    for number, shot in enumerate(shots):
        if not continues[number] or shot.start_s - start_s > MAX_SEQUENCE_S:
            continues[number], start_s = False, shot.start_s
    return np.cumsum(~continues) - 1
