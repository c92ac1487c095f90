"""The operators' corrections, each a flow. Each returns a sentence that says what it did."""

from collections.abc import Callable
from dataclasses import replace

from prefect import flow

from fcluster_core.cast import corrections
from fcluster_core.cast.model import Cast
from fcluster_core.store.commits import Series, amend, load_series
from fcluster_core.store.erasure import without_episode, without_person
from fcluster_core.store.store import Store


def _correct(store: str, series: str, correction: Callable[[Cast], Cast]) -> tuple[Cast, Cast]:
    """Commit a correction, and return the cast before and after it."""
    casts: list[Cast] = []

    def change(before: Series) -> Series:
        casts[:] = before.cast, correction(before.cast)
        return replace(before, cast=casts[1])

    amend(Store(store), series, change)
    return casts[0], casts[1]


@flow(name="name-person", flow_run_name="name a person in {series}")
def name_person(store: str, series: str, person: str, name: str) -> str:
    """Give a person, by id or present name, a name."""
    before, after = _correct(store, series, lambda cast: corrections.name(cast, person, name))
    return f"Named {after.label(before.person(person))}."


@flow(name="name-from-photographs", flow_run_name="name the cast of {series}")
def name_from_photographs(store: str, series: str, folder: str) -> tuple[list[str], list[str]]:
    """Name people from a folder of photographs. Returns what was done, and what could not be."""
    from tasks.search import names_from_folder  # loads torch, which no other correction needs

    opened = Store(store)
    names, problems = names_from_folder(opened, load_series(opened, opened.require(series)), folder)

    def name_all(cast: Cast) -> Cast:
        for person, name in names.items():
            cast = corrections.name(cast, person, name)
        return cast

    _, after = _correct(store, series, name_all)
    return [f"Named {after.label(after.person(person))}." for person in names], problems


@flow(name="merge-people", flow_run_name="merge people in {series}")
def merge_people(store: str, series: str, people: list[str]) -> str:
    """Make several people one. The oldest id lives on, with the first name among those given."""
    before, after = _correct(store, series, lambda cast: corrections.merge(cast, people))
    survivor = after.label(after.person(before.person(people[0])))
    return (
        f"These are one person already: {survivor}."
        if after is before
        else f"Merged into {survivor}."
    )


@flow(name="move-tubes", flow_run_name="move tubes in {series}")
def move_tubes(store: str, series: str, tubes: list[str], to: str) -> str:
    """Give tubes to a person, or to `new`, which splits them off as a new person."""
    _, after = _correct(store, series, lambda cast: corrections.move(cast, tubes, to))
    entry = after.corrections[-1]
    return f"Moved {len(entry.tubes)} tube(s) to {after.label(entry.person_id)}."


@flow(name="hide-person", flow_run_name="hide a person in {series}")
def hide_person(store: str, series: str, person: str, hidden: bool = True) -> str:
    """Take a poster or an extra out of `people` and `appearances`, or put them back."""
    before, _ = _correct(store, series, lambda cast: corrections.hide(cast, person, hidden))
    return f"{before.label(before.person(person))} is {'hidden' if hidden else 'shown'}."


@flow(name="undo-correction", flow_run_name="undo in {series}")
def undo_correction(store: str, series: str) -> str:
    """Take back the latest name, merge, move or hide."""
    entry = _correct(store, series, corrections.undo)[0].corrections[-1]
    return f"Undid the {entry.kind} of {entry.time:%Y-%m-%d %H:%M} UTC, on {entry.person_id}."


@flow(name="remove-episode", flow_run_name="remove {series} {episode}")
def remove_episode(store: str, series: str, episode: str) -> str:
    """Take an episode out for good. Later runs skip its file."""
    opened = Store(store)
    amend(opened, series, lambda before: without_episode(opened, series, before, episode))
    return f"Removed episode {episode}. Its video file is untouched, and later runs will skip it."


@flow(name="forget-person", flow_run_name="forget a person in {series}")
def forget_person(store: str, series: str, person: str) -> str:
    """Erase a person's crops, embeddings, name and rows, and the models trained on them."""
    opened = Store(store)
    amend(
        opened,
        series,
        lambda before: without_person(opened, series, before, before.cast.person(person)),
    )
    return (
        "Forgotten. This cannot reach: the videos themselves; exports, saved reports and copies of "
        "the tables; old versions in a versioned bucket, and backups; earlier runs in a Prefect "
        "server's history, whose parameters may hold the name; and episodes yet to be added, in "
        "which the face will come back as a new person."
    )
