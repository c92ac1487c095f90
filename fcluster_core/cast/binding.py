"""What a clustering must respect: the corrections, and the people who are already known."""

from collections.abc import Callable, Collection, Mapping, Sequence
from itertools import combinations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fcluster_core.arrays import Ints
from fcluster_core.cast.model import Cast


def bound_tubes(cast: Cast, free: Collection[str]) -> dict[str, str]:
    """Those of the `free` tubes that must stay with their person.

    They are the tubes that an operator merged or moved, and all tubes of a hidden person. For
    anyone else in a correction, they are the more confident half, so that a name stays with a face.
    """
    placings = cast.placings("tube_id", free)
    corrected = {*cast.names, *cast.hidden, *(person for pair in cast.apart for person in pair)}
    ranked: dict[str, list[str]] = {person: [] for person in corrected}
    for tube in sorted(placings, key=lambda tube: (-(placings[tube][1] or 0), tube)):
        if (person := placings[tube][0]) in ranked:
            ranked[person].append(tube)
    bound = {tube: person for tube, person in cast.pins.items() if tube in placings}
    for person, tubes in ranked.items():
        kept = tubes if person in cast.hidden else tubes[: (len(tubes) + 1) // 2]
        bound.update(dict.fromkeys(kept, person))
    return bound


def must_differ(cast: Cast, min_frames: int) -> Callable[[str, str], bool]:
    """A test of whether two people may never be joined automatically."""
    apart, names, hidden = (
        cast.apart | cast.people_seen_together(min_frames),
        cast.names,
        cast.hidden,
    )
    return lambda a, b: (
        frozenset((a, b)) in apart
        or (a in hidden) != (b in hidden)
        or (a in names and b in names and names[a] != names[b])
    )


def constraints(
    cast: Cast, tube_ids: Sequence[str], known: Mapping[str, str], min_frames: int
) -> tuple[Ints, Ints, Ints]:
    """The `cannot_link`, `known` and `known_apart` of `Evidence`, for these tubes in this order."""
    order, seen = pa.array(tube_ids, pa.string()), cast.seen_together(min_frames)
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
