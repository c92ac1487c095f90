"""The latent-metric paper's protocols: known persons, unknown persons, and ten folds."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.metrics import average_precision_score, roc_auc_score, roc_curve

from fcluster_core.arrays import Bools, Floats, Ints
from fcluster_core.errors import FclusterError
from fcluster_core.verification.methods import Method, Split

KNOWN, UNKNOWN, FOLDED = "known persons", "unknown persons", "10-fold"
RUNS = 10
TRAINED_PEOPLE = 0.8
MAX_TESTED = 600
"""More tubes than this are sampled, since all their pairs are compared."""
ATTEMPTS = 100


@dataclass(frozen=True)
class Run:
    """One split's test pairs (m, 2), whether each is one person, and their distances by method."""

    pairs: Ints
    same: Bools
    distances: dict[str, Floats]


def _known_persons(labels: Ints, random: np.random.Generator) -> Bools:
    """At least half of each person's tubes train, and the rest are tested."""
    tested = np.zeros(len(labels), bool)
    for person in np.unique(labels):
        own = random.permutation(np.flatnonzero(labels == person))
        tested[own[: len(own) // 2]] = True
    return tested


def _unknown_persons(labels: Ints, random: np.random.Generator) -> Bools:
    """Four people in five train, and the rest are tested."""
    people = random.permutation(np.unique(labels))
    return np.isin(labels, people[min(round(TRAINED_PEOPLE * len(people)), len(people) - 2) :])


def _usable(labels: Ints, tested: Bools) -> bool:
    """Two people to train on, and pairs of both kinds to test."""
    return len(set(labels[~tested])) > 1 and 1 < len(set(labels[tested])) < tested.sum()


def _tests(protocol: str, labels: Ints, runs: int) -> Iterator[Bools]:
    if protocol == FOLDED:
        fold = np.random.default_rng(0).permutation(len(labels)) % RUNS
        yield from (fold == f for f in range(RUNS) if _usable(labels, fold == f))
        return
    draw: Callable[[Ints, np.random.Generator], Bools] = (
        _known_persons if protocol == KNOWN else _unknown_persons
    )
    for seed in range(runs):
        random = np.random.default_rng(seed)
        attempts = (draw(labels, random) for _ in range(ATTEMPTS))
        if (tested := next((t for t in attempts if _usable(labels, t)), None)) is not None:
            yield tested


def run_protocol(
    protocol: str, labels: Ints, methods: Sequence[Method], runs: int = RUNS
) -> Iterator[Run]:
    """Train and test every method on each of a protocol's splits of the tubes."""
    tests = list(_tests(protocol, labels, runs))
    if not tests:
        raise FclusterError(
            f"There are too few labelled tubes and people for the {protocol} protocol."
        )
    for seed, tested in enumerate(tests):
        tubes = np.sort(
            np.random.default_rng(seed).permutation(np.flatnonzero(tested))[:MAX_TESTED]
        )
        pairs = tubes[np.column_stack(np.triu_indices(len(tubes), 1))]
        distances: dict[str, Floats] = {}
        for method in methods:
            distances |= method(
                Split(np.flatnonzero(~tested), labels[~tested], pairs, np.random.default_rng(seed))
            )
        yield Run(pairs, labels[pairs[:, 0]] == labels[pairs[:, 1]], distances)


def equal_error_rate(same: Bools, scores: Floats) -> float:
    """Where the ROC curve has as many false accepts as false rejects."""
    accepted, found, _ = roc_curve(same, scores)
    return float(np.interp(0, accepted - (1 - found), accepted))


MEASURES = {"ap": average_precision_score, "auc": roc_auc_score, "eer": equal_error_rate}


def summarise(runs: Sequence[Run], measure: str) -> dict[str, tuple[float, float]]:
    """By method, a measure's mean and standard deviation over the runs. Chance comes first."""
    scores = [{"chance": np.zeros(len(run.same)), **run.distances} for run in runs]
    values = {
        name: [
            MEASURES[measure](run.same, -own[name]) for run, own in zip(runs, scores, strict=True)
        ]
        for name in scores[0]
    }
    return {name: (float(np.mean(own)), float(np.std(own))) for name, own in values.items()}
