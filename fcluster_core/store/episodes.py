"""The immutable files of one episode: shots, faces, tubes, crops and embeddings."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain

import numpy as np
import pyarrow as pa

from fcluster_core.arrays import Floats, Ints
from fcluster_core.cast.succession import times_and_boxes
from fcluster_core.embedding.embedded import Embedded, tube_means
from fcluster_core.runtime.cores import map_ahead
from fcluster_core.store import schemas
from fcluster_core.store.kinds import EpisodeFile
from fcluster_core.store.manifest import Episode
from fcluster_core.store.parquet import (
    appending,
    from_halves,
    read_groups,
    read_table,
    to_column,
    to_halves,
    to_matrix,
    write_table,
)
from fcluster_core.store.store import Store
from fcluster_core.tubes.boxes import BOX, sides
from fcluster_core.tubes.crops import Crop
from fcluster_core.tubes.forgotten import BoxTrack
from fcluster_core.tubes.tube import Tube
from fcluster_core.video.alignment import Miniatures
from fcluster_core.video.shots import Shot, signature_miniature

CROP_GROUP_ROWS = 64
"""Small row groups let a few tubes be read without the rest. One is also a batch to embed."""
FACE_GROUP_ROWS = 65_536


@contextmanager
def tube_writer(
    store: Store, paths: dict[EpisodeFile, str]
) -> Iterator[Callable[[str, Tube], None]]:
    """Stream tubes, by id, into the `faces` and `crops` files."""
    with (
        appending(store, paths[EpisodeFile.FACES], schemas.FACES, FACE_GROUP_ROWS) as add_faces,
        appending(store, paths[EpisodeFile.CROPS], schemas.CROPS, CROP_GROUP_ROWS) as add_crops,
    ):

        def add(tube_id: str, tube: Tube) -> None:
            ids = [tube_id] * len(tube.frames)
            columns = [ids, tube.frames, tube.times_s, *tube.boxes.T, tube.scores, tube.detected]
            add_faces(pa.table(columns, names=schemas.FACES.names))
            add_crops(crop_rows(tube_id, tube.crops))

        yield add


def crop_rows(tube_id: str, crops: Sequence[Crop]) -> pa.Table:
    """A tube's rows of `crops`. The best of them also has a small portrait."""
    best = max(crops, key=lambda crop: crop.merit)
    rows = [
        {
            "tube_id": tube_id,
            "frame": crop.frame,
            "jpeg": crop.jpeg,
            "box": crop.box.tolist(),
            "landmarks": crop.landmarks.ravel().tolist(),
            "score": crop.score,
            "portrait": crop.portrait() if crop is best else None,
            "outfit": crop.outfit,
        }
        for crop in crops
    ]
    return pa.Table.from_pylist(rows, schemas.CROPS)


def read_crops(
    store: Store, episode: Episode, tubes: Collection[str] | None = None
) -> Iterator[tuple[list[str], list[Crop]]]:
    """Batches of crops in stored order, each crop with its tube's id. No batch splits a tube."""
    columns = [name for name in schemas.CROPS.names if name != "portrait"]
    for table in read_groups(store, episode.files[EpisodeFile.CROPS], columns, tubes):
        boxes, landmarks = to_matrix(table["box"]), to_matrix(table["landmarks"]).reshape(-1, 5, 2)
        frames, jpegs, scores = (table[name].to_pylist() for name in ("frame", "jpeg", "score"))
        crops = map(Crop, frames, jpegs, boxes, landmarks, scores, _outfits(table))
        yield table["tube_id"].to_pylist(), list(crops)


def read_embedded_crops(
    store: Store, episode: Episode, tubes: Collection[str]
) -> Iterator[list[Crop]]:
    """Batches of the crops that `read_embedded` has rows for, in the same order."""
    keys = read_table(store, episode.files[EpisodeFile.EMBEDDINGS], ["tube_id", "frame"])
    embedded = set(zip(*keys.to_pydict().values(), strict=True))
    for ids, crops in read_crops(store, episode, tubes):
        yield [c for tube, c in zip(ids, crops, strict=True) if (tube, c.frame) in embedded]


def read_outfits(
    store: Store, episode: Episode, tubes: Collection[str]
) -> tuple[list[str], Floats, Floats, list[bytes | None]]:
    """For each crop of these tubes, at least one: its tube's id, face size, score and outfit."""
    columns = ["tube_id", "box", "score", "outfit"]
    table = pa.concat_tables(read_groups(store, episode.files[EpisodeFile.CROPS], columns, tubes))
    sizes = sides(to_matrix(table["box"])).max(axis=1)
    return table["tube_id"].to_pylist(), sizes, table["score"].to_numpy(), _outfits(table)


def _outfits(crops: pa.Table) -> list[bytes | None]:
    """Crops of format 1 have no such column."""
    return crops["outfit"].to_pylist() if "outfit" in crops.column_names else [None] * len(crops)


