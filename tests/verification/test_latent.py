import subprocess
import sys
from itertools import product

import numpy as np
import pytest
import torch
from sklearn.metrics import average_precision_score

from fcluster_core.arrays import unit
from fcluster_core.evaluation.protocols import (
    FOLDED,
    KNOWN,
    UNKNOWN,
    equal_error_rate,
    run_protocol,
)
from fcluster_core.verification.calibration import Calibration
from fcluster_core.verification.faces import Faces
from fcluster_core.verification.latent import (
    LatentMetric,
    Training,
    hinge,
    subgradients,
    train,
    whitened_start,
)
from fcluster_core.verification.methods import mean_distances
from fcluster_core.verification.pairs import from_labels

CPU = torch.device("cpu")


def normal(seed, *shape):
    return torch.tensor(np.random.default_rng(seed).normal(size=shape), dtype=torch.float32)


def plain(projections, s, t):
    """Every ‖L(s_p - t_q)‖², by a loop."""
    return torch.stack([(L @ (a - b)).square().sum() for L, a, b in product(projections, s, t)])


@pytest.mark.parametrize("seed", range(3))
def test_batched_distances_match_a_loop_over_tubes_of_any_length(seed):
    counts = np.array([1, 2, 4, 5, 6])
    tube_of_crop = np.arange(5).repeat(counts)
    crops, projections = unit(normal(seed, len(tube_of_crop), 7).numpy()), normal(seed + 9, 3, 4, 7)
    tubes = Faces(crops, tube_of_crop, np.ones(len(tube_of_crop))).tubes(
        np.eye(7), CPU, shrinkage=0
    )
    pairs = np.column_stack(np.triu_indices(5, 1))
    sides = [
        (torch.tensor(crops[tube_of_crop == a]), torch.tensor(crops[tube_of_crop == b]))
        for a, b in pairs
    ]
    least = LatentMetric(projections, 0).distances(tubes, pairs)
    np.testing.assert_allclose(
        least, [plain(projections, *side).min() for side in sides], atol=1e-4
    )
    mean = mean_distances(LatentMetric(projections[:1], 0), tubes, counts, pairs)
    np.testing.assert_allclose(
        mean, [plain(projections[:1], *side).mean() for side in sides], atol=1e-4
    )


@pytest.mark.parametrize("seed", range(3))
def test_equations_4_and_5_are_the_gradients_of_equation_3(seed):
    projections, bias = (
        normal(seed, 3, 4, 7).mul(0.3).requires_grad_(),
        torch.tensor(1.5, requires_grad=True),
    )
    s, t, y = normal(seed + 10, 40, 3, 7), normal(seed + 20, 40, 2, 7), normal(seed + 30, 40).sign()
    losses = hinge(
        torch.stack([plain(projections, a, b).min() for a, b in zip(s, t, strict=True)]), y, bias
    )
    assert 0 < (losses > 0).sum() < 40
    expected = torch.autograd.grad(losses.mean(), (projections, bias))
    torch.testing.assert_close(subgradients(projections.detach(), bias.detach(), s, t, y), expected)


@pytest.mark.parametrize("count", [1, 3, 40, 4000])
def test_each_projection_starts_from_its_own_sample_however_few_the_faces(count):
    faces, random = normal(0, count, 16) * torch.linspace(3, 0.1, 16), np.random.default_rng(0)
    first, second = (whitened_start(faces, 8, random) for _ in range(2))
    assert (first.shape, bool(first.isfinite().all())) == ((8, 16), True)
    assert count < 4 or not torch.allclose(first, second, atol=1e-3)
    if count == 4000:  # the directions are the leading ones, and the broadest is scaled down most
        assert first[:, 10:].norm() < 0.2 * first.norm()
        assert first[0].norm() < first[7].norm()


