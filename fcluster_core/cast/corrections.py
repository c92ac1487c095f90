"""The operators' corrections. Each returns a new cast with one more entry in its log."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime

from fcluster_core.advice import command
from fcluster_core.cast.log import Correction, Placing
from fcluster_core.cast.model import NEW, Cast, checked_name, surest_first, without_tubes
from fcluster_core.errors import FclusterError, LastTubeError

SURVIVOR_TUBES = 24
"""A merge records only this many tubes of the person who lives on, as theirs need no undoing."""


def name(cast: Cast, person: str, person_name: str) -> Cast:
    """Give a person a name."""
    person_id, text = cast.person(person), checked_name(person_name)
    if cast.names.get(person_id) == text:
        return cast
    return _logged(cast, Correction(kind="name", time=now(), person_id=person_id, name=text))


def link(cast: Cast, person: str, actor_id: str) -> Cast:
    """Say which actor plays a person."""
    person_id = cast.person(person)
    if cast.links.get(person_id) == actor_id:
        return cast
    return _logged(
        cast, Correction(kind="link", time=now(), person_id=person_id, actor_id=actor_id)
    )


def unlink(cast: Cast, person: str, actor_id: str | None = None) -> Cast:
    """Say that a person is not some actor: by default, the one that they are linked to."""
    person_id = cast.person(person)
    actor_id = actor_id or cast.links.get(person_id)
    if actor_id is None or (person_id, actor_id) in cast.unlinked:
        return cast
    entry = Correction(kind="unlink", time=now(), person_id=person_id, actor_id=actor_id)
    return _logged(cast, entry)


def hide(cast: Cast, person: str, hidden: bool = True) -> Cast:
    """Take a person out of `people` and `appearances`, or put them back."""
    person_id = cast.person(person)
    if (person_id in cast.hidden) == hidden:
        return cast
    return _logged(cast, Correction(kind="hide", time=now(), person_id=person_id, hidden=hidden))


def merge(cast: Cast, people: Sequence[str]) -> Cast:
    """Make several people one: the oldest id, with the first name and actor among those given."""
    given = list(dict.fromkeys(map(cast.person, people)))
    if len(given) < 2:
        return cast
    survivor, *retired = (person for person in cast.current if person in given)
    own, brought = (cast.placings("person_id", some) for some in ([survivor], retired))
    entry = Correction(
        kind="merge",
        time=now(),
        person_id=survivor,
        name=_first(cast.names, given),
        actor_id=_first(cast.links, given),
        hidden=cast.hidden.issuperset(given),
        tubes={tube: own[tube] for tube in surest_first(own)[:SURVIVOR_TUBES]} | brought,
        retired=retired,
    )
    moved = {tube: (survivor, confidence) for tube, (_, confidence) in brought.items()}
    return _logged(cast.placed(moved), entry)


def move(cast: Cast, tubes: Sequence[str], to: str) -> Cast:
    """Give tubes to a person, or to a new one, who is from now on not their former person."""
    return move_to_id(cast, tubes, cast.new_id(min(tubes)) if to == NEW else cast.person(to))


def move_to_id(cast: Cast, tubes: Sequence[str], target: str) -> Cast:
    """As `move`. If no living person has the id `target`, a new one takes it."""
    before = _placings(cast, tubes)
    if all(cast.pins.get(tube) == target for tube in before):
        return cast
    moved = replace(cast, current={**cast.current, target: target}).placed(
        dict.fromkeys(before, (target, 1.0))
    )
    sources = sorted({person for person, _ in before.values() if person and person != target})
    emptied = [person for person in sources if not len(moved.where("person_id", [person]))]
    # Moving all of a person is a merge, and their name must not be lost or land on the wrong one.
    merged = [target, *emptied] if emptied else []
    entry = Correction(
        kind="move",
        time=now(),
        person_id=target,
        name=_first(cast.names, merged),
        actor_id=_first(cast.links, merged),
        hidden=target in cast.hidden if emptied else None,
        tubes=before,
        apart_from=[person for person in sources if person not in emptied],
        retired=emptied,
        creates=cast.current.get(target) != target,
    )
    return _logged(moved, entry)


def confirm(cast: Cast, tubes: Sequence[str]) -> Cast:
    """Settle that tubes are their present person's. Each of those people gets an entry."""
    by_person: dict[str, dict[str, Placing]] = defaultdict(dict)
    for tube, (person, confidence) in _placings(cast, tubes).items():
        if person is None:
            raise FclusterError(
                f"The tube {tube} has no person to confirm. "
                f"Give it one with {command('move', 'move-tubes')}."
            )
        if tube not in cast.pins:
            by_person[person][tube] = person, confidence
    for person, before in by_person.items():
        entry = Correction(kind="confirm", time=now(), person_id=person, tubes=before)
        cast = _logged(cast.placed(dict.fromkeys(before, (person, 1.0))), entry)
    return cast


