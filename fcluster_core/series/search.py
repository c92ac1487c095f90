"""Find people in the store: by a photograph, or by a name, a person or an actor."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from operator import itemgetter
from typing import Literal

import numpy as np
import pyarrow.compute as pc

from fcluster_core.arrays import Floats
from fcluster_core.cast.actors import Actors
from fcluster_core.cast.model import Cast, as_name, by_episode
from fcluster_core.cast.tables import appearances
from fcluster_core.errors import PhotographError, UnknownNameError
from fcluster_core.io.sources import is_file, read_source
from fcluster_core.io.urls import public_url
from fcluster_core.series.faces import Searcher, faces_in, photograph_detector
from fcluster_core.store.actors import read_actors, read_photographs
from fcluster_core.store.episodes import read_tube_means
from fcluster_core.store.manifest import Manifest
from fcluster_core.store.series import Series, load_series
from fcluster_core.store.store import Store
from fcluster_core.tubes.crops import Crop

FoundBy = Literal["name", "link", "face"]


@dataclass(frozen=True)
class Match:
    """A person who was found. A photograph's faces count from 1, the largest first."""

    face: int
    series: str
    person_id: str
    person_name: str | None
    hidden: bool
    similarity: float | None
    """None unless they were found by their face."""
    appearances: list[dict[str, object]]
    found_by: FoundBy
    actor_name: str | None


@dataclass(frozen=True)
class Found:
    """What a search found, and the series in which it could not compare faces."""

    matches: list[Match]
    not_compared: list[str] = field(default_factory=list)

    @property
    def warning(self) -> str | None:
        """For the operator, if any series was left out."""
        if not self.not_compared:
            return None
        return (
            f"Faces were not compared in {', '.join(self.not_compared)}: no face of this person "
            "is known with those weights. A photograph can be compared in every series."
        )


@dataclass(frozen=True)
class NearMatch:
    """A person of some series, or a tube without a person, who resembles a given person."""

    similarity: float
    series: str
    subject: str
    """The id of the person or tube."""
    description: str


def search(store: Store, revisions: Sequence[Manifest], query: str) -> Found:
    """Search these revisions. The query is a photograph's path or URL if there is such a file."""
    if is_file(query):
        return Found(search_bytes(store, revisions, read_source(query), public_url(query)))
    return search_name(store, revisions, query)


def search_bytes(
    store: Store, revisions: Sequence[Manifest], photograph: bytes, label: str
) -> list[Match]:
    """Each series compares with its own detector and weights. `label` is for errors."""
    faces: dict[str, list[Crop]] = {}
    failures, matches, actors = [], [], read_actors(store)
    for detector in dict.fromkeys(manifest.recipe.tracking.detector for manifest in revisions):
        try:
            faces[detector] = faces_in(photograph, label, photograph_detector(store, detector))
        except PhotographError as error:
            failures.append(error)
    if failures and not faces:
        raise failures[0]
    for manifest in revisions:
        series = load_series(store, manifest)
        if not len(series.cast.tubes):
            continue
        searcher, match = Searcher(store, series), _matcher(manifest.series, series.cast, actors)
        for number, face in enumerate(faces.get(manifest.recipe.tracking.detector, []), start=1):
            found = searcher.like_photographs([face])
            matches += [match(number, person, similarity, "face") for person, similarity in found]
    return sorted(matches, key=lambda match: (match.face, -(match.similarity or 0)))


