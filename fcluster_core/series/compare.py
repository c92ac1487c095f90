"""Compare two tubes, people or photographs; and train a metric on a user's labels."""

from collections.abc import Collection

import numpy as np
import torch

from fcluster_core.cast.exemplars import choose_exemplars
from fcluster_core.cast.model import by_episode
from fcluster_core.embedding.embedder import Embedder
from fcluster_core.errors import FclusterError
from fcluster_core.io.sources import is_file, open_source
from fcluster_core.io.urls import public_url
from fcluster_core.series.faces import only_face, photograph_detector
from fcluster_core.store import layout
from fcluster_core.store.episodes import read_embedded
from fcluster_core.store.kinds import SeriesFile
from fcluster_core.store.metrics import read_verifier, verifier_bytes
from fcluster_core.store.models import load_embedder
from fcluster_core.store.series import Series
from fcluster_core.store.store import Store
from fcluster_core.verification.calibration import Calibration
from fcluster_core.verification.comparison import Comparison
from fcluster_core.verification.faces import Faces
from fcluster_core.verification.labels import parse_labels, train_on_labels
from fcluster_core.verification.verifier import Verifier

CPU = torch.device("cpu")


def read_faces(
    store: Store, series: Series, tubes: Collection[str], embedder: Embedder
) -> tuple[list[str], Faces]:
    """Some tubes' unadapted embeddings, and their ids in that order."""
    wanted = by_episode(series.cast.where("tube_id", tubes)).items()
    ids, tube_of_crop, stored = read_embedded(
        store, [(series.episodes[e], some) for e, some in wanted]
    )
    return ids, Faces(embedder.comparable(stored.embeddings), tube_of_crop, stored.quality)


def compare(store: Store, series: Series, first: str, second: str) -> Comparison:
    """People are compared by the mean distance between their exemplars."""
    embedder = load_embedder(store, series.recipe, CPU)
    (ids_a, a), (ids_b, b) = (_side(store, series, text, embedder) for text in (first, second))
    faces = Faces(
        np.concatenate([a.embeddings, b.embeddings]),
        np.concatenate([a.tube_of_crop, b.tube_of_crop + len(ids_a)]),
        np.concatenate([a.quality, b.quality]),
    )
    # A tube is not compared with itself, which would bias the result towards its own person.
    distinct = np.array([[x != y for y in ids_b] for x in ids_a])
    pairs = np.argwhere(distinct if distinct.any() else ~distinct) + np.array([0, len(ids_a)])
    verifier = _verifier(store, series, embedder)
    if verifier.learned and None not in (*ids_a, *ids_b):
        method, calibration, distances = (
            "learned",
            verifier.calibration,
            verifier.learned.distances(faces, pairs),
        )
    else:
        method, calibration, distances = "cosine", verifier.cosine, faces.cosine(pairs)
    probability = calibration.probability(distance := float(distances.mean()))
    return Comparison(probability >= 0.5, probability, method, distance, calibration.threshold)


def _verifier(store: Store, series: Series, embedder: Embedder) -> Verifier:
    check, own = series.verification, series.attachments.get(SeriesFile.METRIC)
    paths = [own] if isinstance(own, str) else []
    if check and check.metric_from and check.method == "learned":
        paths.insert(0, layout.labelled_metric(check.metric_from))
    assumed = Calibration.assumed(embedder.prior)
    stored = (read_verifier(store, path, series.recipe) for path in paths)
    return next(filter(None, stored), Verifier(None, assumed, assumed))


def _side(
    store: Store, series: Series, text: str, embedder: Embedder
) -> tuple[list[str | None], Faces]:
    """The tubes that a tube id, a person or a photograph stands for. A photograph has no id."""
    cast = series.cast
    if len(cast.where("tube_id", [text])):
        tubes = [text]
    elif cast.knows(text):
        tubes = choose_exemplars(cast)[cast.person(text)]
    else:
        if not is_file(text):
            raise FclusterError(f"{text!r} is no tube or person of this series, and no file.")
        detector = photograph_detector(store, series.recipe.tracking.detector)
        seen = embedder.embed([only_face(text, public_url(text), detector)])
        return [None], Faces(
            embedder.comparable(seen.embeddings), np.zeros(1, np.int64), seen.quality
        )
    ids, faces = read_faces(store, series, tubes, embedder)
    return [*ids], faces


def train_labelled(
    store: Store, name: str, series: Series, labels_url: str, device: torch.device
) -> tuple[int, float, float]:
    """Store a metric trained on labels. Return the number of tubes, its AP and the cosine's."""
    with open_source(labels_url) as file:
        labels = parse_labels(
            file.read(), public_url(labels_url), set(series.cast.tubes["tube_id"].to_pylist())
        )
    ids, faces = read_faces(store, series, labels.tubes, load_embedder(store, series.recipe, CPU))
    random = np.random.default_rng(series.recipe.clustering.seed)
    verifier, learned_ap, cosine_ap = train_on_labels(
        faces, *labels.numbered(ids, random), device, random
    )
    store.initialise()
    store.write(layout.labelled_metric(name), verifier_bytes(verifier, series.recipe))
    if store.require(name).files.get(SeriesFile.TOMBSTONES) != series.attachments.get(
        SeriesFile.TOMBSTONES
    ):
        store.delete(layout.labelled_metric(name))
        raise FclusterError("A person was forgotten while the metric was trained. Train it again.")
    return len(ids), learned_ap, cosine_ap
