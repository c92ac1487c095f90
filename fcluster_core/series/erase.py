"""Removing an episode and forgetting a person. Neither can be undone.

A caller that asks for confirmation passes on a fingerprint of what it showed, as `shown`. If the
series has changed in that respect meanwhile, nothing is erased.
"""

from contextlib import suppress

from fcluster_core.cast.model import Cast
from fcluster_core.errors import ChangedMeanwhileError, FclusterError
from fcluster_core.fingerprint import fingerprint
from fcluster_core.store.commits import amend
from fcluster_core.store.erasure import without_episode, without_person
from fcluster_core.store.series import Series, load_series
from fcluster_core.store.store import Store

PORTRAIT_STAYS = "A Prefect server keeps their portrait until its next run on this series."
"""Follows the answer of `forget_person` when it did not run on a server."""


def remove_episode(store: Store, series: str, episode: str, shown: str | None = None) -> str:
    """Take an episode out for good. `shown` is its file's SHA-256."""

    def change(before: Series) -> Series:
        if shown not in (None, before.episode(episode).sha256):
            raise FclusterError(
                f"Episode {episode} was replaced after it was shown. Nothing was removed."
            )
        return without_episode(store, series, before, episode)

    amend(store, series, change)
    return f"Removed episode {episode}. Its video file is untouched, and later runs will skip it."


def forget_person(store: Store, series: str, person: str, shown: str | None = None) -> str:
    """Erase a person's face data, name and rows. `shown` is their `person_fingerprint`."""
    cast = load_series(store, store.require(series)).cast
    person_id = person_to_forget(store, series, cast, person)
    shown = shown or person_fingerprint(cast, person_id)

    def change(before: Series) -> Series:
        if person_fingerprint(before.cast, person_id) != shown:
            raise ChangedMeanwhileError(
                "This person was merged or changed after they were shown. Nobody was forgotten. "
                "Run the command again to see them as they are now."
            )
        return without_person(store, series, before, person_id)

    amend(store, series, change)
    return (
        "Forgotten. This cannot reach: the videos themselves; exports, saved reports and copies of "
        "the tables; old versions in a versioned bucket, and backups; earlier runs in a Prefect "
        "server's history, whose parameters and logs may hold the name; and episodes yet to be "
        "added, in which the face will come back as a new person."
    )


def person_to_forget(store: Store, series: str, cast: Cast, text: str) -> str:
    """The id that `text` stands for in `cast`. It may be that of a person who has no tube left.

    Older revisions still hold such a person's name and crops, so `forget` has work to do.
    """
    gone = {person for person, successor in cast.current.items() if successor is None}
    if text in gone:
        return text
    if not cast.knows(text):
        for revision in reversed(store.revisions(series)):
            with suppress(FileNotFoundError):  # It was pruned meanwhile.
                for entry in load_series(store, store.manifest(series, revision)).cast.corrections:
                    named = entry.name and entry.name.casefold() == text.casefold()
                    if named and entry.person_id in gone:
                        return entry.person_id
    return cast.person(text)


def person_fingerprint(cast: Cast, person_id: str) -> str:
    """Changes when the person is merged or renamed, or gains or loses a tube."""
    tubes = sorted(cast.placings("person_id", [person_id]))
    return fingerprint(person_id, cast.current[person_id], cast.names.get(person_id), tubes)