@pytest.mark.parametrize("seed", range(3))
def test_several_projections_beat_one_where_variation_has_several_modes(seed):
    """Each tube has one of three blocks of its numbers drowned, so no subspace suits all."""
    random = np.random.default_rng(seed)
    labels = np.arange(600) % 60
    directions = random.normal(size=(60, 3, 8))[labels, None] + 0.2 * random.normal(
        size=(600, 3, 3, 8)
    )
    directions[np.arange(600), :, random.integers(3, size=600)] = 1.5 * random.normal(
        size=(600, 1, 8)
    )
    tubes = torch.tensor(directions.reshape(600, 3, 24) / 5, dtype=torch.float32)
    trained, tested = np.flatnonzero(labels < 45), np.flatnonzero(labels >= 45)
    pairs = tested[np.column_stack(np.triu_indices(len(tested), 1))]

    def ap(projections):
        training = Training(projections, 24 // projections, steps=1000)
        metric = train(tubes, trained, from_labels(trained, labels[trained]), training, random)
        return average_precision_score(
            labels[pairs[:, 0]] == labels[pairs[:, 1]], -metric.distances(tubes, pairs)
        )

    assert ap(3) > ap(1) + 0.1


@pytest.mark.slow
def test_training_loads_no_sympy_and_gives_torch_its_threads_back():
    code = """
import sys, numpy as np, torch
from fcluster_core.verification import latent, pairs
torch.set_num_threads(3)
tubes, random = np.arange(8), np.random.default_rng(0)
sample = pairs.from_labels(tubes, tubes % 2)
latent.train(torch.rand(8, 3, 4), tubes, sample, latent.Training(2, 2, steps=2), random)
print("sympy" in sys.modules, torch.get_num_threads())
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False 3\n"


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
def test_training_on_cuda_agrees_with_the_cpu():
    tubes, everyone = normal(0, 40, 3, 16) / 4, np.arange(40)
    cpu, cuda = (
        train(
            tubes.to(device),
            everyone,
            from_labels(everyone, everyone % 5),
            Training(2, 8, steps=5),
            np.random.default_rng(0),
        )
        for device in ("cpu", "cuda")
    )
    pairs = np.column_stack(np.triu_indices(40, 1))
    np.testing.assert_allclose(
        cuda.distances(tubes.cuda(), pairs), cpu.distances(tubes, pairs), rtol=0.02
    )


@pytest.mark.parametrize("seed", range(10))
def test_drawn_pairs_are_what_they_are_said_to_be(seed):
    random = np.random.default_rng(seed)
    labels = np.r_[0, 1, 1, random.integers(9, size=random.integers(12))]
    pairs, same = from_labels(np.arange(len(labels)), labels)(200, random)
    assert ((labels[pairs[:, 0]] == labels[pairs[:, 1]]) == same).all()
    assert (same.sum(), (pairs[:, 0] == pairs[:, 1]).sum()) == (100, 0)


def test_a_calibrated_probability_is_the_share_of_such_pairs_that_are_one_person():
    random = np.random.default_rng(0)
    calibration = Calibration.fit(random.normal(1, 0.7, 5000), random.normal(2, 0.7, 50_000))
    for distance in (0.8, 1.5, 2.0):
        assert calibration.probability(distance) == pytest.approx(
            1 / (1 + np.exp((distance - 1.5) / 0.49)), abs=0.02
        )
    assert Calibration.fit(np.ones(3), np.full(99, 2.0)) is None


def test_the_equal_error_rate_of_two_gaussians():
    same = np.arange(40_000) < 20_000
    assert equal_error_rate(same, np.random.default_rng(0).normal(2 * same)) == pytest.approx(
        0.159, abs=0.005
    )


@pytest.mark.parametrize("protocol", [KNOWN, UNKNOWN, FOLDED])
def test_a_protocol_never_tests_what_it_trained_on(protocol):
    labels, splits = np.r_[np.arange(200) % 10, 10, 11], []
    assert (
        len(list(run_protocol(protocol, labels, [lambda split: splits.append(split) or {}]))) == 10
    )
    for split in splits:
        assert not set(split.trained) & set(split.pairs.flat)
        trained, tested = set(split.labels), set(labels[split.pairs.flat])
        assert trained.isdisjoint(tested) == (protocol == UNKNOWN)
        assert tested <= trained or protocol != KNOWN
