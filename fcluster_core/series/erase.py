"""Removing an episode and forgetting a person or an actor. None of these can be undone.

A caller that asks for confirmation passes on a fingerprint of what it showed, as `shown`. If the
series has changed in that respect meanwhile, nothing is erased.
"""

from contextlib import suppress

from fcluster_core.advice import command
from fcluster_core.cast.model import Cast
from fcluster_core.errors import ChangedMeanwhileError, FclusterError
from fcluster_core.fingerprint import fingerprint
from fcluster_core.store.actors import change_actors, read_actors, read_photographs
from fcluster_core.store.commits import amend, commit_journal, tidy
from fcluster_core.store.erasure import without_episode, without_person
from fcluster_core.store.series import Series, load_series, read_log
from fcluster_core.store.store import Store

PORTRAIT_STAYS = "A Prefect server keeps their portrait until its next run on this series."
"""Follows the answer of `forget_person` when it did not run on a server."""
_OUT_OF_REACH = (
    "This cannot reach: the videos themselves; exports, saved reports and copies of the tables; "
    "old versions in a versioned bucket, and backups; earlier runs in a Prefect server's history, "
    "whose parameters and logs may hold the name; and episodes yet to be added, in which the face "
    "will come back as a new person."
)
Part = tuple[str, Cast, str]
"""A series, its cast, and a person in it."""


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
    own = (e for e in (*cast.corrections, *cast.undone) if cast.current[e.person_id] == person_id)
    actor_ids = {entry.actor_id for entry in own if entry.actor_id}
    _erase_person(store, series, person_id, shown or person_fingerprint(cast, person_id))
    return f"Forgotten.{_drop_actors(store, actor_ids, cast.links.get(person_id))} {_OUT_OF_REACH}"


def forget_actor(store: Store, actor: str, shown: str | None = None) -> str:
    """Erase an actor, their photographs and each person they play. `shown` is `parts_fingerprint`.

    The actor goes last, so that the same command finishes the work if this is cut short.
    """
    actor_id = read_actors(store).actor(actor).actor_id
    parts = parts_of(store, actor_id)
    if shown not in (None, parts_fingerprint(parts)):
        raise ChangedMeanwhileError(
            "This actor's roles changed after they were shown. Nobody was forgotten. "
            "Run the command again to see them as they are now."
        )
    for series, cast, person_id in parts:
        _erase_person(store, series, person_id, person_fingerprint(cast, person_id))
    change_actors(store, lambda actors: (actors.without(actor_id), {}))
    where = ", ".join(dict.fromkeys(series for series, *_ in parts))
    return f"Forgotten{f', in {where}' if where else ''}. {_OUT_OF_REACH}"


def parts_of(store: Store, actor_id: str) -> list[Part]:
    """The people whom an actor plays, with links that are still in a journal."""
    parts = []
    for series in store.series():
        if commit_journal(store, series):
            tidy(store, series)
        head = store.require(series)
        if any(entry.actor_id == actor_id for entry in read_log(store, head)):
            cast = load_series(store, head).cast
            parts += [(series, cast, p) for p, actor in cast.links.items() if actor == actor_id]
    return parts


def parts_fingerprint(parts: list[Part]) -> str:
    """Changes when an actor gains or loses a role, or one of those people changes."""
    return fingerprint([(series, person_fingerprint(cast, p)) for series, cast, p in parts])


def _erase_person(store: Store, series: str, person_id: str, shown: str) -> None:
    def change(before: Series) -> Series:
        if person_fingerprint(before.cast, person_id) != shown:
            raise ChangedMeanwhileError(
                "This person was merged or changed after they were shown, and was not forgotten. "
                "Run the command again to see them as they are now."
            )
        return without_person(store, series, before, person_id)

    amend(store, series, change)


def _drop_actors(store: Store, actor_ids: set[str], linked: str | None) -> str:
    """Delete those of these actors who now play nobody. Return a sentence on the `linked` one."""
    if not actor_ids:
        return ""
    actors = read_actors(store)
    # Photographs of an actor who was linked by mistake are not the forgotten person's.
    pictured = read_photographs(store, actors).keys() - {linked} if actor_ids - {linked} else set()
    playing = {actor: {series for series, *_ in parts_of(store, actor)} for actor in actor_ids}
    idle = [actor for actor in actor_ids - pictured if not playing[actor]]
    change_actors(store, lambda newest: (newest.without(*idle), {}))
    if linked not in actors.by_id or linked is None:
        return ""
    if linked in idle:
        return " So is their actor, who played nobody else."
    where = ", ".join(sorted(playing[linked]))
    everywhere = command("forget --actor", "forget-actor")
    return f" Their actor is still in {where}; {everywhere} erases them everywhere."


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
                for entry in read_log(store, store.manifest(series, revision)):
                    named = entry.name and entry.name.casefold() == text.casefold()
                    if named and entry.person_id in gone:
                        return entry.person_id
    return cast.person(text)


def person_fingerprint(cast: Cast, person_id: str) -> str:
    """Changes when the person is merged, renamed or linked, or gains or loses a tube."""
    tubes = sorted(cast.placings("person_id", [person_id]))
    known_as = cast.names.get(person_id), cast.links.get(person_id)
    return fingerprint(person_id, cast.current[person_id], known_as, tubes)
