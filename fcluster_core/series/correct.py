"""The operators' corrections. Each returns a sentence on what it did.

`shown` is a fingerprint from `cast.shown` of what the operator saw. If that has changed since, the
correction is refused.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Protocol

from fcluster_core.advice import advice
from fcluster_core.cast import corrections, history
from fcluster_core.cast.model import Cast
from fcluster_core.cast.shown import log_fingerprint, subjects_fingerprint
from fcluster_core.cast.wording import describe
from fcluster_core.errors import ChangedMeanwhileError, UsageError
from fcluster_core.store.commits import amend
from fcluster_core.store.series import Series
from fcluster_core.store.store import Store

Change = Callable[[Cast], Cast]


class Correctable(Protocol):
    """A series that takes corrections."""

    @property
    def store(self) -> Store:
        """Where it lies."""

    def correct(self, correction: Change) -> tuple[Cast, Cast]:
        """Make a correction lasting, and return the cast before and after it."""


@dataclass(frozen=True)
class StoredSeries:
    """A series in which each correction is a revision at once."""

    store: Store
    name: str

    def correct(self, correction: Change) -> tuple[Cast, Cast]:
        """Commit a correction, and return the cast before and after it."""
        casts: list[Cast] = []

        def change(before: Series) -> Series:
            casts[:] = before.cast, correction(before.cast)
            return replace(before, cast=casts[1])

        amend(self.store, self.name, change)
        return casts[0], casts[1]


def name_person(series: Correctable, person: str, name: str, shown: str | None = None) -> str:
    """Give a person, by id or present name, a name."""
    change = if_as_shown(shown, [person], lambda cast: corrections.name(cast, person, name))
    before, after = series.correct(change)
    return say_named(after, before.person(person))


def merge_people(series: Correctable, people: Sequence[str], shown: str | None = None) -> str:
    """Make several people one. The oldest id lives on, with the first name among those given."""
    if len(people) < 2:
        raise UsageError("Give at least two people to merge.")
    change = if_as_shown(shown, people, lambda cast: corrections.merge(cast, people))
    before, after = series.correct(change)
    survivor = after.label(after.person(before.person(people[0])))
    if after is before:
        return f"These are one person already: {survivor}."
    return f"Merged into {survivor}.{_say_dropped(before, after)}"


def move_tubes(series: Correctable, tubes: Sequence[str], to: str, shown: str | None = None) -> str:
    """Give tubes to a person, or to `new`, which splits them off as a new person."""
    if not tubes:
        raise UsageError("Give at least one tube to move.")
    change = if_as_shown(shown, [*tubes, to], lambda cast: corrections.move(cast, tubes, to))
    before, after = series.correct(change)
    target = after.label(after.pins[tubes[0]])
    return f"Moved {len(set(tubes))} tube(s) to {target}.{_say_dropped(before, after)}"


def confirm_tubes(series: Correctable, tubes: Sequence[str], shown: str | None = None) -> str:
    """Settle that tubes are their present person's."""
    if not tubes:
        raise UsageError("Give at least one tube to confirm.")
    change = if_as_shown(shown, tubes, lambda cast: corrections.confirm(cast, tubes))
    _, after = series.correct(change)
    people = ", ".join(dict.fromkeys(after.label(after.pins[tube]) for tube in tubes))
    return f"Confirmed {len(set(tubes))} tube(s) of {people}."


def tell_apart(series: Correctable, first: str, second: str, shown: str | None = None) -> str:
    """Settle that two people are not one, or that a tube is not a person's."""

    def apart(cast: Cast) -> Cast:
        tubes = list(cast.placings("tube_id", [first, second]))
        if not tubes:
            return corrections.apart(cast, first, second)
        if len(tubes) == 2 or first == second:
            raise UsageError("Give two people, or a tube and a person.")
        return corrections.reject(cast, tubes, second if first in tubes else first)

    before, _ = series.correct(if_as_shown(shown, [first, second], apart))
    a, b = (before.label(before.person(s)) if before.knows(s) else s for s in (first, second))
    return f"{a} is not {b}."


def reject_tubes(
    series: Correctable, tubes: Sequence[str], person: str, shown: str | None = None
) -> str:
    """Settle that several tubes are not a person's."""
    subjects = [*tubes, person]
    change = if_as_shown(shown, subjects, lambda cast: corrections.reject(cast, tubes, person))
    before, _ = series.correct(change)
    return f"{len(set(tubes))} tube(s) are not {before.label(before.person(person))}."


def hide_person(
    series: Correctable, person: str, hidden: bool = True, shown: str | None = None
) -> str:
    """Take a poster or an extra out of `people` and `appearances`, or put them back."""
    change = if_as_shown(shown, [person], lambda cast: corrections.hide(cast, person, hidden))
    before, _ = series.correct(change)
    return f"{before.label(before.person(person))} is {'hidden' if hidden else 'shown'}."


def undo_correction(
    series: StoredSeries, shown: str | None = None, asked_at: datetime | None = None
) -> str:
    """Take back the latest correction, unless the log has changed since `asked_at`."""
    before, _ = series.correct(_if_log_as_shown(shown, asked_at, history.undo))
    entry = before.corrections[-1]
    return f"Undid {describe(before, entry)}, from {entry.time:%Y-%m-%d %H:%M} UTC."


def redo_correction(
    series: StoredSeries, shown: str | None = None, asked_at: datetime | None = None
) -> str:
    """Make the correction that was last undone again, on the same conditions."""
    before, _ = series.correct(_if_log_as_shown(shown, asked_at, history.redo))
    return f"Redid {describe(before, before.undone[-1])}."


def if_as_shown(shown: str | None, subjects: Sequence[str], change: Change) -> Change:
    """A change that is refused unless its people and tubes still have the fingerprint `shown`."""

    def checked(cast: Cast) -> Cast:
        if shown not in (None, subjects_fingerprint(cast, subjects)):
            raise ChangedMeanwhileError(
                "These people or tubes have changed since they were shown, so nothing was done. "
                "Look at the newest revision first."
            )
        return change(cast)

    return checked


def _if_log_as_shown(shown: str | None, asked_at: datetime | None, change: Change) -> Change:
    """Without `shown`, the log must stay as the first attempt at the commit found it."""

    def checked(cast: Cast) -> Cast:
        nonlocal shown
        shown, changed_at = shown or log_fingerprint(cast), history.last_change(cast)
        if shown != log_fingerprint(cast) or (asked_at and changed_at and changed_at > asked_at):
            raise ChangedMeanwhileError(
                "A correction was made, undone or redone meanwhile, so nothing was done. "
                f"{advice('`fcluster status`', 'History in the review app')} shows the log as it "
                "is now."
            )
        return change(cast)

    return checked


def say_named(cast: Cast, person_id: str) -> str:
    """What to say of a person who has just been named."""
    answer = f"Named {cast.label(person_id)}."
    others = [other for other in cast.called(cast.names[person_id]) if other != person_id]
    if not others:
        return answer
    return (
        f"{answer} That is also the name of {', '.join(others)}. "
        f"If they are one person, merge them: {' '.join([person_id, *others])}."
    )


def _say_dropped(before: Cast, after: Cast) -> str:
    """A sentence for each name and link that a merge has lost."""
    lost = dict.fromkeys(
        name for p, name in before.names.items() if after.names.get(after.current[p] or "") != name
    )
    said = "".join(f' The name "{name}" was dropped.' for name in lost)
    if any(after.links.get(after.current[p] or "") != actor for p, actor in before.links.items()):
        said += " They were linked to different actors, and only the first link was kept."
    return said
