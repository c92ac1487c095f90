import re

import numpy as np
import pytest
import torch
from sklearn.metrics import adjusted_rand_score

from fcluster_core.arrays import unit
from fcluster_core.clustering.adaptation import centre_loss, contrastive_loss
from fcluster_core.clustering.colouring import colour
from fcluster_core.clustering.constraints import NO_PAIRS
from fcluster_core.clustering.evidence import Evidence
from fcluster_core.clustering.joint import JointClustering
from fcluster_core.clustering.mrf import infer_labels, relations
from fcluster_core.clustering.negatives import mine_negatives, negative_confidence
from fcluster_core.clustering.whitening import whitening
from fcluster_core.embedding.embedder import Trainable
from fcluster_core.embedding.scale import Scale
from fcluster_core.errors import FclusterError
from fcluster_core.runtime.adam import Adam
from fcluster_core.settings import ClusteringSettings

SIZE, CROPS = 96, 3


def embeddings(truth, seed=0, spread=0.5):
    random = np.random.default_rng(seed)
    return unit(np.eye(SIZE)[truth] + spread * unit(random.normal(size=(len(truth), SIZE))))


def strangers(truth, count, seed=0):
    pairs = np.random.default_rng(seed).integers(len(truth), size=(count, 2))
    return pairs[truth[pairs[:, 0]] != truth[pairs[:, 1]]]


def joint(
    vectors, apart=NO_PAIRS, people=None, quality=1.0, known=-1, known_apart=NO_PAIRS, **settings
):
    count = len(vectors)
    crops = vectors.repeat(CROPS, axis=0)
    crops = crops + 0.2 * unit(np.random.default_rng(1).normal(size=crops.shape))
    network = torch.nn.Linear(SIZE, SIZE, bias=False)
    torch.nn.init.eye_(network.weight)
    evidence = Evidence(
        np.arange(count).repeat(CROPS),
        np.broadcast_to(quality, count).repeat(CROPS),
        np.array(apart),
        np.broadcast_to(known, count),
        np.array(known_apart),
        Scale(0.33, 1.0),
    )
    trainable = Trainable(network, torch.tensor(crops, dtype=torch.float32))
    return JointClustering(
        trainable, evidence, ClusteringSettings(**{"steps": 3} | settings), people
    )


def test_adaptation_uses_no_kernel_that_cuda_sums_in_any_order(monkeypatch):
    """They are among those that `torch.use_deterministic_algorithms` documents."""
    modes, truth, cudnn = set(), np.arange(40) % 4, torch.backends.cudnn
    monkeypatch.setattr(Adam, "step", lambda _: modes.add(cudnn.deterministic))
    clustering = joint(embeddings(truth), strangers(truth, 30))
    with torch.autograd.profiler.profile() as profile:
        clustering.round(0, clustering.start)
    kernels = " ".join({event.name for event in profile.function_events})
    assert "MmBackward" in kernels
    assert re.findall(r"index_add|index_put|scatter_add|embedding\w*backward", kernels) == []
    assert (modes, cudnn.deterministic) == ({True}, False)


def test_the_losses_are_equations_8_and_9():
    x = torch.tensor([[1.0, 0], [0, 1], [0.6, 0.8]])
    constraints = torch.tensor([[0.0, 1, 0], [1, 0, -1], [0, -1, 0]])
    assert contrastive_loss(x, constraints, 1.4).item() == pytest.approx(
        2 / 2 + (1.4 - 0.4**0.5) ** 2 / 2
    )
    assert contrastive_loss(x, -constraints.relu(), 1.4).item() == 0
    assert centre_loss(x, torch.zeros(3, 2)).item() == pytest.approx(0.5)


def test_confidence_in_a_negative_is_equation_7():
    assert negative_confidence(0.5, np.array(1.2), np.log(3)) == pytest.approx(
        1 / (1 + 3 * np.exp(-0.6))
    )


def test_negatives_are_mined_from_a_mixed_cluster_and_not_from_a_pure_one():
    truth, labels = np.repeat([0, 1, 2], 10), np.repeat([0, 0, 1], 10)
    pairs = mine_negatives(embeddings(truth), labels, np.arange(30), 1.0, np.random.default_rng(0))
    assert len(pairs) > 50
    assert (truth[pairs[:, 0]] != truth[pairs[:, 1]]).all()
    assert (labels[pairs] == 0).all()


def test_the_mrf_mends_wrong_labels_but_not_fixed_ones():
    truth = np.arange(60) % 3
    vectors, start = embeddings(truth), np.concatenate([(truth[:9] + 1) % 3, truth[9:]])
    fixed, v = np.arange(60) == 0, relations(vectors, NO_PAIRS, 0.6)
    labels = infer_labels(vectors, start, fixed, NO_PAIRS, v, np.random.default_rng(0))
    assert labels.tolist() == [1, *truth[1:]]


