import numpy as np
import pytest
import torch

from fcluster_core.arrays import unit
from fcluster_core.clustering.constraints import NO_PAIRS
from fcluster_core.clustering.evidence import Evidence
from fcluster_core.clustering.settling import Clustering
from fcluster_core.embedding.scale import Scale
from fcluster_core.verification import verifier
from fcluster_core.verification.faces import Faces, Learned
from fcluster_core.verification.latent import LatentMetric
from fcluster_core.verification.stage import verify

TRUTH = np.arange(120) % 6


def checked(
    labels, truth=TRUTH, apart=NO_PAIRS, known=-1, quality=1.0, placed=True, spread=0.6, **options
):
    random, count = np.random.default_rng(0), len(truth)
    directions = np.eye(48)[truth] + spread * unit(random.normal(size=(count, 48)))
    crops = unit(
        directions.repeat(2, axis=0) + 0.3 * unit(random.normal(size=(2 * count, 48)))
    ).astype(np.float32)
    faces = Faces(crops, np.arange(count).repeat(2), np.broadcast_to(quality, count).repeat(2))
    evidence = Evidence(
        faces.tube_of_crop,
        faces.quality,
        np.array(apart),
        np.broadcast_to(known, count),
        NO_PAIRS,
        Scale(0.33, 1.0),
    )
    clustering = Clustering(
        np.broadcast_to(placed, count), np.array(labels), np.ones(count), faces.means
    )
    return verify(faces, clustering, evidence, torch.device("cpu"), 0, **options)


def changed(labels, **changes):
    labels = labels.copy()
    for tube, label in changes.items():
        labels[int(tube[1:])] = label
    return labels


def test_a_right_clustering_is_left_alone_and_trusted():
    result = checked(TRUTH)
    assert (result.clustering.labels.tolist(), result.likely_merges) == (TRUTH.tolist(), [])
    assert result.clustering.confidence.min() > 0.9


def test_a_tube_with_the_wrong_person_is_moved_unless_it_is_bound():
    assert checked(changed(TRUTH, t0=1)).clustering.labels[0] == 0
    for binding in (
        {"known": np.where(np.isin(np.arange(120), [0, 1]), 0, -1)},
        {"apart": [[0, 6]], "keep_count": True},
    ):
        result = checked(changed(TRUTH, t0=1), **binding).clustering
        assert result.labels[0] == 1
        assert result.confidence[0] < 0.2


def test_a_split_person_is_merged_unless_that_is_ruled_out():
    split = changed(TRUTH, t0=6, t6=6, t12=6, t18=6)
    assert checked(split).clustering.labels.tolist() == TRUTH.tolist()
    assert len(set(checked(split, apart=[[0, 24]]).clustering.labels[[0, 24]])) == 2
    kept = checked(split, keep_count=True)
    assert len(set(kept.clustering.labels)) == 7
    assert [merge[:2] for merge in kept.likely_merges] == [(6, 0)]


def test_newcomers_are_unlinked_from_a_known_person_together():
    truth, labels = np.r_[TRUTH, 9, 9, 9], np.r_[TRUTH, 0, 0, 0]
    result = checked(labels, truth, known=np.r_[TRUTH, -1, -1, -1]).clustering
    assert result.labels.tolist() == [*TRUTH, 6, 6, 6]


def test_poor_tubes_keep_the_person_and_confidence_that_they_came_with():
    truth, labels, quality = np.r_[TRUTH, 2, 9], np.r_[TRUTH, 0, 0], np.r_[np.ones(120), 0.3, 0.3]
    result = checked(labels, truth, quality=quality, placed=np.arange(122) != 120).clustering
    assert (*result.placed[120:], result.labels[121], result.confidence[121]) == (False, True, 0, 1)


def test_a_metric_worse_than_cosine_is_not_used():
    blind = Learned(np.eye(48, dtype=np.float32), LatentMetric(torch.eye(48)[None, 3:12], 1.0))
    selection = checked(TRUTH, given=blind).selection
    assert selection.verifier.learned is None
    assert selection.learned_ap < selection.cosine_ap


def test_a_short_video_uses_cosine():
    selection = checked(TRUTH[:12], TRUTH[:12]).selection
    assert (selection.verifier.learned, selection.learned_ap) == (None, None)


def test_no_tube_is_checked_by_a_metric_that_trained_on_it(monkeypatch):
    calls, real = [], verifier.train

    def train(tubes, trained, sample, *arguments):
        seen = set(trained) | set(sample(5000, np.random.default_rng(0))[0].flat)
        metric = real(tubes, trained, sample, *arguments)
        vars(metric)["seen"] = seen
        return metric

    distances = LatentMetric.distances
    monkeypatch.setattr(verifier, "train", train)
    monkeypatch.setattr(
        LatentMetric,
        "distances",
        lambda self, tubes, pairs: (
            calls.append((self.seen, set(pairs[:, 0]))),
            distances(self, tubes, pairs),
        )[1],
    )
    checked(TRUTH, apart=[[n, n + 1] for n in range(119)])
    assert len(calls) >= 3
    assert all(first and seen.isdisjoint(first) for seen, first in calls)


@pytest.mark.parametrize("seed", range(6))
def test_cannot_links_and_known_people_hold_whatever_the_labels(seed):
    random = np.random.default_rng(seed)
    labels = np.where(random.random(120) < 0.3, random.integers(9, size=120), TRUTH)
    labels = np.unique(labels, return_inverse=True)[1]
    apart = random.integers(120, size=(40, 2))
    apart, known = (
        apart[labels[apart[:, 0]] != labels[apart[:, 1]]],
        np.where(random.random(120) < 0.2, labels, -1),
    )
    after = checked(labels, apart=apart, known=known, spread=0.9).clustering.labels
    assert (after != labels).any()
    assert (after[apart[:, 0]] != after[apart[:, 1]]).all()
    assert all(len(set(after[known == person])) == 1 for person in set(known) - {-1})
