"""Keep a clustering's doubts in the cast, where the `review` table is made from them."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fcluster_core.cast.model import CANDIDATES, Cast, is_in
from fcluster_core.clustering.alternatives import Alternatives
from fcluster_core.clustering.settling import Clustering


def with_doubts(
    cast: Cast,
    tube_ids: Sequence[str],
    free: Collection[str],
    result: Clustering,
    alternatives: Alternatives,
    suggested: Sequence[tuple[int, int, float]],
) -> Cast:
    """Replace the doubts that `result` outdates, in a cast that has adopted it.

    `suggested` are further pairs of its labels, with the probability that they are one person.
    """
    ids = pa.array(tube_ids, pa.string())
    people = cast.people_of(ids)
    columns = ids.take(alternatives.tubes), people.take(alternatives.people), alternatives.odds
    new = pa.table(columns, CANDIDATES.names).cast(CANDIDATES)
    old = cast.candidates.filter(pc.invert(is_in(cast.candidates["tube_id"], free)))
    candidates = pa.concat_tables([old, new.filter(is_in(new["tube_id"], free))])

    person_of_tube = people.to_pylist()
    tube_of_label = {int(result.labels[tube]): tube for tube in np.flatnonzero(result.placed)}
    pairs = [(tube_of_label.get(a), tube_of_label.get(b), p) for a, b, p in suggested]
    compared, current = set(person_of_tube), cast.current
    merges = [
        (a, b, probability)
        for a, b, probability in cast.likely_merges
        if current[a] and current[b] and not compared >= {current[a], current[b]}
    ]
    merges += [
        (person_of_tube[a], person_of_tube[b], probability)
        for a, b, probability in (*alternatives.merges, *pairs)
        if a is not None and b is not None
    ]
    return replace(cast, candidates=candidates, likely_merges=tuple(merges))
