"""The experiments of the joint adaptation paper, on the labelled tubes that `main_job` left.

usage: python -m benchmarks.paper [--depths DEPTH ...]

It prints the paper's tables 1 and 2 and its verification scores, and draws docs/figures.
"""

import argparse
import time
from collections.abc import Iterator
from contextlib import nullcontext, suppress
from functools import partial

import numpy as np
import torch
from matplotlib.figure import Figure
from sklearn.cluster import AgglomerativeClustering, KMeans
from sklearn.metrics import roc_auc_score, roc_curve

from benchmarks.clustering import without_whitening
from benchmarks.common import SETS, STORES, print_table
from benchmarks.verification import labelled
from fcluster_core.arrays import Floats, Ints, unit
from fcluster_core.cast.binding import constraints
from fcluster_core.cast.model import by_episode
from fcluster_core.clustering.evidence import Evidence
from fcluster_core.clustering.joint import JointClustering, RoundState
from fcluster_core.clustering.linkage import centres, nearest_rows
from fcluster_core.clustering.settling import Clustering
from fcluster_core.errors import FclusterError
from fcluster_core.evaluation.metrics import ClusterScores, cluster_scores
from fcluster_core.report.colours import OTHERS, PALETTE
from fcluster_core.report.projection import neighbour_plane, principal_plane
from fcluster_core.series.context import read_context
from fcluster_core.store.episodes import read_embedded, read_embedded_crops
from fcluster_core.store.models import load_embedder
from tests.support.places import ROOT

FIGURES = ROOT / "docs/figures"
SWEEP = (0.6, 0.8, 1, 1.25, 1.5, 2)
"""Numbers of people, as multiples of the true one."""
UNADAPTED, CONSTRAINED, FULL = "MRF, unadapted", "Constraints alone", "Full model"
OURS = "fcluster"
METHODS = {
    UNADAPTED: {"depth": "none", "rounds": 0},
    CONSTRAINED: {"rounds": 0},
    "With the centre loss": {"mine_negatives": False, "centre_weight": 1},
    FULL: {"centre_weight": 1},
    OURS: {"ours": True},
}
DEEP_SCHEDULE = {"rounds": 1, "steps": 5}
"""Short, since a step through the whole network takes many seconds on a CPU."""


