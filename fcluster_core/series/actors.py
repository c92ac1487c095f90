"""Actors, and linking people to them. A change returns a sentence on what it did."""

from collections import defaultdict
from dataclasses import dataclass
from functools import partial

from fcluster_core.cast import corrections
from fcluster_core.cast.actors import Actor, Actors
from fcluster_core.cast.model import Cast
from fcluster_core.errors import FclusterError, UsageError
from fcluster_core.io.model_files import read_model
from fcluster_core.runtime.cores import map_ahead
from fcluster_core.series.correct import Correctable, if_as_shown
from fcluster_core.settings import DetectorName, TrackingSettings
from fcluster_core.store.actors import Photographs, change_actors, read_actors
from fcluster_core.store.detectors import detector_path
from fcluster_core.store.kinds import SeriesFile
from fcluster_core.store.parquet import read_table
from fcluster_core.store.store import Store
from fcluster_core.tubes.crops import Crop


@dataclass(frozen=True)
class Role:
    """A person whom an actor plays. A hidden one has no name, episodes or screen time."""

    series: str
    person_id: str
    person_name: str | None = None
    episodes: int = 0
    screen_time_s: float = 0


def link_actor(
    series: Correctable,
    person: str,
    actor: str,
    external_id: str | None = None,
    shown: str | None = None,
) -> str:
    """Say which actor plays a person. An actor who is not in the store yet is added."""
    store, chosen, is_new = series.store, Actor(actor_id="", actor_name=actor), False

    def add(actors: Actors) -> tuple[Actors, Photographs]:
        nonlocal chosen, is_new
        after, chosen = actors.including(actor, external_id or None)
        is_new = is_new or chosen.actor_id not in actors.by_id
        return after, {}

    def link(cast: Cast) -> Cast:
        person_id = cast.person(person)  # A link that is refused must add no actor.
        change_actors(store, add)
        return corrections.link(cast, person_id, chosen.actor_id)

    before, _ = series.correct(if_as_shown(shown, [person], link))
    person_id, actors = before.person(person), read_actors(store)
    answer = (
        f"Linked {before.label(person_id)} to {chosen.label}{', a new actor' if is_new else ''}."
    )
    if (former := actors.by_id.get(before.links.get(person_id, ""))) and former != chosen:
        answer += f" They were linked to {former.label}."
    return answer


def unlink_actor(
    series: Correctable, person: str, actor: str | None = None, shown: str | None = None
) -> str:
    """Take a person's link away, or turn a suggested actor down. Neither is suggested again."""
    actors = read_actors(series.store)
    given = actors.actor(actor).actor_id if actor else None
    before, _ = series.correct(
        if_as_shown(shown, [person], lambda cast: corrections.unlink(cast, person, given))
    )
    person_id = before.person(person)
    if former := actors.by_id.get(given or before.links.get(person_id, "")):
        return f"{before.label(person_id)} is not {former.label}."
    return f"{before.label(person_id)} is linked to no actor."


def edit_actor(
    store: Store, actor: str, name: str | None = None, external_id: str | None = None
) -> str:
    """Change an actor's name or external id, in every series. An empty id takes theirs away."""
    if name is None and external_id is None:
        raise UsageError("Give a new name, an external id, or both.")
    actor_id = read_actors(store).actor(actor).actor_id
    after = change_actors(store, lambda actors: (actors.edited(actor_id, name, external_id)[0], {}))
    return f"The actor is now {after.by_id[actor_id].label}."


def add_actor_photographs(
    store: Store, folder: str, detector: DetectorName | None = None, models: str | None = None
) -> tuple[list[str], list[str]]:
    """Keep the faces of photographs that are named after actors, for every series to come.

    Returns what was done, and what could not be.
    """
    from fcluster_core.series.faces import named_faces, photograph_detector  # This loads torch.

    problems: list[str] = []
    faces: dict[str, list[Crop]] = defaultdict(list)
    known = read_actors(store)
    for path, name, face in named_faces(
        folder, photograph_detector(store, _detector(store, detector, models)), problems
    ):
        try:
            known.including(name)
            faces[name].append(face)
        except FclusterError as error:
            problems.append(f"{path}: {error}")

    def add(actors: Actors) -> tuple[Actors, Photographs]:
        added: dict[str, list[Crop]] = defaultdict(list)
        for name, crops in faces.items():
            actors, actor = actors.including(name)
            added[actor.actor_id] += crops
        return actors, added

    after = change_actors(store, add)
    return [
        f"Kept {len(crops)} photograph(s) of {after.actor(name).label}."
        for name, crops in faces.items()
    ], problems


def roles_by_actor(store: Store) -> dict[str, list[Role]]:
    """By actor id, in order of series."""
    roles = defaultdict(list)
    for some in map_ahead(partial(_roles, store), store.series()):
        for actor_id, role in some:
            roles[actor_id].append(role)
    return dict(roles)


def _roles(store: Store, series: str) -> list[tuple[str, Role]]:
    files = store.require(series).files
    if SeriesFile.ROLES not in files or not (
        links := read_table(store, files[SeriesFile.ROLES]).to_pylist()
    ):
        return []
    columns = ["person_id", "person_name", "episodes", "screen_time_s"]
    people = {
        row["person_id"]: row
        for row in read_table(store, files[SeriesFile.PEOPLE], columns).to_pylist()
    }
    return [
        (
            link["actor_id"],
            Role(series, **people.get(link["person_id"], {"person_id": link["person_id"]})),
        )
        for link in links
    ]


def _detector(store: Store, chosen: DetectorName | None, models: str | None) -> DetectorName:
    """The one that was chosen, or else the best that a series has. The store gets its file."""
    used = {store.require(name).recipe.tracking.detector for name in store.series()}
    name = chosen or ("mtcnn" if used == {"mtcnn"} else "yunet")
    if (path := detector_path(TrackingSettings(detector=name))) and not store.exists(path):
        data = read_model(name, models)
        store.initialise()
        store.write(path, data)
    return name
