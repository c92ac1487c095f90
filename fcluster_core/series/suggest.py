"""Suggesting actors for a series' people. Only an operator makes a link.

Of the other series, only the few faces of their linked people are read, and no revision.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from fcluster_core.advice import command
from fcluster_core.cast.actors import Actors
from fcluster_core.cast.binding import must_differ
from fcluster_core.cast.likeness import whole_faces
from fcluster_core.cast.model import Cast
from fcluster_core.cast.tables import appearances, people
from fcluster_core.store.actors import read_actors, read_photographs
from fcluster_core.store.parquet import from_halves
from fcluster_core.store.role_faces import read_role_faces
from fcluster_core.store.series import Series
from fcluster_core.store.store import Store
from fcluster_core.tubes.crops import Crop

if TYPE_CHECKING:
    from fcluster_core.series.faces import Searcher

Match = tuple[float, str, str, str | None]
"""A similarity, a person, an actor, and the series that the actor's face is known from."""
EACH = 3
"""The most suggestions for one person."""
COMPANY = 2
"""Where two series share this many actors they probably share more, so a weaker match will do."""


@dataclass(frozen=True)
class Suggestion:
    """An actor who may play a person."""

    person_id: str
    person_name: str | None
    actor_id: str
    actor_name: str
    similarity: float
    known_from: str | None
    """The series in which the actor looks most like them, or None for a photograph."""
    is_weak: bool
    """Whether they are suggested only because the two series share other actors."""

    @property
    def sentence(self) -> str:
        """For the operator."""
        person = f"{self.person_id} ({self.person_name})" if self.person_name else self.person_id
        source = f"in {self.known_from}" if self.known_from else "a photograph"
        return f"{person} may be {self.actor_name} (similarity {self.similarity:.2f}, {source})."


@dataclass(frozen=True)
class Suggested:
    """The suggestions, by the person's screen time and then the likeliest first."""

    suggestions: list[Suggestion] = field(default_factory=list)
    not_compared: list[str] = field(default_factory=list)
    """The series whose actors' faces could not be used."""

    @property
    def warning(self) -> str | None:
        """For the operator, if any series was left out."""
        if not self.not_compared:
            return None
        return (
            f"The actors' faces in {', '.join(self.not_compared)} were not compared, because the "
            "weights differ. Photographs serve every series: "
            f"see {command('actors --from', 'add-actor-photographs')}."
        )


def suggest_actors(store: Store, name: str, series: Series) -> Suggested:
    """For the visible people who have no link."""
    actors, cast = read_actors(store), series.cast
    order = people(cast, appearances(cast))["person_id"].to_pylist()
    if not (actors.by_id and order):
        return Suggested()
    result, known = Suggested(), {}
    for other, faces in read_role_faces(store).items():
        if other != name and len(faces):
            if faces["embedder_key"][0].as_py() == series.recipe.embedder_key:
                known[other] = faces
            else:
                result.not_compared.append(other)
    photographs = read_photographs(store, actors)
    if not (known or photographs):
        return result

    from fcluster_core.series.faces import Searcher  # This loads torch.

    searcher = Searcher(store, series)
    matches = sorted(_matches(searcher, known, photographs), key=lambda match: -match[0])
    candidates = _by_person(cast, actors, matches, searcher.likeness.people_match)
    differ = must_differ(cast, series.recipe.clustering.min_shared_frames)
    for person in filter(candidates.__contains__, order):
        # An actor who plays someone else here is not suggested.
        taken = {actor for other, actor in cast.links.items() if differ(person, other)}
        free = [found for actor, found in candidates[person].items() if actor not in taken]
        result.suggestions.extend(free[:EACH])
    return result


def _by_person(
    cast: Cast, actors: Actors, matches: Iterable[Match], sure: float
) -> dict[str, dict[str, Suggestion]]:
    """The first match of each person and actor that no operator has settled."""
    candidates: dict[str, dict[str, Suggestion]] = defaultdict(dict)
    for value, person, actor, source in matches:
        is_settled = person in cast.links or (person, actor) in cast.unlinked
        if actor in actors.by_id and not is_settled:
            is_weak = source is not None and value < sure
            called = cast.names.get(person), actor, actors.by_id[actor].actor_name
            candidates[person].setdefault(
                actor, Suggestion(person, *called, value, source, is_weak)
            )
    return candidates


def _matches(
    searcher: "Searcher", known: Mapping[str, pa.Table], photographs: Mapping[str, list[Crop]]
) -> Iterator[Match]:
    likeness, sure = searcher.likeness, searcher.likeness.people_match
    for series, faces in known.items():
        vectors = searcher.embedder.comparable(from_halves(faces["mean"]).astype(np.float32))
        _, firsts, people = np.unique(
            faces["person_id"].to_pylist(), return_index=True, return_inverse=True
        )
        roles = whole_faces(vectors, people, faces["quality"].to_numpy())
        found = [
            (value, person, actor, series)
            for actor, face in zip(faces["actor_id"].take(firsts).to_pylist(), roles, strict=True)
            for person, value in searcher.like_person(face, (likeness.match + sure) / 2)
        ]
        matches = [match for match in found if match[0] >= sure]
        yield from found if len({actor for _, _, actor, _ in matches}) >= COMPANY else matches
    for actor, crops in photographs.items():
        yield from (
            (value, person, actor, None) for person, value in searcher.like_photographs(crops)
        )
