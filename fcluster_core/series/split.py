"""Split the tubes of a newly embedded episode that hold two people."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from fcluster_core.cast.model import TUBES
from fcluster_core.embedding.disagreement import disagreements
from fcluster_core.embedding.embedder import Embedder
from fcluster_core.store.episodes import tube_writer
from fcluster_core.store.kinds import EpisodeFile
from fcluster_core.store.manifest import Episode
from fcluster_core.store.parquet import appending, opened, read_groups, to_matrix, write_table
from fcluster_core.store.store import Store
from fcluster_core.store.tubes import read_tubes, with_splits, write_tubes
from fcluster_core.tubes.tube import Tube
from fcluster_core.tubes.version import make_tube_id


def split_mixed_tubes(
    store: Store, series: str, episode: str, record: Episode, embedder: Embedder
) -> Episode:
    """Return the record as it is, or one of new files in which those tubes are two.

    The change lies somewhere between two crops, so neither part gets the frames between them.
    """
    splits = _find_splits(store, record, embedder)
    if not splits:
        return record
    new = record.model_copy(update={"splits": splits, "tubes": record.tubes + len(splits)})
    files = {kind: new.path_for(kind, series, episode) for kind in record.files}
    owners: dict[tuple[str, int], str] = {}

    def named() -> Iterator[tuple[str, Tube]]:
        for whole in read_tubes(store, record):
            parts = {make_tube_id(str(new.tracking_key), t): t for t in with_splits([whole], new)}
            old = make_tube_id(str(new.tracking_key), whole)
            owners.update(((old, c.frame), name) for name, t in parts.items() for c in t.crops)
            yield from parts.items()

    with tube_writer(store, files) as write:
        tubes = write_tubes(write, episode, named())
    write_table(store, files[EpisodeFile.TUBES], tubes, TUBES)
    _relabel(store, record.files[EpisodeFile.EMBEDDINGS], files[EpisodeFile.EMBEDDINGS], owners)
    store.write(files[EpisodeFile.SHOTS], store.read(record.files[EpisodeFile.SHOTS]))
    new = new.model_copy(update={"files": files})
    store.write(files[EpisodeFile.DONE], new.as_tracked().model_dump_json().encode())
    return new


def _find_splits(store: Store, record: Episode, embedder: Embedder) -> dict[str, tuple[int, int]]:
    splits = {}
    columns = ["tube_id", "frame", "quality", "embedding"]
    for group in read_groups(store, record.files[EpisodeFile.EMBEDDINGS], columns):
        ids, frames = group["tube_id"].to_pylist(), group["frame"].to_pylist()
        tube_of_crop = np.unique(ids, return_inverse=True)[1]
        vectors = embedder.comparable(to_matrix(group["embedding"]))
        for found in disagreements(
            vectors, tube_of_crop, group["quality"].to_numpy(), embedder.prior
        ):
            if found.is_sure:
                splits[ids[found.before[0]]] = frames[found.before[-1]], frames[found.after[0]]
    return splits


def _relabel(store: Store, source: str, path: str, owners: dict[tuple[str, int], str]) -> None:
    """Copy embeddings with each row's new tube, and without the rows that have none.

    `owners` gives the new tube by the old one and the frame.
    """
    with opened(store, source) as parquet:
        schema = parquet.schema_arrow
    with appending(store, path, schema) as append:
        for group in read_groups(store, source):
            keys = zip(group["tube_id"].to_pylist(), group["frame"].to_pylist(), strict=True)
            column = pa.array(map(owners.get, keys), pa.string())
            append(group.set_column(0, "tube_id", column).filter(column.is_valid()))
