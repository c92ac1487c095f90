"""Read what the footage says about the tubes of a clustering, beyond their faces."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import groupby
from operator import itemgetter
from typing import Any

import numpy as np

from fcluster_core.clustering.context import Context, outfit_vectors
from fcluster_core.errors import CorruptFileError
from fcluster_core.scenes.sequences import find_sequences
from fcluster_core.store.detectors import detector_thresholds
from fcluster_core.store.episodes import read_outfits, read_shots
from fcluster_core.store.manifest import Episode
from fcluster_core.store.series import Series
from fcluster_core.store.store import Store


def read_context(
    store: Store, series: Series, tube_ids: Sequence[str], episodes: Collection[str]
) -> Context:
    """`tube_ids` are in order of episode. Only the tubes of `episodes` have a context."""
    columns = ["tube_id", "episode", "shot", "start_s"]
    rows = series.cast.where("tube_id", tube_ids).select(columns).to_pylist()
    by_id = {row["tube_id"]: row for row in rows}
    parts, clear = [], detector_thresholds(series.recipe.tracking).clear
    for name, tubes in groupby(map(by_id.__getitem__, tube_ids), itemgetter("episode")):
        some, episode = list(tubes), series.episodes[name]
        context = _of_episode(store, episode, some, clear) if name in episodes else None
        parts.append(context or Context.unknown(len(some)))
    return Context.joined(parts)


def _of_episode(
    store: Store, episode: Episode, tubes: list[dict[str, Any]], clear_score: float
) -> Context | None:
    numbers = {tube["tube_id"]: number for number, tube in enumerate(tubes)}
    try:
        ids, sizes, scores, outfits = read_outfits(store, episode, list(numbers))
        sequences = find_sequences(read_shots(store, episode))
    except (FileNotFoundError, CorruptFileError):
        return None  # The run has reported the loss, and the embeddings are enough to cluster.
    tube_of_crop = np.array([numbers[tube] for tube in ids])
    start_s, shots = (np.array([tube[key] for tube in tubes]) for key in ("start_s", "shot"))
    vectors = (
        outfit_vectors([outfit for outfit in outfits if outfit], tube_of_crop)
        if all(outfits)
        else np.zeros((len(tubes), 1))
    )
    face_px = np.bincount(tube_of_crop, sizes) / np.bincount(tube_of_crop)
    context = Context.of_episode(face_px, start_s, shots, sequences[shots], vectors)
    return replace(context, is_clear=np.bincount(tube_of_crop, scores >= clear_score) > 0)