def search_name(store: Store, revisions: Sequence[Manifest], text: str) -> Found:
    """The people and actors whom a text names anywhere in the store, and who looks like them."""
    wanted = {manifest.series: manifest for manifest in revisions}
    heads = {name: wanted.get(name) or store.require(name) for name in store.series()}
    everything, actors = (
        {name: load_series(store, head) for name, head in heads.items()},
        read_actors(store),
    )
    known, actor_ids = _named(text, {name: s.cast for name, s in everything.items()}, actors)
    photographs = [
        crop
        for a, crops in read_photographs(store, actors).items()
        if a in actor_ids
        for crop in crops
    ]

    faces: dict[str, list[Floats]] = defaultdict(list)
    searchers = {
        name: Searcher(store, series)
        for name, series in everything.items()
        if known[name] or (name in wanted and len(series.cast.tubes))
    }
    for name, searcher in searchers.items():
        faces[everything[name].recipe.embedder_key] += map(searcher.whole_face, known[name])
    found = Found([])
    for name in filter(searchers.__contains__, wanted):
        cast, searcher = everything[name].cast, searchers[name]
        match = _matcher(name, cast, actors)
        found.matches.extend(match(1, person, None, how) for person, how in known[name].items())
        whole_faces = faces[everything[name].recipe.embedder_key]
        if not (whole_faces or photographs):
            found.not_compared.append(name)
        least = searcher.likeness.people_match
        alike = [pair for face in whole_faces for pair in searcher.like_person(face, least)]
        best = dict(sorted([*alike, *searcher.like_photographs(photographs)], key=itemgetter(1)))
        for person, similarity in best.items():
            is_someone_else = actor_ids and person in cast.links
            if person not in known[name] and not is_someone_else:
                found.matches.append(match(1, person, similarity, "face"))
    found.matches.sort(key=lambda match: -(match.similarity or np.inf))
    return found


def _named(
    text: str, casts: dict[str, Cast], actors: Actors
) -> tuple[dict[str, dict[str, FoundBy]], set[str]]:
    """By series, the people whom a text names or who share their actor; and those actors' ids.

    If it is nobody's id or whole name, it may be some words of a name.
    """
    people = {
        n: [p] if (p := cast.current.get(text)) else cast.called(text) for n, cast in casts.items()
    }
    actor_ids = {actor.actor_id for actor in actors.called(text)}
    if not (actor_ids or any(people.values())) and (words := set(as_name(text).casefold().split())):

        def having_words(names: dict[str, str]) -> list[str]:
            return [key for key, name in names.items() if words <= set(name.casefold().split())]

        people = {name: having_words(cast.names) for name, cast in casts.items()}
        actor_ids = set(having_words(actors.names))
    if not (actor_ids or any(people.values())):
        raise UnknownNameError(f"{text!r} is no person or actor in this store, and no file.")
    actor_ids |= {
        cast.links[p] for name, cast in casts.items() for p in people[name] if p in cast.links
    }
    known: dict[str, dict[str, FoundBy]] = {}
    for name, cast in casts.items():
        known[name] = {person: "link" for person, actor in cast.links.items() if actor in actor_ids}
        known[name].update(dict.fromkeys(people[name], "name"))
    return known, actor_ids


def _matcher(
    name: str, cast: Cast, actors: Actors
) -> Callable[[int, str, float | None, FoundBy], Match]:
    stretches, actor_names = appearances(cast), actors.names

    def match(face: int, person: str, similarity: float | None, how: FoundBy) -> Match:
        where = stretches.filter(pc.field("person_id") == person).drop_columns("person_id")
        known_as, actor = cast.names.get(person), actor_names.get(cast.links.get(person, ""))
        hidden = person in cast.hidden
        return Match(
            face, name, person, known_as, hidden, similarity, where.to_pylist(), how, actor
        )

    return match


def near_matches(store: Store, name: str, series: Series, person: str) -> list[NearMatch]:
    """The people, in any series of these weights, and unplaced tubes like this person."""
    searcher = Searcher(store, series)
    own = searcher.likeness
    centres = own.centres_of(person)
    found = []
    for other_name in store.series():
        manifest = store.require(other_name)
        if manifest.recipe.embedder_key == series.recipe.embedder_key:
            other = series if other_name == name else load_series(store, manifest)
            likeness = own if other_name == name else Searcher(store, other).likeness
            found += [
                NearMatch(
                    similarity,
                    other_name,
                    match,
                    f"person {other.cast.label(match)} of series {other_name}",
                )
                for match, similarity in likeness.ranked(centres, own.near)
                if match != person
            ]
    unplaced = series.cast.tubes.filter(pc.field("person_id").is_null())
    for episode, tubes in by_episode(unplaced).items():
        means = read_tube_means(store, series.episodes[episode], tubes)
        similarities = searcher.embedder.comparable(np.array(list(means.values()))) @ centres.T
        found += [
            NearMatch(similarity, name, tube, f"tube {tube} in {episode}, which has no person")
            for tube, similarity in zip(means, similarities.max(axis=1).tolist(), strict=True)
            if similarity >= own.near
        ]
    return sorted(found, key=lambda match: -match.similarity)
