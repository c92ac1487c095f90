"""The operators' corrections. Each returns a new cast with one more entry in its log."""

import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from statistics import mode

from fcluster_core.cast.model import Cast, Correction, Placing, without_tubes
from fcluster_core.errors import FclusterError

NEW = "new"
MAX_NAME_LENGTH = 200


def name(cast: Cast, person: str, person_name: str) -> Cast:
    """Give a person a name."""
    person_id, text = cast.person(person), unicodedata.normalize("NFC", person_name.strip())
    if not 0 < len(text) <= MAX_NAME_LENGTH:
        raise FclusterError(f"A name has 1 to {MAX_NAME_LENGTH} characters.")
    if any(unicodedata.category(character) in ("Cc", "Cs", "Zl", "Zp") for character in text):
        raise FclusterError("A name is one line of text, with no control characters.")
    if cast.names.get(person_id) == text:
        return cast
    return _logged(cast, Correction(kind="name", time=_now(), person_id=person_id, name=text))


def hide(cast: Cast, person: str, hidden: bool = True) -> Cast:
    """Take a person out of `people` and `appearances`, or put them back."""
    person_id = cast.person(person)
    if (person_id in cast.hidden) == hidden:
        return cast
    return _logged(cast, Correction(kind="hide", time=_now(), person_id=person_id, hidden=hidden))


def merge(cast: Cast, people: Sequence[str]) -> Cast:
    """Make several people one: the oldest id, with the first name among those given."""
    given = list(dict.fromkeys(map(cast.person, people)))
    if len(given) < 2:
        return cast
    survivor, *retired = (person for person in cast.current if person in given)
    entry = Correction(
        kind="merge",
        time=_now(),
        person_id=survivor,
        name=next((cast.names[person] for person in given if person in cast.names), None),
        hidden=cast.hidden.issuperset(given),
        tubes=cast.placings("person_id", given),
        retired=retired,
    )
    moved = {tube: (survivor, confidence) for tube, (_, confidence) in entry.tubes.items()}
    return _logged(cast.placed(moved), entry)


def move(cast: Cast, tubes: Sequence[str], to: str) -> Cast:
    """Give tubes to a person, or to a new one, who is from now on not their former person."""
    before = cast.placings("tube_id", tubes)
    if unknown := [tube for tube in tubes if tube not in before]:
        raise FclusterError(f"There is no tube {', '.join(unknown)} in this series.")
    target = cast.new_id(min(tubes)) if to == NEW else cast.person(to)
    moved = replace(cast, current={**cast.current, target: target}).placed(
        dict.fromkeys(before, (target, 1.0))
    )
    sources = sorted({person for person, _ in before.values() if person and person != target})
    emptied = [person for person in sources if not len(moved.where("person_id", [person]))]
    # Moving all of a person is a merge, and their name must not be lost or land on the wrong one.
    names = [cast.names[person] for person in (target, *emptied) if person in cast.names]
    entry = Correction(
        kind="move",
        time=_now(),
        person_id=target,
        name=names[0] if names and emptied else None,
        hidden=target in cast.hidden if emptied else None,
        tubes=before,
        apart_from=[person for person in sources if person not in emptied],
        retired=emptied,
    )
    return _logged(moved, entry)


def undo(cast: Cast) -> Cast:
    """Take back the last correction that is left in the log."""
    if not cast.corrections:
        raise FclusterError("There is no correction to undo.")
    entry = cast.corrections[-1]
    restored: dict[str, Placing] = {}
    for tube, (person, confidence) in entry.tubes.items():
        # The former person may have been merged or emptied by a run since.
        holder = (
            person if person is None or person in entry.retired else cast.current[person] or person
        )
        restored[tube] = holder, confidence
    holders = [holder for holder, _ in restored.values() if holder and holder != entry.person_id]
    # If the entry created a person, their id now points to whoever gets the tubes back.
    successors = (
        {entry.person_id: mode(holders)}
        if holders and cast.current[entry.person_id] == entry.person_id
        else {}
    )
    current = {**cast.current, **entry.followers, **{person: person for person in entry.retired}}
    return replace(
        cast.placed(restored), current=current, corrections=cast.corrections[:-1]
    ).settled(successors)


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
        cast, tubes=without_tubes(cast.tubes, gone), corrections=tuple(corrections)
    ).settled()


def renamed_tubes(cast: Cast, successors: Mapping[str, Sequence[str]]) -> Cast:
    """Carry the log over to other tube ids. A tube with no successors leaves the log."""
    corrections = []
    for entry in cast.corrections:
        tubes = {new: was for old, was in entry.tubes.items() for new in successors.get(old, [old])}
        corrections.append(entry.model_copy(update={"tubes": tubes}))
    return replace(cast, corrections=tuple(corrections))


def _logged(cast: Cast, entry: Correction) -> Cast:
    followers = {p: to for p, to in cast.current.items() if to in entry.retired and to != p}
    entry = entry.model_copy(update={"followers": followers})
    cast = replace(cast, corrections=(*cast.corrections, entry))
    return cast.settled(dict.fromkeys(entry.retired, entry.person_id))


def _now() -> datetime:
    return datetime.now(UTC)
