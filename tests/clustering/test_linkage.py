from itertools import combinations, product

import numpy as np
import pytest
from scipy.cluster.hierarchy import fcluster, linkage
from sklearn.metrics import adjusted_rand_score

from fcluster_core.arrays import unit
from fcluster_core.clustering.colouring import colour
from fcluster_core.clustering.constraints import NO_PAIRS, shared_frames
from fcluster_core.clustering.linkage import average_link


def random_pairs(random, size, count):
    return np.array([random.choice(size, 2, replace=False) for _ in range(count)])


@pytest.mark.parametrize("seed", range(5))
def test_without_constraints_it_is_scipys_average_link(seed):
    vectors = unit(np.random.default_rng(seed).normal(size=(600, 6)))
    tree, start = linkage(vectors, "average", "cosine"), np.arange(600)
    assert (
        adjusted_rand_score(
            average_link(vectors, start, NO_PAIRS, 0.5), fcluster(tree, 0.5, "distance")
        )
        == 1
    )
    assert (
        adjusted_rand_score(
            average_link(vectors, start, NO_PAIRS, clusters=7), fcluster(tree, 7, "maxclust")
        )
        == 1
    )


@pytest.mark.parametrize("seed", range(10))
def test_with_constraints_it_matches_a_plain_loop(seed):
    random = np.random.default_rng(seed)
    vectors, apart = unit(random.normal(size=(25, 4))), random_pairs(random, 25, 20)
    labels = np.arange(25)
    while True:
        forbidden = {frozenset(pair) for pair in labels[apart]}
        distance, a, b = min(
            (
                np.inf
                if {a, b} in forbidden
                else 1 - (vectors[labels == a] @ vectors[labels == b].T).mean(),
                a,
                b,
            )
            for a, b in combinations(set(labels), 2)
        )
        if distance >= 0.9:
            break
        labels[labels == b] = a
    assert adjusted_rand_score(average_link(vectors, np.arange(25), apart, 0.9), labels) == 1


def test_identical_vectors_become_one_cluster():
    assert set(average_link(unit(np.ones((50, 3))), np.arange(50), NO_PAIRS, 0.1)) == {0}


@pytest.mark.parametrize("seed", range(30))
def test_a_colouring_has_the_fewest_colours(seed):
    random = np.random.default_rng(seed)
    pairs = random_pairs(random, 7, random.integers(1, 16))
    colours = colour(pairs, 7)
    assert (colours[pairs[:, 0]] != colours[pairs[:, 1]]).all()
    fewer = np.array(list(product(range(colours.max()), repeat=7)))
    assert (fewer[:, pairs[:, 0]] == fewer[:, pairs[:, 1]]).any(axis=1).all()


def test_shared_frames_are_counted_for_each_pair():
    pairs, counts = shared_frames([np.array([0, 3, 6]), np.array([9]), np.array([3, 6, 9])])
    assert (pairs.tolist(), counts.tolist()) == ([[0, 2], [1, 2]], [2, 1])
