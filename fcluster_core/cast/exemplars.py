"""A bounded sample of a series' tubes, which stands for its people in later work."""

import math
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, zip_longest

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fcluster_core.arrays import Floats, Ints
from fcluster_core.cast.model import Cast, is_in

PER_PERSON = 24
CORRECTED_PER_PERSON = 12
"""Corrected tubes are those that the network finds hard, so some are always chosen."""
CLEAR_SHARE = 0.7
"""A tube is clear if its quality is this share of its person's best."""
MAX_PEOPLE, MAX_TUBES = 300, 1200
"""What one run adapts on, beside its new tubes, however long the series is."""


def choose_exemplars(cast: Cast, without: Collection[str] = ()) -> dict[str, list[str]]:
    """Each person's exemplars, the most wanted first. The tubes `without` are never chosen.

    Tube ids are hashes, so the lowest are a fair sample that changes little as a person grows.
    """
    tubes = cast.tubes.select(["tube_id", "person_id", "quality"])
    tubes = tubes.filter(
        pc.and_not(tubes["person_id"].is_valid(), is_in(tubes["tube_id"], without))
    )
    best = tubes.group_by("person_id").aggregate([("quality", "max")])
    tubes = tubes.join(best, "person_id")
    unclear = pc.less(tubes["quality"], pc.multiply(tubes["quality_max"], CLEAR_SHARE))
    brought: dict[tuple[int, str | None], list[str]] = defaultdict(list)
    for number, entry in reversed(list(enumerate(cast.corrections))):
        for tube in sorted((entry.tubes.keys() & cast.held.keys()) - set(without)):
            if (former := entry.tubes[tube][0]) != entry.person_id or entry.kind == "confirm":
                brought[number, former].append(tube)
    corrected: dict[str | None, list[str]] = defaultdict(list)
    for tube in filter(None, chain.from_iterable(zip_longest(*brought.values()))):  # each in turn
        corrected[cast.held[tube]].append(tube)

    clear = tubes.filter(pc.invert(pc.fill_null(unclear, False))).sort_by("tube_id")
    groups = clear.group_by("person_id", use_threads=False).aggregate(
        [("tube_id", "list"), ("tube_id", "count")]
    )
    lowest = pc.list_slice(groups["tube_id_list"], 0, PER_PERSON).to_pylist()
    usual = dict(zip(groups["person_id"].to_pylist(), lowest, strict=True))

    counts = dict(
        zip(groups["person_id"].to_pylist(), groups["tube_id_count"].to_pylist(), strict=True)
    )

    def mixed(person: str) -> list[str]:
        sample = usual[person][: math.ceil(4 * math.sqrt(counts[person]))]  # guests are many
        turns = chain.from_iterable(zip_longest(sample, corrected[person][:CORRECTED_PER_PERSON]))
        return list(dict.fromkeys(filter(None, turns)))[:PER_PERSON]

    return {person: mixed(person) for person in cast.current if person in usual}


@dataclass(frozen=True)
class Gallery:
    """Each person's exemplars, and those tubes' mean base embeddings."""

    exemplars: Mapping[str, list[str]]
    means: Mapping[str, Floats]

    @cached_property
    def people(self) -> list[str]:
        """The people, oldest first."""
        return list(self.exemplars)

    @cached_property
    def tubes(self) -> list[str]:
        """The exemplars, in the order of `vectors`."""
        return [tube for tubes in self.exemplars.values() for tube in tubes]

    @property
    def vectors(self) -> Floats:
        """A row for each exemplar."""
        return np.array([self.means[tube] for tube in self.tubes], np.float32)

    @property
    def person_of_exemplar(self) -> Ints:
        """For each exemplar, its person's position in `people`."""
        return np.repeat(np.arange(len(self.people)), [len(t) for t in self.exemplars.values()])

    def shortlist(self, likeliest: Sequence[str], required: Collection[str]) -> dict[str, str]:
        """Exemplars, with their person, of the first of these people and all the required ones."""
        likely = likeliest[:MAX_PEOPLE]
        chosen = dict.fromkeys([*likely, *(person for person in self.people if person in required)])
        sizes = np.array([len(self.exemplars[person]) for person in chosen])
        each = max(
            (n for n in range(1, PER_PERSON + 1) if np.minimum(sizes, n).sum() <= MAX_TUBES),
            default=1,
        )
        return {tube: person for person in chosen for tube in self.exemplars[person][:each]}


def portrait_scores(tubes: pa.Table) -> pa.ChunkedArray:
    """How well each tube stands for its person: high if it is sure and clear."""
    return pc.multiply(tubes["confidence"], pc.multiply(tubes["merit"], tubes["quality"]))


def best_tubes(tubes: pa.Table) -> tuple[dict[str, str], dict[str, int]]:
    """By person: a sure, clear tube to stand for them, and how many they have."""
    ranked = tubes.append_column("rank", portrait_scores(tubes))
    groups = (
        ranked.sort_by([("rank", "descending")])
        .group_by("person_id", use_threads=False)
        .aggregate([("tube_id", "first"), ("tube_id", "count")])
        .to_pydict()
    )
    ids = groups["person_id"]
    return dict(zip(ids, groups["tube_id_first"], strict=True)), dict(
        zip(ids, groups["tube_id_count"], strict=True)
    )
