"""Algorithm 1 of Zhang, Luo, Loy and Tang, "Joint Face Representation Adaptation and Clustering
in Videos" (2016). Line 1 is `Evidence`, and line 2 is the published network."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import torch

from fcluster_core.arrays import Floats, Ints
from fcluster_core.clustering.adaptation import Adapter
from fcluster_core.clustering.affinity import NOBODY, Affinity, renumbered
from fcluster_core.clustering.alternatives import Alternatives, find_alternatives
from fcluster_core.clustering.constraints import NO_PAIRS
from fcluster_core.clustering.evidence import Evidence
from fcluster_core.clustering.fragments import split_unconfirmed
from fcluster_core.clustering.mrf import infer_labels, relations
from fcluster_core.clustering.negatives import mine_negatives
from fcluster_core.clustering.partition import check_people, first_labels
from fcluster_core.clustering.settling import Clustering, settle
from fcluster_core.embedding.embedder import Trainable
from fcluster_core.embedding.scale import Scale
from fcluster_core.settings import ClusteringSettings


@dataclass(frozen=True)
class RoundState:
    """All that one round passes to the next: W, and the negatives added to C₀ so far."""

    weights: dict[str, torch.Tensor]
    mined: Ints


class JointClustering:
    """A round's result depends only on the state before it."""

    def __init__(
        self,
        trainable: Trainable,
        evidence: Evidence,
        settings: ClusteringSettings,
        people: int | None = None,
    ) -> None:
        if people is not None:
            check_people(evidence, people)
        self._adapter = Adapter(trainable, evidence, settings)
        self._evidence = evidence
        self._settings = settings
        self._people = people
        self.start = self._state(NO_PAIRS)

    def run(self, run_round: Callable[[int, RoundState], RoundState] | None = None) -> Clustering:
        """The whole algorithm. `run_round` may wrap `round`, for example to keep checkpoints."""
        run_round = run_round or self.round
        state = unguided = run_round(0, self.start)
        for t in range(1, self._settings.rounds + 1):
            state = run_round(t, state)
        return self.result(state, unguided)

    def round(
        self, t: int, state: RoundState, on_step: Callable[[float], None] = lambda _: None
    ) -> RoundState:
        """Round 0 is line 3, fine-tuning on C₀. Rounds 1 to T are lines 5 to 8."""
        random = np.random.default_rng([self._settings.seed, t])
        self._adapter.network.load_state_dict(state.weights)
        if t == 0:
            self._adapter.fine_tune(NO_PAIRS, None, random, on_step)  # line 3
            return self._state(NO_PAIRS)
        x = self._adapter.tube_vectors()[self._evidence.good]  # line 5
        scale = self._evidence.scale(x)
        y = self._labels(x, scale, random)  # line 6
        negatives = self._mine(x, y, scale, random)  # line 7
        mined = np.unique(np.concatenate([state.mined, negatives]), axis=0)
        self._adapter.fine_tune(mined, (x, y), random, on_step)  # line 8
        return self._state(mined)

    def result(self, state: RoundState, unguided: RoundState) -> Clustering:
        """Check the last round's labels, join fragments, and place every tube.

        Later rounds train on their own labels, and would confirm any mistake. So the check uses
        the weights of round 0, `unguided`, which have learned only what is certain.
        """
        evidence, keep_count = self._evidence, self._people is not None
        labels, vectors = self.labels(state), self.vectors(unguided)
        x = vectors[evidence.good]
        scale = evidence.scale(x)
        if not keep_count:
            check = first_labels(x, evidence, self._max_distance(scale), None)
            labels = split_unconfirmed(labels, check, evidence.known[evidence.good])
        everyone = np.full(len(vectors), NOBODY)
        everyone[evidence.good] = labels
        return settle(self._affinity(vectors, everyone, scale), keep_count)

    def alternatives(self, result: Clustering) -> Alternatives:
        """What else could have been decided than `result`, whose labels may have been changed."""
        good = self._evidence.good
        labels = renumbered(np.where(result.placed, result.labels, NOBODY), good)
        scale = self._evidence.scale(result.vectors[good])
        return find_alternatives(self._affinity(result.vectors, labels, scale))

    def labels(self, state: RoundState) -> Ints:
        """Lines 5 and 6 once more: the good tubes' labels under these weights."""
        random = np.random.default_rng([self._settings.seed, self._settings.rounds + 1])
        x = self.vectors(state)[self._evidence.good]
        return self._labels(x, self._evidence.scale(x), random)

    def vectors(self, state: RoundState) -> Floats:
        """Every tube's unit vector under these weights."""
        self._adapter.network.load_state_dict(state.weights)
        return self._adapter.tube_vectors()

    def _affinity(self, vectors: Floats, labels: Ints, scale: Scale) -> Affinity:
        # The clusters were chosen for being tight, so they understate how much a person varies.
        same = max(scale.same_distance, self._evidence.prior.same_distance)
        strictness = scale.max_distance - self._max_distance(scale)
        return Affinity(
            vectors, labels, self._evidence, replace(scale, same_distance=same), strictness
        )

    def _max_distance(self, scale: Scale) -> float:
        cut = self._settings.cut
        return cut * scale.stranger_distance if cut else scale.max_distance

    def _labels(self, x: Floats, scale: Scale, random: np.random.Generator) -> Ints:
        evidence, max_distance = self._evidence, self._max_distance(scale)
        start = first_labels(x, evidence, max_distance, self._people)
        v = relations(x, evidence.good_cannot_link, max_distance)
        fixed = evidence.known[evidence.good] >= 0
        return infer_labels(x, start, fixed, evidence.good_cannot_link, v, random)

    def _mine(self, x: Floats, y: Ints, scale: Scale, random: np.random.Generator) -> Ints:
        if not self._settings.mine_negatives:
            return NO_PAIRS
        return mine_negatives(x, y, self._evidence.groups, scale.stranger_distance, random)

    def _state(self, mined: Ints) -> RoundState:
        weights = self._adapter.network.state_dict()
        return RoundState(
            {name: value.to("cpu", copy=True) for name, value in weights.items()}, mined
        )
