"""Find people in the store by their faces."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

import numpy as np
import pyarrow.compute as pc

from fcluster_core.cast.likeness import Likeness
from fcluster_core.cast.model import by_episode
from fcluster_core.cast.tables import appearances
from fcluster_core.errors import FclusterError, PhotographError
from fcluster_core.io.sources import find_photographs, open_source
from fcluster_core.io.urls import public_url
from fcluster_core.runtime.device import choose_device
from fcluster_core.settings import TrackingSettings
from fcluster_core.store.detectors import load_detector
from fcluster_core.store.episodes import read_tube_means
from fcluster_core.store.gallery import read_gallery
from fcluster_core.store.manifest import Manifest, Recipe
from fcluster_core.store.models import load_embedder
from fcluster_core.store.series import Series, load_series
from fcluster_core.store.store import Store
from fcluster_core.tubes.crops import Crop
from fcluster_core.tubes.detector import Detector
from fcluster_core.tubes.photograph import photograph_faces

MIN_FACE_PX = 40
"""A smaller face in a photograph is a bystander, and too poor to search with."""


@dataclass(frozen=True)
class Match:
    """A person whom a photograph's face shows. Faces count from 1, the largest first."""

    face: int
    series: str
    person_id: str
    person_name: str | None
    hidden: bool
    similarity: float
    appearances: list[dict[str, object]]


@dataclass(frozen=True)
class NearMatch:
    """A person of some series, or a tube without a person, who resembles a given person."""

    similarity: float
    series: str
    subject: str
    """The id of the person or tube."""
    description: str


class Searcher:
    """One series' people, with its model."""

    def __init__(self, store: Store, series: Series) -> None:
        self.embedder = load_embedder(store, series.recipe, choose_device("cpu"))
        self.likeness = Likeness.of(read_gallery(store, series), self.embedder)

    def ranked(self, face: Crop) -> list[tuple[str, float]]:
        """The people who match a face."""
        vector = self.embedder.comparable(self.embedder.embed([face]).embeddings)
        return self.likeness.ranked(vector, self.likeness.match)


def photograph_detector(store: Store, recipe: Recipe) -> Detector:
    """The series' own detector, so that a photograph is cropped as its tubes were."""
    settings = TrackingSettings(detector=recipe.tracking.detector, min_face_px=MIN_FACE_PX)
    return load_detector(store, settings)


def read_photograph(url: str, detector: Detector) -> list[Crop]:
    """The faces in a photograph at a path or URL, the largest first."""
    with open_source(url) as file:
        return _faces_in(file.read(), public_url(url), detector)


def _faces_in(data: bytes, label: str, detector: Detector) -> list[Crop]:
    try:
        return photograph_faces(data, detector)
    except FclusterError as error:
        raise PhotographError(f"{label}: {error}.") from error


def search(store: Store, revisions: Sequence[Manifest], photograph: str) -> list[Match]:
    """Search with a photograph at a path or URL."""
    with open_source(photograph) as file:
        return search_bytes(store, revisions, file.read(), public_url(photograph))


def search_bytes(
    store: Store, revisions: Sequence[Manifest], photograph: bytes, label: str
) -> list[Match]:
    """Each series compares with its own detector and weights. `label` is for errors."""
    faces: dict[str, list[Crop]] = {}
    failures, matches = [], []
    for detector, recipe in {m.recipe.tracking.detector: m.recipe for m in revisions}.items():
        try:
            faces[detector] = _faces_in(photograph, label, photograph_detector(store, recipe))
        except PhotographError as error:
            failures.append(error)
    if failures and not faces:
        raise failures[0]
    for manifest in revisions:
        name, series = manifest.series, load_series(store, manifest)
        if not len(series.cast.tubes):
            continue
        searcher, cast, stretches = Searcher(store, series), series.cast, appearances(series.cast)
        for number, face in enumerate(faces.get(manifest.recipe.tracking.detector, []), start=1):
            for person, similarity in searcher.ranked(face):
                where = stretches.filter(pc.field("person_id") == person).drop_columns("person_id")
                known_as, hidden = cast.names.get(person), person in cast.hidden
                matches.append(
                    Match(number, name, person, known_as, hidden, similarity, where.to_pylist())
                )
    return sorted(matches, key=lambda match: (match.face, -match.similarity))


def names_from_folder(
    store: Store, series: Series, folder: str
) -> tuple[dict[str, str], list[str]]:
    """Names by person, from photographs named after them, and what could not be used and why."""
    photographs = find_photographs(folder)
    searcher, detector = Searcher(store, series), photograph_detector(store, series.recipe)
    claims: dict[str, set[str]] = defaultdict(set)
    problems = []
    for path, url in photographs.items():
        name = PurePosixPath(path).parts[0] if "/" in path else PurePosixPath(path).stem
        try:
            faces = read_photograph(url, detector)
        except FclusterError as error:
            problems.append(str(error))
            continue
        if len(faces) > 1:
            problems.append(f"{path}: it shows {len(faces)} faces; crop it to one.")
        elif ranked := [p for p, _ in searcher.ranked(faces[0]) if p not in series.cast.hidden]:
            claims[ranked[0]].add(name)
        else:
            problems.append(f"{path}: nobody in the series matches.")
    names = {}
    for person, claimed in claims.items():
        rivals = claimed | ({series.cast.names[person]} if person in series.cast.names else set())
        if len(rivals) > 1:
            problems.append(
                f"{person} is left as it is: it would be both {' and '.join(sorted(rivals))}."
            )
        else:
            names[person] = claimed.pop()
    return names, problems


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
