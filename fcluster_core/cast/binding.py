"""What a clustering must respect: the corrections, and the people who are already known."""

from collections.abc import Callable, Collection, Mapping, Sequence
from itertools import chain, combinations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from fcluster_core.arrays import Ints
from fcluster_core.cast.model import Cast, surer_half, surest_first


def bound_tubes(cast: Cast, free: Collection[str], min_frames: int) -> dict[str, str]:
    """Those of the `free` tubes that must stay with their person.

    They are the held tubes, all tubes of a hidden person, and tubes that an operator joined
    although they share the screen. For anyone else in a correction, they are the surer half, so
    that the correction stays with a face.
    """
    placings = cast.placings("tube_id", free)
    corrected = {*cast.names, *cast.links, *cast.hidden, *cast.held.values()}
    corrected.update(*cast.apart, (person for _, person in cast.rejected))
    ranked: dict[str, list[str]] = {person: [] for person in corrected}
    for tube in surest_first(placings):
        if (person := placings[tube][0]) in ranked:
            ranked[person].append(tube)
    bound = {tube: person for tube, person in cast.held.items() if tube in placings}
    for person, tubes in ranked.items():
        bound.update(dict.fromkeys(tubes if person in cast.hidden else surer_half(tubes), person))
    seen = cast.seen_together(min_frames)
    joined = seen.filter(pc.equal(*map(cast.people_of, seen.columns)))
    for tube in chain(*joined.to_pydict().values()):
        if tube in placings and (person := placings[tube][0]) in ranked:
            bound[tube] = person
    return bound


def must_differ(cast: Cast, min_frames: int) -> Callable[[str, str], bool]:
    """A test of whether two people may never be joined automatically."""
    holders = cast.placings("tube_id", [tube for tube, _ in cast.rejected])
    rejections = {frozenset((holders[tube][0], person)) for tube, person in cast.rejected}
    apart, hidden = cast.apart | rejections, cast.hidden
    numbers = {person: number for number, person in enumerate(cast.current)}
    rows, others = cast.people_beside(min_frames)
    own = cast.person_numbers[rows]
    together = set((own * len(numbers) + others)[(own >= 0) & (own != others)].tolist())
    return lambda a, b: (
        frozenset((a, b)) in apart
        or numbers[a] * len(numbers) + numbers[b] in together
        or (a in hidden) != (b in hidden)
        or any(a in of and b in of and of[a] != of[b] for of in (cast.names, cast.links))
    )


def doubles(cast: Cast, min_frames: int) -> dict[str, str]:
    """People who may be a reflection of another, each with that other person.

    They are a likely merge, they were never seen without the other, and no operator has named or
    linked them, or told the two apart.
    """
    likely = {(cast.current[a], cast.current[b]) for a, b, _ in cast.likely_merges}
    if not likely:
        return {}
    ids, numbers = list(cast.current), cast.person_numbers
    rows, others = cast.people_beside(min_frames)
    is_beside = sparse.csr_array(
        (np.ones(len(rows), bool), (rows, others)), (len(numbers), len(ids))
    )
    placed = np.flatnonzero(numbers >= 0)
    belongs = sparse.csr_array(
        (np.ones(len(placed)), (numbers[placed], placed)), is_beside.shape[::-1]
    )
    counts = (belongs @ is_beside).tocoo()
    always = counts.data == belongs.sum(axis=1)[counts.row]
    pairs = ((ids[a], ids[b]) for a, b in zip(counts.row[always], counts.col[always], strict=True))
    return {
        own: other
        for own, other in pairs
        if (own, other) in likely
        and own not in cast.names
        and own not in cast.links
        and frozenset((own, other)) not in cast.apart
        and cast.hidden.isdisjoint((own, other))
    }


def constraints(
    cast: Cast, tube_ids: Sequence[str], known: Mapping[str, str], min_frames: int
) -> tuple[Ints, Ints, Ints]:
    """The `cannot_link`, `known` and `known_apart` of `Evidence`, for these tubes in this order."""
    order, seen = pa.array(tube_ids, pa.string()), cast.seen_together(min_frames)
    # A tube that is not a person's is cannot-linked with one of that person's known tubes.
    stand_ins = {person: tube for tube, person in sorted(known.items())}
    rejected = [
        {"first": tube, "second": stand_ins.get(person)} for tube, person in sorted(cast.rejected)
    ]
    seen = pa.concat_tables([seen, pa.Table.from_pylist(rejected, seen.schema)])
    rows = pa.table(
        {side: pc.index_in(seen[side], order) for side in seen.column_names}
    ).drop_null()
    cannot_link = np.column_stack([rows["first"].to_numpy(), rows["second"].to_numpy()])

    present = set(known.values())
    numbers = {person: n for n, person in enumerate(p for p in cast.current if p in present)}
    differ = must_differ(cast, min_frames)
    pairs = [(numbers[a], numbers[b]) for a, b in combinations(numbers, 2) if differ(a, b)]
    groups = np.array([numbers[known[tube]] if tube in known else -1 for tube in tube_ids])
    return cannot_link.astype(np.int64), groups, np.array(pairs, np.int64).reshape(-1, 2)