def test_the_pairwise_term_decides_where_the_gaussians_do_not():
    truth = np.arange(41) % 2
    vectors = embeddings(truth, spread=0.3)
    vectors[40] = unit(vectors[:40].sum(axis=0))
    for side in (0, 1):
        v = relations(vectors, NO_PAIRS, 0.6).tolil()
        v[40, :40] = np.where(truth[:40] == side, 1.0, 0.0)
        labels = infer_labels(
            vectors, truth, np.zeros(41, bool), NO_PAIRS, v.tocsr(), np.random.default_rng(0)
        )
        assert labels[40] == side


@pytest.mark.parametrize("people", [1, 2, 12])
def test_the_number_of_people_is_found(people):
    truth = np.arange(60) % people
    assert (
        adjusted_rand_score(joint(embeddings(truth), strangers(truth, 30)).run().labels, truth) == 1
    )


def test_adaptation_learns_to_ignore_what_varies_within_a_person():
    truth = np.arange(120) % 4
    lighting = np.random.default_rng(0).choice([-0.45, 0.45], (120, 1)) * np.eye(SIZE)[-1]
    vectors = unit(embeddings(truth, spread=0.3) + lighting)

    def spread(**settings):
        made = joint(vectors, strangers(truth, 60), steps=30, learning_rate=1e-3, **settings)
        state = made.start
        for t in range(4):
            state = made.round(t, state)
        adapted = made.vectors(state)
        distances, same = 1 - adapted @ adapted.T, truth[:, None] == truth
        return distances[same].mean() / distances[~same].mean()

    assert spread(centre_weight=1) < 0.8 * spread(depth="none")


@pytest.mark.parametrize("seed", range(15))
@pytest.mark.slow
def test_any_possible_number_of_people_is_met_and_cannot_links_hold(seed):
    random = np.random.default_rng(seed)
    apart = strangers(np.arange(20), random.integers(5, 50), seed)  # with no regard to who is who
    vectors, least = embeddings(random.integers(5, size=20), seed), colour(apart, 20).max() + 1
    for people in (None, least, random.integers(least, 21)):
        labels = joint(vectors, apart, people, rounds=1).run().labels
        assert (labels[apart[:, 0]] != labels[apart[:, 1]]).all()
        assert people in (None, len(set(labels)))
    with pytest.raises(FclusterError, match=f"least possible is {least}"):
        joint(vectors, apart, least - 1)
    with pytest.raises(FclusterError, match="most possible is 20"):
        joint(vectors, apart, 21)


def test_an_operators_word_beats_both_looks_and_cannot_links():
    truth = np.array([0, 0, 0, 0, 1, 2, 2])
    known = np.array([0, 1, -1, -1, 2, 2, -1])
    labels = joint(embeddings(truth), [[4, 5]], known=known, known_apart=[[0, 1]]).run().labels
    assert labels[0] != labels[1]
    assert labels[4] == labels[5]


def test_a_poor_tube_joins_someone_like_it_but_founds_nobody():
    truth = np.array([0, 0, 1, 1, 0, 2, 1])
    result = joint(embeddings(truth), [[2, 6]], quality=[1, 1, 1, 1, 0.6, 0.6, 0.6]).run()
    assert result.placed.tolist() == [True] * 5 + [False, False]
    assert result.labels[4] == result.labels[0]


def test_a_tube_between_two_people_is_the_least_certain():
    vectors = embeddings(np.arange(21) % 2)
    vectors[20] = unit(vectors[:20].sum(axis=0))
    confidence = joint(vectors).run().confidence
    assert confidence[20] < 0.7 < 0.9 < confidence[:20].min()


def test_a_round_depends_only_on_the_state_before_it():
    truth = np.arange(40) % 4
    whole, resumed = (joint(embeddings(truth), strangers(truth, 20)) for _ in range(2))
    state = whole.round(1, whole.round(0, whole.start))
    assert torch.equal(
        whole.round(2, state).weights["weight"], resumed.round(2, state).weights["weight"]
    )
    assert not torch.equal(state.weights["weight"], whole.start.weights["weight"])


def test_whitening_shrinks_what_varies_within_tubes_and_nothing_else():
    random, tube_of_crop = np.random.default_rng(0), np.arange(40).repeat(6)
    crops = np.eye(SIZE)[1 + tube_of_crop % 5] + np.outer(
        random.normal(0, 0.5, 240), np.eye(SIZE)[0]
    )
    matrix = whitening(crops, tube_of_crop)
    assert matrix[0, 0] < 0.2
    assert matrix[1:, 1:] == pytest.approx(np.eye(SIZE - 1), abs=1e-6)


@pytest.mark.parametrize("crops", [1, 6])
def test_tubes_without_variety_whiten_nothing(crops):
    vectors = embeddings(np.arange(9)).astype(np.float32).repeat(crops, axis=0)
    assert whitening(vectors, np.arange(9).repeat(crops)) == pytest.approx(np.eye(SIZE), abs=1e-3)