class Tubes:
    """A set's labelled tubes. As in the paper, there are no others."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._store, series, characters = labelled(STORES / name, name)
        tubes = by_episode(series.cast.where("tube_id", characters))
        self._wanted = [(series.episodes[episode], ids) for episode, ids in tubes.items()]
        ids, tube_of_crop, self._stored = read_embedded(self._store, self._wanted)
        self._embedder = load_embedder(self._store, series.recipe, torch.device("cpu"))
        self._settings = series.recipe.clustering
        bindings = constraints(series.cast, ids, {}, self._settings.min_shared_frames)
        context = read_context(self._store, series, ids, series.episodes)
        self._evidence = Evidence(
            tube_of_crop, self._stored.quality, *bindings, self._embedder.prior, context
        )
        self.truth = np.unique([characters[tube] for tube in ids], return_inverse=True)[1]
        self.people = int(self.truth.max()) + 1

    def rounds(
        self, people: int | None = None, every: bool = False, ours: bool = False, **changes: object
    ) -> list[Clustering]:
        """The result after the last round, or after `every` one."""
        settings = self._settings.model_copy(update=changes)

        def crops() -> Iterator[list[object]]:
            return (b for e, s in self._wanted for b in read_embedded_crops(self._store, e, s))

        trainable = self._embedder.trainable(settings.depth, self._stored, crops)
        with nullcontext() if ours else without_whitening():
            joint = JointClustering(trainable, self._evidence, settings, people)
        states = [joint.round(0, joint.start)]
        for t in range(1, settings.rounds + 1):
            states.append(joint.round(t, states[-1]))
        # The paper's methods end with the MRF, and ours goes on to join and place.
        result = (
            partial(joint.result, unguided=states[0])
            if ours
            else partial(self._as_published, joint)
        )
        return list(map(result, states if every else states[-1:]))

    def _as_published(self, joint: JointClustering, state: RoundState) -> Clustering:
        vectors, good = joint.vectors(state), self._evidence.good
        labels = np.zeros(len(good), np.int64)
        labels[good] = joint.labels(state)
        labels[~good] = nearest_rows(
            vectors[~good], unit(centres(vectors[good], labels[good])[0]), 1
        )[0][:, 0]
        return Clustering(np.ones_like(good), labels, np.ones(len(good)), vectors)

    def score(self, labels: Ints | Clustering) -> ClusterScores:
        """A tube without a person is a cluster of its own."""
        if isinstance(labels, Clustering):
            labels = np.where(labels.placed, labels.labels, -1 - np.arange(len(self.truth)))
        return cluster_scores(self.truth, labels)


def cell(scores: ClusterScores) -> str:
    return f"{scores.bcubed_precision:.2f}, {scores.bcubed_recall:.2f}, **{scores.bcubed_f:.3f}**"


def table_2(tubes: Tubes, own: dict[str, Clustering]) -> None:
    ours = len(np.unique(own[OURS].labels[own[OURS].placed]))
    counts, vectors = [round(share * tubes.people) for share in SWEEP], own[UNADAPTED].vectors

    def labels(method: str, count: int) -> Ints | Clustering:
        if method == "k-means":
            return KMeans(count, n_init=10, random_state=0).fit_predict(vectors)
        if method == "Average-link":
            linkage = AgglomerativeClustering(count, metric="cosine", linkage="average")
            return linkage.fit_predict(vectors)
        return tubes.rounds(count, **METHODS[method])[-1]

    def row(method: str) -> list[str]:
        swept = {}
        for count in counts:
            with suppress(FclusterError):  # fewer people than are seen together
                swept[count] = tubes.score(labels(method, count))
        estimated = tubes.score(own[method] if method in own else labels(method, ours))
        sweep = (f"{swept[count].bcubed_f:.3f}" if count in swept else "" for count in counts)
        return [method, cell(swept[tubes.people]), cell(estimated), *sweep]

    header = [tubes.name, f"True K = {tubes.people}", f"Our K = {ours}", *map(str, counts)]
    print_table(header, map(row, ["k-means", "Average-link", *METHODS]))


def verification(tubes: Tubes, features: dict[str, Floats], axes: object) -> Iterator[list[str]]:
    first, second = np.triu_indices(len(tubes.truth), 1)
    same = tubes.truth[first] == tubes.truth[second]
    for (title, vectors), colour in zip(features.items(), PALETTE, strict=False):
        likeness = (vectors @ vectors.T)[first, second]
        false, true, _ = roc_curve(same, likeness)
        axes.semilogx(np.maximum(false, 1e-4), true, color=colour, label=title)
        equal = false[np.argmin(abs(false + true - 1))]
        figures = roc_auc_score(same, likeness), equal, np.interp(1e-3, false, true)
        yield [tubes.name, title, *(f"{figure:.3f}" for figure in figures)]
    axes.set(title=tubes.name, xlabel="False accept rate", ylabel="True accept rate", ylim=(0, 1))
    axes.legend(loc="lower right")


def figure_4(tubes: Tubes, features: dict[str, Floats]) -> None:
    """The leads have a colour each, and everyone else is grey."""
    leads = np.argsort(-np.bincount(tubes.truth))[: len(PALETTE)].tolist()
    colours = [PALETTE[leads.index(who)] if who in leads else OTHERS for who in tubes.truth]
    figure = Figure((12, 6), layout="constrained")
    planes = {"PCA": principal_plane, "t-SNE": neighbour_plane}
    for row, (method, plane) in zip(figure.subplots(2, len(features)), planes.items(), strict=True):
        for axes, (title, vectors) in zip(row, features.items(), strict=True):
            axes.scatter(*plane(vectors).T, s=8, c=colours, linewidths=0)
            axes.set(title=f"{title}, {method}", xticks=[], yticks=[])
    figure.savefig(FIGURES / f"embedding-{tubes.name}.png", dpi=90)


def depth_row(tubes: Tubes, depth: str) -> list[object]:
    started = time.perf_counter()
    (result,) = tubes.rounds(depth=depth, centre_weight=1, **DEEP_SCHEDULE)
    return [depth, cell(tubes.score(result)), round(time.perf_counter() - started, 1)]


def main(depths: list[str]) -> None:
    FIGURES.mkdir(exist_ok=True)
    sets, roc, scores = list(map(Tubes, SETS)), Figure((13, 3.6), layout="constrained"), []
    for tubes, axes in zip(sets, roc.subplots(1, len(sets)), strict=True):
        own = {method: tubes.rounds(**changes)[-1] for method, changes in METHODS.items()}
        table_2(tubes, own)
        titles = {"Unadapted": UNADAPTED, CONSTRAINED: CONSTRAINED, FULL: FULL, OURS: OURS}
        features = {title: own[method].vectors for title, method in titles.items()}
        scores += verification(tubes, features, axes)
        figure_4(tubes, features)
    roc.savefig(FIGURES / "roc.png", dpi=90)
    print_table(["", "Features", "AUC", "Equal error rate", "True accepts at 0.1% false"], scores)
    by_round = (
        [
            t.name,
            *(
                f"{t.score(r).bcubed_f:.3f}"
                for r in t.rounds(every=True, rounds=4, centre_weight=1)
            ),
        ]
        for t in sets
    )
    print_table(["F after round", *map(str, range(5))], by_round)
    print_table([sets[-1].name, "P, R, F", "Seconds"], (depth_row(sets[-1], d) for d in depths))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    everything = ["none", "last-layer", "last-block", "last-stage", "all"]
    parser.add_argument("--depths", nargs="*", default=everything, choices=everything)
    main(parser.parse_args().depths)