def apart(cast: Cast, first: str, second: str) -> Cast:
    """Settle that two people are not one."""
    a, b = cast.person(first), cast.person(second)
    if a == b:
        raise FclusterError(
            f"These are one person now: {cast.label(a)}. "
            f"Take a merge back with {command('undo', 'undo-correction')}, "
            f"or split tubes off with {command('move --to new', 'move-tubes')}."
        )
    if frozenset((a, b)) in cast.apart:
        return cast
    return _logged(cast, Correction(kind="apart", time=now(), person_id=a, apart_from=[b]))


def reject(cast: Cast, tubes: Sequence[str], person: str) -> Cast:
    """Settle that tubes are not a person's. Those that were are left without a person."""
    person_id = cast.person(person)
    before = {
        t: p for t, p in _placings(cast, tubes).items() if (t, person_id) not in cast.rejected
    }
    if not before:
        return cast
    leaving = [tube for tube, (holder, _) in before.items() if holder == person_id]
    if len(leaving) == len(cast.where("person_id", [person_id])):
        raise LastTubeError(
            f"That would leave {cast.label(person_id)} with no tube. "
            "Merge them with who they are, or hide them."
        )
    entry = Correction(kind="reject", time=now(), person_id=person_id, tubes=before)
    return _logged(cast.placed(dict.fromkeys(leaving, (None, None))), entry)


def forget(cast: Cast, person_id: str) -> Cast:
    """Take a person's tubes and every trace of them out. This is no entry: it cannot be undone."""
    gone = cast.placings("person_id", [person_id])
    own_name = cast.names.get(person_id, "").casefold()
    corrections = []
    for entry in renamed_tubes(cast, dict.fromkeys(gone, ())).corrections:
        if (holder := cast.current[entry.person_id]) != person_id:
            # The name may once have been given to someone else by mistake.
            if (
                (entry.name or "").casefold()
                == own_name
                != cast.names.get(holder or "", "").casefold()
            ):
                entry = entry.nameless()
            tubes = {
                tube: (None, None) if was[0] and cast.current[was[0]] == person_id else was
                for tube, was in entry.tubes.items()
            }
            corrections.append(entry.model_copy(update={"tubes": tubes}))
    return replace(
        cast, tubes=without_tubes(cast.tubes, gone), corrections=tuple(corrections), undone=()
    ).settled()


def renamed_tubes(cast: Cast, successors: Mapping[str, Sequence[str]]) -> Cast:
    """Carry the log over to other tube ids. A tube with no successors leaves the log.

    If any tube is renamed, what was undone can no longer be redone.
    """
    corrections = []
    for entry in cast.corrections:
        tubes = {new: was for old, was in entry.tubes.items() for new in successors.get(old, [old])}
        corrections.append(entry.model_copy(update={"tubes": tubes}))
    return replace(cast, corrections=tuple(corrections), undone=() if successors else cast.undone)


def _first(values: Mapping[str, str], people: Sequence[str]) -> str | None:
    return next((values[person] for person in people if person in values), None)


def _placings(cast: Cast, tubes: Sequence[str]) -> dict[str, Placing]:
    placings = cast.placings("tube_id", tubes)
    if unknown := [tube for tube in tubes if tube not in placings]:
        raise FclusterError(f"There is no tube {', '.join(unknown)} in this series.")
    return placings


def _logged(cast: Cast, entry: Correction) -> Cast:
    followers = {p: to for p, to in cast.current.items() if to in entry.retired and to != p}
    entry = entry.model_copy(update={"followers": followers})
    cast = replace(cast, corrections=(*cast.corrections, entry), undone=())
    return cast.settled(dict.fromkeys(entry.retired, entry.person_id))


def now() -> datetime:
    """The time of an entry."""
    return datetime.now(UTC)
