"""Comparing faces with a series' people: those of photographs, and those of other people."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import PurePosixPath

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fcluster_core.arrays import Floats
from fcluster_core.cast.likeness import Likeness, whole_faces
from fcluster_core.errors import FclusterError, PhotographError
from fcluster_core.io.inputs import find_photographs
from fcluster_core.io.sources import read_source
from fcluster_core.io.urls import public_url
from fcluster_core.runtime.device import choose_device
from fcluster_core.settings import DetectorName, TrackingSettings
from fcluster_core.store.detectors import load_detector
from fcluster_core.store.gallery import read_gallery
from fcluster_core.store.models import load_embedder
from fcluster_core.store.series import Series
from fcluster_core.store.store import Store
from fcluster_core.tubes.crops import Crop
from fcluster_core.tubes.detector import Detector
from fcluster_core.tubes.photograph import photograph_faces

MIN_FACE_PX = 40
"""A smaller face in a photograph is a bystander, and too poor to search with."""


class Searcher:
    """One series' people, with its model."""

    def __init__(self, store: Store, series: Series) -> None:
        self.embedder = load_embedder(store, series.recipe, choose_device("cpu"))
        self.gallery, self._cast = read_gallery(store, series), series.cast
        self.likeness = Likeness.of(self.gallery, self.embedder)

    def vectors(self, faces: list[Crop]) -> Floats:
        """A row for each of some faces, to compare with the people."""
        return self.embedder.comparable(self.embedder.embed(faces).embeddings)

    def whole_face(self, person: str) -> Floats:
        """One vector for a person, to compare with the people of any series of these weights."""
        return self._whole_faces[self.gallery.people.index(person)]

    def like_person(self, whole_face: Floats, least: float) -> list[tuple[str, float]]:
        """The people who are at least this similar to another, each with their similarity."""
        similarities = self._whole_faces @ whole_face
        rows = np.flatnonzero(similarities >= least)
        return [(self.gallery.people[row], float(similarities[row])) for row in rows]

    def like_photographs(self, faces: list[Crop]) -> list[tuple[str, float]]:
        """The people who match any of some faces, the nearest first."""
        return self.likeness.ranked(self.vectors(faces), self.likeness.match) if faces else []

    @cached_property
    def _whole_faces(self) -> Floats:
        if not self.gallery.people:
            return self.likeness.centres
        tubes = self._cast.tubes
        quality = tubes["quality"].take(pc.index_in(pa.array(self.gallery.tubes), tubes["tube_id"]))
        vectors = self.embedder.comparable(self.gallery.vectors)
        return whole_faces(
            vectors, self.gallery.person_of_exemplar, quality.fill_null(1).to_numpy()
        )


def photograph_detector(store: Store, detector: DetectorName) -> Detector:
    """With a series' own detector, a photograph is cropped as its tubes were."""
    return load_detector(store, TrackingSettings(detector=detector, min_face_px=MIN_FACE_PX))


def faces_in(data: bytes, label: str, detector: Detector) -> list[Crop]:
    """The faces in a photograph, the largest first. `label` is for errors."""
    try:
        return photograph_faces(data, detector)
    except FclusterError as error:
        raise PhotographError(f"{label}: {error}.") from error


def only_face(url: str, label: str, detector: Detector) -> Crop:
    """The face in a photograph at a path or URL, which must show just one."""
    faces = faces_in(read_source(url), public_url(url), detector)
    if len(faces) > 1:
        raise PhotographError(f"{label} shows {len(faces)} faces; crop it to one.")
    return faces[0]


def named_faces(
    folder: str, detector: Detector, problems: list[str]
) -> Iterator[tuple[str, str, Crop]]:
    """The path, name and face of each photograph like `Ann Lee.jpg` or `Ann Lee/1.jpg`.

    `problems` gets a sentence on each that cannot be used.
    """
    for path, url in find_photographs(folder).items():
        name = PurePosixPath(path).parts[0] if "/" in path else PurePosixPath(path).stem
        try:
            yield path, name, only_face(url, path, detector)
        except FclusterError as error:
            problems.append(str(error))
