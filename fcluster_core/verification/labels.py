"""A user's labels of tubes, or of pairs of them, and a verifier trained on those."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np
import torch
from sklearn.metrics import average_precision_score

from fcluster_core.arrays import Bools, Ints
from fcluster_core.errors import FclusterError
from fcluster_core.io.spreadsheet import faults_of, read_rows
from fcluster_core.verification.calibration import MIN_EXAMPLES, Calibration
from fcluster_core.verification.faces import Faces, Learned
from fcluster_core.verification.latent import Training, train
from fcluster_core.verification.pairs import from_labels, from_pairs
from fcluster_core.verification.verifier import FOLDS, Verifier

TUBE_COLUMNS, PAIR_COLUMNS = ("tube_id", "person"), ("tube_a", "tube_b", "same")
_YES, _NO = ("1", "yes", "y", "true", "same"), ("0", "-1", "no", "n", "false", "different")
DRAWN_PAIRS = 40_000


@dataclass(frozen=True)
class Labels:
    """Either each tube's person, or for pairs of tubes whether they are one person."""

    people: Mapping[str, str]
    pairs: Mapping[tuple[str, str], bool]

    @property
    def tubes(self) -> set[str]:
        """Every tube that is named."""
        return {*self.people, *(tube for pair in self.pairs for tube in pair)}

    def numbered(self, tube_ids: list[str], random: np.random.Generator) -> tuple[Ints, Bools]:
        """Distinct pairs, by position in `tube_ids`. Those of labelled tubes are a sample."""
        if len(set(self.people.values())) > 1:
            people = np.unique([self.people[tube] for tube in tube_ids], return_inverse=True)[1]
            drawn = from_labels(np.arange(len(people)), people)(DRAWN_PAIRS, random)[0]
            pairs = np.unique(np.sort(drawn[drawn[:, 0] != drawn[:, 1]]), axis=0)
            return pairs, people[pairs[:, 0]] == people[pairs[:, 1]]
        number, listed = {tube: n for n, tube in enumerate(tube_ids)}, sorted(self.pairs.items())
        pairs = np.array([(number[a], number[b]) for (a, b), _ in listed], np.int64).reshape(-1, 2)
        return pairs, np.array([same for _, same in listed], bool)


def parse_labels(data: bytes, name: str, tubes: Collection[str]) -> Labels:
    """Read a CSV of either layout, about these `tubes`. A row with no label is passed over."""
    people: dict[str, str] = {}
    pairs: dict[tuple[str, str], bool] = {}
    spellings: dict[str, str] = {}
    with faults_of(name):
        for line, cells in read_rows(data, TUBE_COLUMNS, PAIR_COLUMNS):
            *ids, label = cells.values()
            if not label:
                continue
            if unknown := [tube for tube in ids if tube not in tubes]:
                raise ValueError(f"line {line}: the series has no tube {unknown[0]!r}")
            if len(ids) == 1:
                if (first := spellings.setdefault(label.casefold(), label)) != label:
                    raise ValueError(
                        f"line {line}: {label!r} and {first!r} may be one person or two; "
                        "spell them alike, or apart"
                    )
                agrees = people.setdefault(ids[0], label) == label
            elif label.casefold() not in _YES + _NO:
                raise ValueError(
                    f"line {line}: same is {label!r}, and must be 1 or 0, or yes or no"
                )
            elif ids[0] == ids[1]:
                raise ValueError(f"line {line} pairs a tube with itself")
            else:
                same = label.casefold() in _YES
                agrees = pairs.setdefault((min(ids), max(ids)), same) == same
            if not agrees:
                raise ValueError(
                    f"line {line} contradicts an earlier line about {' and '.join(ids)}"
                )
        if not people and not pairs:
            raise ValueError("no row has a label")
    return Labels(people, pairs)


def train_on_labels(
    faces: Faces, pairs: Ints, same: Bools, device: torch.device, random: np.random.Generator
) -> tuple[Verifier, float, float]:
    """A verifier, with its AP and the cosine's on pairs whose first tube it did not train on."""
    if min(same.sum(), (~same).sum()) < MIN_EXAMPLES:
        raise FclusterError(
            f"The labels give {same.sum()} pairs of one person and {(~same).sum()} of two. "
            f"At least {MIN_EXAMPLES} of each are needed."
        )
    basis = faces.basis()
    tubes = faces.tubes(basis, device)
    fold = (random.permutation(len(tubes)) % FOLDS)[pairs]
    held_out, by_cosine = np.zeros(len(pairs)), faces.cosine(pairs)
    for f in range(FOLDS):
        in_training = (fold != f).all(axis=1)
        if len(set(same[in_training])) < 2:
            raise FclusterError("The labels are about too few tubes to test a metric. Label more.")
        metric = train(
            tubes,
            np.unique(pairs[in_training]),
            from_pairs(pairs[in_training], same[in_training]),
            Training(),
            random,
        )
        held_out[fold[:, 0] == f] = metric.distances(tubes, pairs[fold[:, 0] == f])
    calibration, cosine = (Calibration.fit(d[same], d[~same]) for d in (held_out, by_cosine))
    if calibration is None or cosine is None:
        raise FclusterError(
            "Pairs of one person look no more alike than the rest. Are the labels reversed?"
        )
    metric = train(tubes, np.arange(len(tubes)), from_pairs(pairs, same), Training(), random)
    learned_ap, cosine_ap = (
        float(average_precision_score(same, -d)) for d in (held_out, by_cosine)
    )
    return Verifier(Learned(basis, metric), calibration, cosine), learned_ap, cosine_ap
