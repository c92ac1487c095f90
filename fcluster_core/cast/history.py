"""Taking corrections back, and making them again."""

from dataclasses import replace
from datetime import datetime
from statistics import mode

from fcluster_core.cast import corrections
from fcluster_core.cast.log import Correction, Placing
from fcluster_core.cast.model import Cast
from fcluster_core.errors import FclusterError


def last_change(cast: Cast) -> datetime | None:
    """When a correction was last made, undone or redone."""
    return max((entry.time for entry in (*cast.corrections[-1:], *cast.undone[-1:])), default=None)


def undo(cast: Cast) -> Cast:
    """Take back the last correction that is left in the log."""
    if not cast.corrections:
        raise FclusterError("There is no correction to undo.")
    *earlier, entry = cast.corrections
    restored = _restored(cast, entry)
    holders = [holder for holder, _ in restored.values() if holder and holder != entry.person_id]
    # If the entry created a person, their id now points to whoever gets the tubes back.
    successors = (
        {entry.person_id: mode(holders)}
        if holders and cast.current[entry.person_id] == entry.person_id
        else {}
    )
    current = {**cast.current, **entry.followers, **{person: person for person in entry.retired}}
    undone = entry.model_copy(update={"is_undone": True, "time": corrections.now()})
    return replace(
        cast.placed(restored),
        current=current,
        corrections=tuple(earlier),
        undone=(*cast.undone, undone),
    ).settled(successors)


def redo(cast: Cast) -> Cast:
    """Make the correction that was last undone again. A new correction ends that chance."""
    if not cast.undone:
        raise FclusterError("There is no correction to redo.")
    *earlier, entry = cast.undone
    people = {entry.person_id, *entry.retired, *entry.apart_from}
    if entry.creates:
        people.remove(entry.person_id)
    if any(cast.current[person] != person for person in people):
        raise FclusterError(
            f"The {entry.kind} cannot be redone, because a run has changed its people since."
        )
    return replace(repeated(cast, entry), undone=tuple(earlier))


def _restored(cast: Cast, entry: Correction) -> dict[str, Placing]:
    """The former placings of the tubes that are still where the entry put them."""
    now, person = cast.placings("tube_id", entry.tubes), cast.current[entry.person_id]
    restored: dict[str, Placing] = {}
    for tube, (former, confidence) in entry.tubes.items():
        was_taken, is_there = former == entry.person_id, now[tube][0] == person
        if was_taken if entry.kind == "reject" else is_there:
            # The former person may have been merged or emptied by a run since.
            successor = cast.current[former] if former and former not in entry.retired else None
            restored[tube] = successor or former, confidence
    return restored


def repeated(cast: Cast, entry: Correction) -> Cast:
    """Make what an entry says true of a cast, which a run may have changed since."""
    person, tubes = entry.person_id, list(entry.tubes)
    if not entry.creates:
        person = cast.person(person)
    match entry.kind:
        case "name":
            return corrections.name(cast, person, entry.name) if entry.name else cast
        case "hide":
            return corrections.hide(cast, person, bool(entry.hidden))
        case "link":
            return corrections.link(cast, person, entry.actor_id) if entry.actor_id else cast
        case "unlink":
            return corrections.unlink(cast, person, entry.actor_id)
        case "merge":
            return corrections.merge(cast, _as_given(cast, entry, [person, *entry.retired]))
        case "apart":
            return corrections.apart(cast, person, entry.apart_from[0])
        case "reject":
            return corrections.reject(cast, tubes, person)
        case "confirm" if all(p == person for p, _ in cast.placings("tube_id", tubes).values()):
            return corrections.confirm(cast, tubes)
        case _:  # a move, or a confirmed tube that a run has given to someone else since
            return corrections.move_to_id(cast, tubes, person)


def _as_given(cast: Cast, entry: Correction, people: list[str]) -> list[str]:
    """The people of a merge, in an order that keeps the same name and actor."""

    def rivals(person: str) -> int:
        own = (cast.names.get(person), entry.name), (cast.links.get(person), entry.actor_id)
        return sum(value not in (None, kept) for value, kept in own)

    return sorted(people, key=rivals)
