"""Combining a finished clustering with the corrections that were made while it ran."""

from dataclasses import replace

from fcluster_core.cast.log import Placing
from fcluster_core.cast.model import Cast


def rebased(before: Cast, clustered: Cast, corrected: Cast, min_frames: int) -> Cast:
    """Both later casts come from `before`, and have its tubes. The corrections win.

    The people whom they concern keep the tubes that they have, and gain only tubes that had no
    person. Everyone else is as the clustering left them.
    """
    both = (*before.corrections, *corrected.corrections)
    shared = {e.time for e in before.corrections} & {e.time for e in corrected.corrections}
    entries = [entry for entry in both if entry.time not in shared]
    concerned = {person for entry in entries for person in entry.people}
    concerned |= {living for person in concerned if (living := corrected.current[person])}
    named_tubes = {tube for entry in entries for tube in entry.tubes}

    tubes = before.tubes["tube_id"].to_pylist()
    found, kept = (cast.placings("tube_id", tubes) for cast in (clustered, corrected))
    placings: dict[str, Placing] = {}
    for tube, (person, confidence) in found.items():
        holder = kept[tube][0]
        if not (tube in named_tubes or (holder and not concerned.isdisjoint((holder, person)))):
            living = corrected.current.get(person, person) if person else None
            placings[tube] = (living, confidence) if living else (None, None)
            del kept[tube]

    # The clustering did not know that the kept tubes would stay, and may have put their person
    # on another face in the same frame.
    for pair in zip(*before.seen_together(min_frames).to_pydict().values(), strict=True):
        for tube, other in (pair, pair[::-1]):
            if tube in placings and other in kept and placings[tube][0] == kept[other][0]:
                placings[tube] = None, None

    new_ids = {p: to for p, to in clustered.current.items() if p not in corrected.current}
    joined = {p: to for p, to in clustered.current.items() if to and corrected.current.get(p) == p}
    return replace(
        clustered.placed(placings | kept),
        current=corrected.current | new_ids,
        corrections=corrected.corrections,
        undone=corrected.undone,
    ).settled(joined)
