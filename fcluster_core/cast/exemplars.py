"""A bounded sample of a series' tubes, which stands for its people in later work."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fcluster_core.arrays import Floats, sum_by
from fcluster_core.cast.model import Cast, is_in
from fcluster_core.clustering.linkage import nearest_rows

PER_PERSON = 24
MOVED_PER_PERSON = 8
"""Tubes that an operator moved are what the network got wrong, so some are always included."""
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
    moved = {tube for entry in cast.corrections if entry.kind == "move" for tube in entry.tubes}

    def first(rows: pa.Table, count: int) -> dict[str, list[str]]:
        groups = (
            rows.sort_by("tube_id")
            .group_by("person_id", use_threads=False)
            .aggregate([("tube_id", "list")])
        )
        lists = pc.list_slice(groups["tube_id_list"], 0, count).to_pylist()
        return dict(zip(groups["person_id"].to_pylist(), lists, strict=True))

    corrected = first(tubes.filter(is_in(tubes["tube_id"], moved)), MOVED_PER_PERSON)
    clear = first(tubes.filter(pc.invert(pc.fill_null(unclear, False))), PER_PERSON)
    return {
        person: list(dict.fromkeys([clear[person][0], *corrected.get(person, []), *clear[person]]))[
            :PER_PERSON
        ]
        for person in cast.current
        if person in clear
    }


@dataclass(frozen=True)
class Gallery:
    """Each person's exemplars, and those tubes' mean base embeddings."""

    exemplars: Mapping[str, list[str]]
    means: Mapping[str, Floats]

    @cached_property
    def people(self) -> list[str]:
        """The people, in the order of `centres`."""
        return list(self.exemplars)

    @cached_property
    def tubes(self) -> list[str]:
        """The exemplars, in the order of `vectors`."""
        return [tube for tubes in self.exemplars.values() for tube in tubes]

    @property
    def vectors(self) -> Floats:
        """A row for each exemplar."""
        return np.array([self.means[tube] for tube in self.tubes])

    def centres(self, vectors: Floats) -> Floats:
        """Average a row for each exemplar into a row for each person."""
        sizes = np.array([len(tubes) for tubes in self.exemplars.values()])
        owner = np.repeat(np.arange(len(sizes)), sizes)
        return sum_by(owner, len(sizes), 1 / sizes[owner]) @ vectors

    def shortlist(
        self, centres: Floats, queries: Floats, required: Collection[str]
    ) -> dict[str, str]:
        """Exemplars, with their person, of those people whom the queries are most likely to be."""
        near, cosines = nearest_rows(queries, centres, 2)
        likeness = np.full(len(centres), -np.inf)
        np.maximum.at(likeness, near.ravel(), cosines.ravel())
        likely = [self.people[i] for i in np.argsort(-likeness, kind="stable")[:MAX_PEOPLE]]
        chosen = dict.fromkeys([*likely, *(person for person in self.people if person in required)])
        sizes = np.array([len(self.exemplars[person]) for person in chosen])
        each = max(
            (n for n in range(1, PER_PERSON + 1) if np.minimum(sizes, n).sum() <= MAX_TUBES),
            default=1,
        )
        return {tube: person for person in chosen for tube in self.exemplars[person][:each]}
