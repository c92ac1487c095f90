"""The fewest people that the cannot-links allow: a colouring of their graph."""

from collections.abc import Iterator

import numpy as np
from scipy.sparse.csgraph import connected_components

from fcluster_core.arrays import Ints
from fcluster_core.clustering.constraints import adjacency

SEARCH_STEPS = 20_000
"""Bounds the proof that no better colouring exists. Tubes are nearly intervals of time, for which
the first colouring tried is already the best."""


def components(cannot_link: Ints, size: int) -> Iterator[Ints]:
    """The groups of two or more tubes that cannot-links connect."""
    component = connected_components(adjacency(cannot_link, size), directed=False)[1]
    groups = np.split(np.argsort(component, kind="stable"), np.cumsum(np.bincount(component))[:-1])
    return (group for group in groups if len(group) > 1)


def colour(cannot_link: Ints, size: int) -> Ints:
    """Number the tubes from 0, with as few numbers as keep every cannot-linked pair apart."""
    neighbours = adjacency(cannot_link, size)
    colours = np.zeros(size, np.int64)
    for component in components(cannot_link, size):
        colours[component] = _fewest_colours(
            [set(row) for row in neighbours[component][:, component].tolil().rows]
        )
    return colours


def _fewest_colours(neighbours: list[set[int]]) -> list[int]:
    """Branch and bound, taking nodes in the order of a maximum cardinality search."""
    order, coloured_neighbours = [], np.zeros(len(neighbours))
    for _ in neighbours:
        order.append(node := int(coloured_neighbours.argmax()))
        coloured_neighbours[list(neighbours[node])] += 1
        coloured_neighbours[node] = -np.inf

    colours = [-1] * len(order)
    best, limit = list(range(len(order))), len(order) - 1
    depth = 0
    for _ in range(len(order) + SEARCH_STEPS):
        node = order[depth]
        used = {colours[other] for other in neighbours[node]}
        ceiling = min(limit, max(colours) + 2, depth + 1)
        colours[node] = next((c for c in range(colours[node] + 1, ceiling) if c not in used), -1)
        if colours[node] < 0:
            depth -= 1
        elif depth + 1 < len(order):
            depth += 1
        else:
            best, limit = colours, max(colours)
            colours, depth = [-1] * len(order), 0
        if depth < 0:
            break
    return best
