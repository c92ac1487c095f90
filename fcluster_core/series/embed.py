"""Embed one episode: from its stored crops to its stored embeddings."""

import math
from collections.abc import Iterator
from itertools import islice

from fcluster_core.embedding.embedded import Embedded
from fcluster_core.runtime.device import choose_device
from fcluster_core.runtime.progress import stage
from fcluster_core.series.split import split_mixed_tubes
from fcluster_core.settings import DeviceName
from fcluster_core.store.episodes import CROP_GROUP_ROWS, read_crops, write_embeddings
from fcluster_core.store.integrity import is_whole
from fcluster_core.store.kinds import EpisodeFile
from fcluster_core.store.manifest import Episode, Recipe
from fcluster_core.store.models import load_embedder
from fcluster_core.store.store import Store


def embed_crops(
    store: Store, series: str, episode: str, record: Episode, recipe: Recipe, device: DeviceName
) -> Episode:
    """Return the record with its embeddings, which are made only if the store lacks them.

    Tubes are split only at their first embedding. Later, corrections may refer to them.
    """
    is_new = record.embedder_key is None
    record = record.model_copy(update={"embedder_key": recipe.embedder_key})
    path = record.path_for(EpisodeFile.EMBEDDINGS, series, episode)
    if not is_whole(store, path):
        store.initialise()
        embedder = load_embedder(store, recipe, choose_device(device))

        def batches() -> Iterator[tuple[list[str], list[int], Embedded]]:
            done = 0
            stored = read_crops(store, record)
            while groups := list(islice(stored, math.ceil(embedder.batch_size / CROP_GROUP_ROWS))):
                embedded, end = embedder.embed([crop for _, crops in groups for crop in crops]), 0
                for ids, crops in groups:
                    end += len(ids)
                    yield ids, [crop.frame for crop in crops], embedded.rows(end - len(ids), end)
                    advance(done := done + len(set(ids)))

        with stage(f"Embedding {episode}", record.tubes) as advance:
            write_embeddings(store, path, embedder.embedding_size, batches())
    record = record.model_copy(update={"files": {**record.files, EpisodeFile.EMBEDDINGS: path}})
    if not is_new:
        return record
    embedder = load_embedder(store, recipe, choose_device(device))
    return split_mixed_tubes(store, series, episode, record, embedder)
