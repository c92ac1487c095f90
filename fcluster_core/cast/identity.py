"""From a clustering's numbered clusters to people who keep their ids."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from dataclasses import replace

from fcluster_core.cast.log import Placing
from fcluster_core.cast.model import Cast

Clustered = Mapping[str, tuple[int, float] | None]
"""By tube id: its cluster and confidence, or None if it was too poor to place."""


def adopt(
    cast: Cast, clustered: Clustered, known: Mapping[str, str], free: Collection[str]
) -> Cast:
    """Give the `free` tubes their people. The other clustered tubes were only exemplars.

    Each person goes to the cluster that has their `known` tubes, or else most of their tubes.
    Where several meet, the oldest id lives on. A cluster that nobody goes to is a new person.
    """
    before = cast.placings("tube_id", clustered)
    clusters = _unhidden(cast, clustered, known, before)
    votes: dict[str, Counter[int]] = defaultdict(Counter)
    bound = set(known.values())
    for tube, cluster in clusters.items():
        person = before[tube][0]
        if person and (tube in known or person not in bound):
            votes[person][cluster] += 1

    people: dict[int, str] = {}
    successors = {}
    for person in cast.current:
        if person in votes:
            successors[person] = people.setdefault(votes[person].most_common(1)[0][0], person)

    current = dict(cast.current)
    members = defaultdict(list)
    for tube, cluster in clusters.items():
        members[cluster].append(tube)
    for cluster in sorted(
        members.keys() - people, key=lambda c: (-len(members[c]), min(members[c]))
    ):
        people[cluster] = person = cast.new_id(min(members[cluster]), current)
        current[person] = person

    retired = [person for person, successor in successors.items() if person != successor]
    placings: dict[str, Placing] = {
        tube: (successors[person], confidence)
        for tube, (person, confidence) in cast.placings("person_id", retired).items()
        if person
    }
    for tube in free:
        result = clustered[tube]
        placings[tube] = (
            (people[clusters[tube]], 1.0 if tube in cast.pins else result[1])
            if result
            else (None, None)
        )
    return replace(cast.placed(placings), current=current).settled(successors)


def _unhidden(
    cast: Cast, clustered: Clustered, known: Mapping[str, str], before: Mapping[str, Placing]
) -> dict[str, int]:
    """The placed tubes' clusters, with what was visible kept out of a hidden person's.

    A poster of the lead looks just like the lead, and hiding it must never hide them.
    """
    clusters = {tube: result[0] for tube, result in clustered.items() if result}
    hidden = {clusters[tube] for tube, person in known.items() if person in cast.hidden}
    return {
        tube: -1 - cluster
        if cluster in hidden and tube not in known and before[tube][0]
        else cluster
        for tube, cluster in clusters.items()
    }