def read_portraits(store: Store, episode: Episode, tubes: Collection[str]) -> dict[str, bytes]:
    """A small JPEG of each of these tubes."""
    groups = read_groups(store, episode.files[EpisodeFile.CROPS], ["tube_id", "portrait"], tubes)
    return {
        row["tube_id"]: row["portrait"] for group in groups for row in group.drop_null().to_pylist()
    }


def write_embeddings(
    store: Store, path: str, size: int, batches: Iterable[tuple[list[str], list[int], Embedded]]
) -> None:
    """Write batches of tube ids, frames and their embeddings of `size` numbers."""
    schema = schemas.embeddings(size).append(schemas.FEATURES)
    with appending(store, path, schema) as append:
        for ids, frames, batch in batches:
            columns = [
                ids,
                frames,
                batch.quality,
                to_column(batch.embeddings),
                to_halves(batch.features),
            ]
            append(pa.table(columns, names=schema.names))


def read_embedded(
    store: Store, wanted: Sequence[tuple[Episode, Collection[str]]]
) -> tuple[list[str], Ints, Embedded]:
    """Some tubes of some episodes, in stored order: their ids, each crop's tube, and its rows."""

    def read(episode: Episode, tubes: Collection[str]) -> tuple[list[str], Floats, Floats, Floats]:
        rows = pa.concat_tables(
            read_groups(store, episode.files[EpisodeFile.EMBEDDINGS], None, tubes)
        )
        vectors = to_matrix(rows["embedding"]), from_halves(rows["features"])
        return rows["tube_id"].to_pylist(), *vectors, rows["quality"].to_numpy()

    ids, *columns = zip(*map_ahead(lambda pair: read(*pair), wanted, per_thread=1), strict=True)
    embedded = Embedded(*(np.concatenate(columns.pop(0)) for _ in range(3)))
    pa.default_memory_pool().release_unused()  # Arrow would keep a second copy's worth
    return *_number_tubes(list(chain(*ids))), embedded


def read_tube_means(store: Store, episode: Episode, tubes: Collection[str]) -> dict[str, Floats]:
    """The mean base embedding of each of these tubes."""
    means: dict[str, Floats] = {}
    columns = ["tube_id", "quality", "embedding"]
    for table in read_groups(store, episode.files[EpisodeFile.EMBEDDINGS], columns, tubes):
        ids, tube_of_crop = _number_tubes(table["tube_id"].to_pylist())
        vectors = tube_means(
            to_matrix(table["embedding"]), tube_of_crop, table["quality"].to_numpy()
        )
        means.update(zip(ids, vectors, strict=True))
    return means


def read_boxes(store: Store, episode: Episode, tubes: Collection[str] | None = None) -> pa.Table:
    """The columns of `faces` that say when and where each tube is."""
    columns = ["tube_id", "frame", "time_s", *BOX]
    if tubes is None:
        return read_table(store, episode.files[EpisodeFile.FACES], columns)
    groups = read_groups(store, episode.files[EpisodeFile.FACES], columns, tubes)
    return pa.concat_tables([schemas.FACES.empty_table().select(columns), *groups])


def read_box_tracks(
    store: Store, episode: Episode, tubes: Collection[str] | None = None
) -> dict[str, BoxTrack]:
    """The times and boxes of each tube, in stored order."""
    faces = read_boxes(store, episode, tubes)
    if not len(faces):
        return {}
    ids, tube_of_row = _number_tubes(faces["tube_id"].to_pylist())
    starts = 1 + np.flatnonzero(np.diff(tube_of_row))
    columns = (*times_and_boxes(faces), faces["frame"].to_numpy())
    parts = zip(ids, *(np.split(column, starts) for column in columns), strict=True)
    return {
        tube: BoxTrack(times_s, boxes, int(frames[0])) for tube, times_s, boxes, frames in parts
    }


def write_shots(store: Store, path: str, shots: Sequence[Shot]) -> None:
    """Write an episode's shots, with their keyframes."""
    rows = [
        vars(shot)
        | {"keyframe_times_s": shot.keyframes.times_s, "keyframes": shot.keyframes.pixels.tobytes()}
        for shot in shots
    ]
    write_table(store, path, pa.Table.from_pylist(rows, schemas.STORED_SHOTS), schemas.STORED_SHOTS)


def read_shots(store: Store, episode: Episode) -> list[Shot]:
    """Shots that were stored without keyframes, as in format 1, get their signature as one."""
    shots = []
    for row in read_table(store, episode.files[EpisodeFile.SHOTS]).to_pylist():
        times_s, pixels = row.pop("keyframe_times_s", None), row.pop("keyframes", None)
        if times_s is None:
            times_s, pixels = [row["start_s"]], signature_miniature(row["signature"])
        shots.append(Shot(**row, keyframes=Miniatures.from_bytes(times_s, pixels)))
    return shots


def _number_tubes(ids: list[str]) -> tuple[list[str], Ints]:
    numbers: dict[str, int] = {}
    tube_of_crop = np.array([numbers.setdefault(tube_id, len(numbers)) for tube_id in ids])
    return list(numbers), tube_of_crop
