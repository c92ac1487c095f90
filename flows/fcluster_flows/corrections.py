"""The operators' corrections, each a flow. Each returns a sentence that says what it did."""

from collections.abc import Callable
from dataclasses import replace
from typing import Annotated

from fcluster_core.cast import corrections
from fcluster_core.cast.model import Cast
from fcluster_core.series import Series, load_series
from fcluster_core.store.commits import amend
from fcluster_core.store.erasure import without_episode, without_person
from fcluster_core.store.store import Store
from fcluster_flows.base import EpisodeId, Person, SeriesName, StoreUrl, described, flow
from fcluster_tasks.announce import emit_published, show_cast
from fcluster_tasks.context import is_watched, logged


def _publish(store: Store, series: str, change: Callable[[Series], Series]) -> None:
    base = store.head(series)
    if (head := amend(store, series, change)) != base:
        emit_published(store, head)
        show_cast(store, series)


def _correct(store: str, series: str, correction: Callable[[Cast], Cast]) -> tuple[Cast, Cast]:
    """Commit a correction, and return the cast before and after it."""
    casts: list[Cast] = []

    def change(before: Series) -> Series:
        casts[:] = before.cast, correction(before.cast)
        return replace(before, cast=casts[1])

    _publish(Store(store), series, change)
    return casts[0], casts[1]


@flow("name-person", "name a person in {series}")
def name_person(
    store: StoreUrl,
    series: SeriesName,
    person: Person,
    name: Annotated[str, described("Their name from now on.")],
) -> str:
    """Give a person, by id or present name, a name."""
    before, after = _correct(store, series, lambda cast: corrections.name(cast, person, name))
    return logged(f"Named {after.label(before.person(person))}.")


@flow("name-from-photographs", "name the cast of {series}")
def name_from_photographs(
    store: StoreUrl,
    series: SeriesName,
    folder: Annotated[str, described("Photographs, named after whom they show.")],
) -> tuple[list[str], list[str]]:
    """Name people from a folder of photographs. Returns what was done, and what could not be."""
    from fcluster_core.series.search import (
        names_from_folder,  # loads torch, which no other correction needs
    )

    opened = Store(store)
    names, problems = names_from_folder(opened, load_series(opened, opened.require(series)), folder)

    def name_all(cast: Cast) -> Cast:
        for person, name in names.items():
            cast = corrections.name(cast, person, name)
        return cast

    _, after = _correct(store, series, name_all)
    done = [logged(f"Named {after.label(after.person(person))}.") for person in names]
    return done, list(map(logged, problems))


@flow("merge-people", "merge people in {series}")
def merge_people(
    store: StoreUrl,
    series: SeriesName,
    people: Annotated[list[str], described("Two or more ids or names.", min_length=2)],
) -> str:
    """Make several people one. The oldest id lives on, with the first name among those given."""
    before, after = _correct(store, series, lambda cast: corrections.merge(cast, people))
    survivor = after.label(after.person(before.person(people[0])))
    return logged(
        f"These are one person already: {survivor}."
        if after is before
        else f"Merged into {survivor}."
    )


@flow("move-tubes", "move tubes in {series}")
def move_tubes(
    store: StoreUrl,
    series: SeriesName,
    tubes: Annotated[list[str], described("Tube ids, as in the report.", min_length=1)],
    to: Annotated[str, described("A person's id or name, or `new`.")],
) -> str:
    """Give tubes to a person, or to `new`, which splits them off as a new person."""
    _, after = _correct(store, series, lambda cast: corrections.move(cast, tubes, to))
    entry = after.corrections[-1]
    return logged(f"Moved {len(entry.tubes)} tube(s) to {after.label(entry.person_id)}.")


@flow("hide-person", "hide a person in {series}")
def hide_person(
    store: StoreUrl,
    series: SeriesName,
    person: Person,
    hidden: Annotated[bool, described("Turn this off to bring them back.")] = True,
) -> str:
    """Take a poster or an extra out of `people` and `appearances`, or put them back."""
    before, _ = _correct(store, series, lambda cast: corrections.hide(cast, person, hidden))
    return logged(f"{before.label(before.person(person))} is {'hidden' if hidden else 'shown'}.")


@flow("undo-correction", "undo in {series}")
def undo_correction(store: StoreUrl, series: SeriesName) -> str:
    """Take back the latest name, merge, move or hide."""
    entry = _correct(store, series, corrections.undo)[0].corrections[-1]
    return logged(
        f"Undid the {entry.kind} of {entry.time:%Y-%m-%d %H:%M} UTC, on {entry.person_id}."
    )


@flow("remove-episode", "remove {series} {episode}")
def remove_episode(store: StoreUrl, series: SeriesName, episode: EpisodeId) -> str:
    """Take an episode out for good. Later runs skip its file."""
    opened = Store(store)
    _publish(opened, series, lambda before: without_episode(opened, series, before, episode))
    return logged(
        f"Removed episode {episode}. Its video file is untouched, and later runs will skip it."
    )


@flow("forget-person", "forget a person in {series}")
def forget_person(store: StoreUrl, series: SeriesName, person: Person) -> str:
    """Erase a person's crops, embeddings, name and rows, and the models trained on them.

    This cannot be undone.
    """
    opened = Store(store)
    _publish(
        opened,
        series,
        lambda before: without_person(opened, series, before, before.cast.person(person)),
    )
    return logged(
        "Forgotten. This cannot reach: the videos themselves; exports, saved reports and copies of "
        "the tables; old versions in a versioned bucket, and backups; earlier runs in a Prefect "
        "server's history, whose parameters and logs may hold the name; and episodes yet to be "
        "added, in which the face will come back as a new person."
    ) + (
        ""
        if is_watched()
        else " A Prefect server keeps their portrait until its next run on this series."
    )
