"""Joining fragments and placing tubes, on generated faces and outfits."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from fcluster_core.arrays import unit
from fcluster_core.clustering.affinity import NOBODY, Affinity
from fcluster_core.clustering.alternatives import find_alternatives
from fcluster_core.clustering.constraints import NO_PAIRS
from fcluster_core.clustering.context import Context
from fcluster_core.clustering.evidence import Evidence
from fcluster_core.clustering.fragments import split_unconfirmed
from fcluster_core.clustering.measuring import scale_of_tubes
from fcluster_core.clustering.settling import settle
from fcluster_core.embedding.scale import Scale

SIZE = 400
SCALE = Scale(0.33, 1.0)
TRUTH = np.arange(60) % 3


def around(directions, spread=0.7, seed=0):
    noise = unit(np.random.default_rng(seed).normal(size=directions.shape))
    return unit(directions + np.reshape(spread, (-1, 1)) * noise).astype(np.float32)


def faces(truth, spread=0.7):
    return around(np.eye(SIZE)[truth], spread)


def scene_of(outfits, scenes=0):
    count = len(outfits)
    order = np.arange(count)
    vectors = around(np.eye(SIZE)[outfits], 0.9, seed=1)
    return Context.of_episode(
        np.full(count, 100), order * 1.0, order, np.broadcast_to(scenes, count), vectors
    )


def settled(vectors, labels, apart=NO_PAIRS, quality=1.0, context=None, known=-1):
    count = len(vectors)
    quality, known = np.broadcast_to(quality, count), np.broadcast_to(known, count)
    evidence = Evidence(np.arange(count), quality, np.array(apart), known, NO_PAIRS, SCALE, context)
    return settle(Affinity(vectors, np.array(labels), evidence, SCALE), keep_count=False)


def with_unrecognisable(outfits, **options):
    """The cast, and then three tubes whose faces say nothing."""
    vectors = np.vstack([faces(TRUTH), faces(np.array([50, 51, 52]))])
    quality, labels = np.r_[np.ones(60), [0.35] * 3], np.r_[TRUTH, [NOBODY] * 3]
    result = settled(vectors, labels, quality=quality, context=scene_of(outfits, **options))
    return np.where(result.placed, result.labels, NOBODY)[60:].tolist()


def test_an_outfit_places_a_tube_whose_face_says_nothing():
    assert with_unrecognisable(np.r_[TRUTH, 2, 0, 9]) == [2, 0, NOBODY]


def test_an_outfit_counts_only_within_its_scene():
    assert with_unrecognisable(np.r_[TRUTH, 2, 0, 9], scenes=np.arange(63) // 60) == [NOBODY] * 3


def test_outfits_count_for_nothing_where_they_do_not_follow_the_faces():
    shuffled = np.random.default_rng(0).permutation(TRUTH)
    assert with_unrecognisable(np.r_[shuffled, 2, 0, 9]) == [NOBODY] * 3


def test_two_clear_faces_stay_two_people_in_the_same_outfit():
    truth = np.r_[TRUTH, 3, 3]
    result = settled(faces(truth), truth, context=scene_of(np.r_[TRUTH, 0, 0]))
    assert adjusted_rand_score(result.labels, truth) == 1


def test_a_tube_that_was_never_clearly_a_face_joins_a_person_but_starts_none():
    truth = np.r_[TRUTH, 1, 50]
    context = replace(Context.unknown(62), is_clear=np.arange(62) < 60)
    result = settled(faces(truth), np.r_[TRUTH, NOBODY, NOBODY], context=context)
    assert result.placed[60:].tolist() == [True, False]
    assert result.labels[60] == 1


def test_the_faces_of_one_frame_are_decided_together():
    axes = np.eye(SIZE)
    either, first = unit(1.05 * axes[0] + axes[1]), axes[0]
    vectors = np.vstack([faces(TRUTH), around(np.array([either, first]))])
    quality, labels = np.r_[np.ones(60), 0.6, 0.6], np.r_[TRUTH, NOBODY, NOBODY]
    result = settled(vectors, labels, [[60, 61]], quality)
    assert result.placed.all()
    assert result.labels[60:].tolist() == [1, 0]


def test_a_reflection_keeps_nobody_else_apart_and_is_reported():
    labels = np.where((TRUTH == 0) & (np.arange(60) >= 30), 3, TRUTH)
    result = settled(faces(TRUTH), labels, [[0, 30]])
    ((small, large, probability),) = result.doubles
    assert {small, large} == set(result.labels[[0, 30]])
    assert (result.labels == small).sum() == 1
    assert (result.labels == large).sum() == 19
    assert probability > 0.9


def test_twins_who_keep_sharing_the_screen_stay_two():
    labels = np.where((TRUTH == 0) & (np.arange(60) >= 30), 3, TRUTH)
    result = settled(faces(TRUTH), labels, [[n, n + 30] for n in range(0, 30, 3)])
    assert len(set(result.labels)) == 4


@pytest.mark.parametrize("apart", [NO_PAIRS, [[0, 1]]])
def test_look_alikes_with_many_tubes_stay_two(apart):
    directions = np.eye(SIZE)[:3] + np.outer([1.25, 1.25, 0], np.eye(SIZE)[9])
    vectors = around(unit(directions)[TRUTH])
    assert (vectors[::3] @ vectors[1::3].T).mean() > 0.4
    assert adjusted_rand_score(settled(vectors, TRUTH, apart).labels, TRUTH) == 1


def test_a_person_is_split_where_an_unguided_network_sees_two():
    labels, unguided = (
        np.array([0] * 9 + [1] * 7),
        np.array([0] * 5 + [1] * 3 + [2] + [3, 4] * 3 + [3]),
    )
    known = np.where(np.arange(16) == 15, 0, -1)
    assert split_unconfirmed(labels, unguided, known).tolist() == [0] * 5 + [2] * 3 + [0] + [1] * 7


@pytest.mark.parametrize("seed", range(15))
def test_cannot_links_and_known_people_hold_whatever_the_start(seed):
    random = np.random.default_rng(seed)
    truth, labels = random.integers(4, size=50), random.permutation(np.arange(50) % 12)
    good = np.r_[[True] * 50, [False] * 10]
    truth, labels = np.r_[truth, random.integers(4, size=10)], np.r_[labels, [NOBODY] * 10]
    apart = random.integers(60, size=(40, 2))
    apart = apart[labels[apart[:, 0]] != labels[apart[:, 1]]]
    known = np.where(good & (random.random(60) < 0.2), labels, -1)
    result = settled(faces(truth), labels, apart, np.where(good, 1, 0.55), scene_of(truth), known)
    both = apart[result.placed[apart].all(axis=1)]
    assert result.placed[good].all()
    assert (result.labels[both[:, 0]] != result.labels[both[:, 1]]).all()
    assert all(len(set(result.labels[known == person])) == 1 for person in set(known) - {-1})
    assert ((result.confidence >= 0) & (result.confidence <= 1)).all()


@pytest.mark.parametrize(("common", "spread"), [(0, 0.7), (0.5, 1.0), (0.8, 0.9)])
def test_the_scale_is_the_series_own_and_not_the_priors(common, spread):
    truth = np.arange(300) % 10
    vectors = around(np.eye(SIZE)[truth] + common * np.eye(SIZE)[-1], spread)
    apart = np.column_stack([np.arange(299), np.arange(1, 300)])
    scale = scale_of_tubes(vectors, np.arange(300), apart, SCALE)
    length = 1 + common**2 + spread**2
    assert scale.same_distance == pytest.approx(spread**2 / length, abs=0.03)
    assert scale.stranger_distance == pytest.approx(1 - common**2 / length, abs=0.03)


def test_a_person_whom_all_poor_faces_resemble_is_not_everyones_first_candidate():
    truth, axes = np.arange(30) % 3, np.eye(SIZE)
    poor = around(0.2 * axes[truth] + 0.3 * axes[0], 1.0, seed=2)
    assert ((poor @ axes[:3].T).argmax(axis=1) == 0).mean() > 0.8
    quality, labels = np.r_[np.ones(60), [0.35] * 30], np.r_[TRUTH, [NOBODY] * 30]
    evidence = Evidence(np.arange(90), quality, NO_PAIRS, np.full(90, -1), NO_PAIRS, SCALE)
    found = find_alternatives(Affinity(np.vstack([faces(TRUTH), poor]), labels, evidence, SCALE))
    firsts = [found.people[found.tubes == tube][0] for tube in range(60, 90)]
    assert (TRUTH[firsts] == truth).mean() > 0.9
