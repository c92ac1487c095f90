"""A person's looks. After an operator merges young and old, the mean of the two is neither."""

import numpy as np

from fcluster_core.arrays import Floats, Ints
from fcluster_core.clustering.constraints import NO_PAIRS
from fcluster_core.clustering.linkage import average_link, centres

LOOK_REACH = 1.2
"""Tubes are one look up to this many times the cut, so only an operator makes a person of two."""


def split_looks(vectors: Floats, people: Ints, max_distance: float) -> Ints:
    """Number the looks of all these tubes' people from 0. No look is shared by two people."""
    looks = np.unique(people, return_inverse=True)[1]
    if not len(looks):
        return looks
    astray = 1 - (vectors * centres(vectors, looks)[0][looks]).sum(axis=1) > max_distance / 2
    for person in np.unique(looks[astray]):
        own = np.flatnonzero(looks == person)
        parts = average_link(vectors[own], np.arange(len(own)), NO_PAIRS, LOOK_REACH * max_distance)
        looks[own] = np.where(parts == 0, person, looks.max() + parts)
    return looks
