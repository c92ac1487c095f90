"""The operators' corrections, each a flow. Each returns a sentence that says what it did."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Annotated

from prefect.runtime import flow_run

from fcluster_core.series import correct, erase, naming, scenes
from fcluster_core.store.store import Store
from fcluster_flows.base import Confirm, EpisodeId, Person, SeriesName, StoreUrl, described, flow
from fcluster_flows.failures import unless
from fcluster_flows.forms import require_confirmation
from fcluster_tasks.announce import emit_published, emit_revision, show_cast
from fcluster_tasks.context import is_deployed, is_watched, logged

Shown = Annotated[
    str | None, described("Set by programs, to change only what they showed. Leave it out.")
]
Tubes = Annotated[list[str], described("Tube ids, as in the table `clusters`.", min_length=1)]
DryRun = Annotated[bool, described("Only say what would be done.")]


def all_logged(done: list[str], problems: list[str]) -> tuple[list[str], list[str]]:
    """Put what was done, and what could not be, in the run's log. A problem fails the run."""
    answer = list(map(logged, done)), list(map(logged, problems))
    return unless(problems, answer, "The log says what was done." if done else "")


def _asked_at() -> datetime | None:
    """A double click on a form starts two runs. Both were asked for before either has acted."""
    return flow_run.scheduled_start_time if is_deployed() else None


@contextmanager
def announced(url: str, series: str) -> Iterator[correct.StoredSeries]:
    """Open the series, and afterwards tell the Prefect server of the new revision, if any."""
    store = Store(url)
    base = store.head(series)
    yield correct.StoredSeries(store, series)
    if (head := store.require(series)) != base:
        emit_published(store, head)
        show_cast(store, series)


@flow("name-person", "name a person in {series}")
def name_person(
    store: StoreUrl,
    series: SeriesName,
    person: Person,
    name: Annotated[str, described("Their name from now on.")],
    shown: Shown = None,
) -> str:
    """Give a person, by id or present name, a name."""
    with announced(store, series) as opened:
        return logged(correct.name_person(opened, person, name, shown))


@flow("name-from-photographs", "name the cast of {series}")
def name_from_photographs(
    store: StoreUrl,
    series: SeriesName,
    folder: Annotated[str, described("Photographs, named after whom they show.")],
    dry_run: DryRun = False,
) -> tuple[list[str], list[str]]:
    """Name people from a folder of photographs. Returns what was done, and what could not be."""
    with announced(store, series) as opened:
        outcome = naming.name_from_photographs(opened, folder, dry_run)
    return all_logged(*outcome)


@flow("name-from-csv", "name the cast of {series}")
def name_from_csv(
    store: StoreUrl,
    series: SeriesName,
    csv: Annotated[str, described("The path or URL of a CSV of person_id,person_name.")],
    dry_run: DryRun = False,
) -> tuple[list[str], list[str]]:
    """Name people from a CSV. Returns what was done, and what could not be."""
    with announced(store, series) as opened:
        outcome = naming.name_from_csv(opened, csv, dry_run)
    return all_logged(*outcome)


@flow("set-scenes", "set the scenes of {series}")
def set_scenes(
    store: StoreUrl,
    series: SeriesName,
    csv: Annotated[str | None, described("The path or URL of a CSV of episode,start_s.")] = None,
    chapters: Annotated[bool, described("Take the videos' chapters.")] = False,
    episodes: Annotated[list[str] | None, described("Only these episodes.")] = None,
) -> str:
    """Take scenes from a CSV or from the chapters. With neither, find them again."""
    with announced(store, series) as opened:
        return logged(scenes.set_scenes(opened.store, series, csv, chapters, episodes or ()))


@flow("merge-people", "merge people in {series}")
def merge_people(
    store: StoreUrl,
    series: SeriesName,
    people: Annotated[list[str], described("Two or more ids or names.", min_length=2)],
    shown: Shown = None,
) -> str:
    """Make several people one. The oldest id lives on, with the first name among those given."""
    with announced(store, series) as opened:
        return logged(correct.merge_people(opened, people, shown))


@flow("move-tubes", "move tubes in {series}")
def move_tubes(
    store: StoreUrl,
    series: SeriesName,
    tubes: Tubes,
    to: Annotated[str, described("A person's id or name, or `new`.")],
    shown: Shown = None,
) -> str:
    """Give tubes to a person, or to `new`, which splits them off as a new person."""
    with announced(store, series) as opened:
        return logged(correct.move_tubes(opened, tubes, to, shown))


@flow("confirm-tubes", "confirm tubes in {series}")
def confirm_tubes(store: StoreUrl, series: SeriesName, tubes: Tubes, shown: Shown = None) -> str:
    """Settle that tubes are their present person's."""
    with announced(store, series) as opened:
        return logged(correct.confirm_tubes(opened, tubes, shown))


@flow("tell-apart", "tell apart in {series}")
def tell_apart(
    store: StoreUrl,
    series: SeriesName,
    first: Annotated[str, described("A person's id or name, or a tube's id.", min_length=1)],
    second: Person,
    shown: Shown = None,
) -> str:
    """Settle that two people are not one, or that a tube is not a person's."""
    with announced(store, series) as opened:
        return logged(correct.tell_apart(opened, first, second, shown))


@flow("hide-person", "hide a person in {series}")
def hide_person(
    store: StoreUrl,
    series: SeriesName,
    person: Person,
    hidden: Annotated[bool, described("Turn this off to bring them back.")] = True,
    shown: Shown = None,
) -> str:
    """Take a poster or an extra out of `people` and `appearances`, or put them back."""
    with announced(store, series) as opened:
        return logged(correct.hide_person(opened, person, hidden, shown))


@flow("undo-correction", "undo in {series}")
def undo_correction(store: StoreUrl, series: SeriesName, shown: Shown = None) -> str:
    """Take back the latest correction."""
    with announced(store, series) as opened:
        return logged(correct.undo_correction(opened, shown, _asked_at()))


@flow("redo-correction", "redo in {series}")
def redo_correction(store: StoreUrl, series: SeriesName, shown: Shown = None) -> str:
    """Make the correction that was last undone again."""
    with announced(store, series) as opened:
        return logged(correct.redo_correction(opened, shown, _asked_at()))


@flow("remove-episode", "remove {series} {episode}")
def remove_episode(
    store: StoreUrl,
    series: SeriesName,
    episode: EpisodeId,
    shown: Shown = None,
    confirm: Confirm = "",
) -> str:
    """Take an episode out for good. Later runs skip its file."""
    require_confirmation("episode", episode, confirm)
    with announced(store, series) as opened:
        return logged(erase.remove_episode(opened.store, series, episode, shown))


@flow("forget-person", "forget a person in {series}")
def forget_person(
    store: StoreUrl, series: SeriesName, person: Person, shown: Shown = None, confirm: Confirm = ""
) -> str:
    """Erase a person's crops, embeddings, name and rows, and the models trained on them.

    This cannot be undone.
    """
    require_confirmation("person", person, confirm)
    with announced(store, series) as opened:
        answer = logged(erase.forget_person(opened.store, series, person, shown))
    return answer if is_watched() else f"{answer} {erase.PORTRAIT_STAYS}"


@flow("announce-review", "corrections of {series} in the review app")
def announce_review(store: StoreUrl, series: SeriesName, revisions: list[tuple[int, str]]) -> None:
    """Tell the server of revisions that the review app made, each with its random id."""
    opened = Store(store)
    for revision, key in revisions:
        emit_revision(opened, series, revision, key)
    show_cast(opened, series)
