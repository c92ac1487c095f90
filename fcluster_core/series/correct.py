"""The operators' corrections. Each is one revision, and returns a sentence on what it did."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from fcluster_core.cast import corrections
from fcluster_core.cast.model import Cast
from fcluster_core.errors import UsageError
from fcluster_core.store.commits import amend
from fcluster_core.store.series import Series, load_series
from fcluster_core.store.store import Store


def name_person(store: Store, series: str, person: str, name: str) -> str:
    """Give a person, by id or present name, a name."""
    before, after = _correct(store, series, lambda cast: corrections.name(cast, person, name))
    return f"Named {after.label(before.person(person))}."


def name_from_photographs(store: Store, series: str, folder: str) -> tuple[list[str], list[str]]:
    """Name people from a folder of photographs. Returns what was done, and what could not be."""
    from fcluster_core.series.search import names_from_folder  # This loads torch.

    names, problems = names_from_folder(store, load_series(store, store.require(series)), folder)

    def name_all(cast: Cast) -> Cast:
        for person, name in names.items():
            cast = corrections.name(cast, person, name)
        return cast

    _, after = _correct(store, series, name_all)
    return [f"Named {after.label(after.person(person))}." for person in names], problems


def merge_people(store: Store, series: str, people: Sequence[str]) -> str:
    """Make several people one. The oldest id lives on, with the first name among those given."""
    if len(people) < 2:
        raise UsageError("Give at least two people to merge.")
    before, after = _correct(store, series, lambda cast: corrections.merge(cast, people))
    survivor = after.label(after.person(before.person(people[0])))
    if after is before:
        return f"These are one person already: {survivor}."
    return f"Merged into {survivor}."


def move_tubes(store: Store, series: str, tubes: Sequence[str], to: str) -> str:
    """Give tubes to a person, or to `new`, which splits them off as a new person."""
    if not tubes:
        raise UsageError("Give at least one tube to move.")
    _, after = _correct(store, series, lambda cast: corrections.move(cast, tubes, to))
    entry = after.corrections[-1]
    return f"Moved {len(entry.tubes)} tube(s) to {after.label(entry.person_id)}."


def hide_person(store: Store, series: str, person: str, hidden: bool = True) -> str:
    """Take a poster or an extra out of `people` and `appearances`, or put them back."""
    before, _ = _correct(store, series, lambda cast: corrections.hide(cast, person, hidden))
    return f"{before.label(before.person(person))} is {'hidden' if hidden else 'shown'}."


def undo_correction(store: Store, series: str) -> str:
    """Take back the latest name, merge, move or hide."""
    entry = _correct(store, series, corrections.undo)[0].corrections[-1]
    return f"Undid the {entry.kind} of {entry.time:%Y-%m-%d %H:%M} UTC, on {entry.person_id}."


def _correct(store: Store, series: str, correction: Callable[[Cast], Cast]) -> tuple[Cast, Cast]:
    """Commit a correction, and return the cast before and after it."""
    casts: list[Cast] = []

    def change(before: Series) -> Series:
        casts[:] = before.cast, correction(before.cast)
        return replace(before, cast=casts[1])

    amend(store, series, change)
    return casts[0], casts[1]
