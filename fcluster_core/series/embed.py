"""Embed one episode: from its stored crops to its stored embeddings."""

import math
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from threading import Lock

import numpy as np

from fcluster_core.embedding.embedded import Embedded
from fcluster_core.embedding.embedder import Embedder
from fcluster_core.embedding.models import build_embedder
from fcluster_core.embedding.sampling import embed_enough
from fcluster_core.errors import FclusterError
from fcluster_core.runtime.device import choose_device
from fcluster_core.runtime.progress import Advance, stage
from fcluster_core.series.prepare import Prepared
from fcluster_core.series.split import split_mixed_tubes
from fcluster_core.settings import DeviceName
from fcluster_core.store.episodes import CROP_GROUP_ROWS, read_crops, write_embeddings
from fcluster_core.store.integrity import is_whole
from fcluster_core.store.kinds import EpisodeFile
from fcluster_core.store.manifest import Episode, Recipe
from fcluster_core.store.models import load_embedder
from fcluster_core.store.store import Store
from fcluster_core.tubes.crops import Crop

_one_at_a_time = Lock()
"""An embedding fills the device, and the network is built only once."""


def embed_crops(
    store: Store, series: str, episode: str, record: Episode, recipe: Recipe, device: DeviceName
) -> Episode:
    """Return the record with its embeddings, which are made only if the store lacks them.

    Tubes are split only at their first embedding. Later, corrections may refer to them.
    """
    with _one_at_a_time:
        return _embed(store, series, episode, record, recipe, device)


def warm_up(store: Store, prepared: Prepared, device: DeviceName) -> None:
    """Build the network before it is needed. Any fault is left for `embed_crops` to report."""
    recipe, weights = prepared.recipe, prepared.weights
    with _one_at_a_time, suppress(FclusterError, OSError):
        if weights:
            embedder = build_embedder(recipe.model, weights, choose_device(device))
        else:
            embedder = load_embedder(store, recipe, choose_device(device))
        embedder.comparable(np.zeros((0, embedder.embedding_size), np.float32))


def _embed(
    store: Store, series: str, episode: str, record: Episode, recipe: Recipe, device: DeviceName
) -> Episode:
    is_new = record.embedder_key is None
    record = record.model_copy(update={"embedder_key": recipe.embedder_key})
    path = record.path_for(EpisodeFile.EMBEDDINGS, series, episode)
    if not is_whole(store, path):
        store.initialise()
        embedder = load_embedder(store, recipe, choose_device(device))

        with stage(f"Embedding {episode}", record.tubes) as advance:
            batches = _batches(read_crops(store, record), embedder, advance)
            write_embeddings(store, path, embedder.embedding_size, batches)
    record = record.model_copy(update={"files": {**record.files, EpisodeFile.EMBEDDINGS: path}})
    if not is_new:
        return record
    embedder = load_embedder(store, recipe, choose_device(device))
    return split_mixed_tubes(store, series, episode, record, embedder)


def _batches(
    stored: Iterator[tuple[list[str], list[Crop]]], embedder: Embedder, advance: Advance
) -> Iterator[tuple[list[str], list[int], Embedded]]:
    """The tube ids, frames and embeddings of each stored group of crops."""
    done = 0
    while groups := list(islice(stored, math.ceil(embedder.batch_size / CROP_GROUP_ROWS))):
        ids = np.concatenate([ids for ids, _ in groups])
        crops = [crop for _, crops in groups for crop in crops]
        rows, embedded = embed_enough(embedder, crops, np.unique(ids, return_inverse=True)[1])
        for group_ids, _ in groups:
            is_own = np.isin(ids[rows], group_ids)
            frames = [crops[row].frame for row in rows[is_own]]
            yield ids[rows[is_own]].tolist(), frames, embedded.taken(is_own)
            advance(done := done + len(set(group_ids)))
