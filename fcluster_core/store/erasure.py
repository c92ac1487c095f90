"""Taking an episode or a person out of a series for good."""

from collections.abc import Collection
from dataclasses import replace
from itertools import groupby

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fcluster_core.cast.corrections import forget
from fcluster_core.cast.model import TUBES, by_episode, is_in, without_tubes
from fcluster_core.cast.succession import replace_episode, times_and_boxes
from fcluster_core.errors import FclusterError
from fcluster_core.store import layout, schemas
from fcluster_core.store.commits import Series
from fcluster_core.store.episodes import CROP_GROUP_ROWS, crop_rows, read_boxes, read_crops
from fcluster_core.store.manifest import Episode
from fcluster_core.store.parquet import appending, opened, read_groups, read_table, write_table
from fcluster_core.store.store import Store
from fcluster_core.store.tombstones import read_tombstones, tombstones_for, tombstones_key


def require_episode(series: Series, episode: str) -> Episode:
    """An episode that must be in the series."""
    if episode not in series.episodes:
        raise FclusterError(
            f"There is no episode {episode!r} in this series. `fcluster status` lists them."
        )
    return series.episodes[episode]


def without_episode(store: Store, name: str, series: Series, episode: str) -> Series:
    """The series less an episode, with a tombstone of its file's hash."""
    record = require_episode(series, episode)
    return replace(
        series,
        cast=replace_episode(series.cast, episode, TUBES.empty_table(), {})[0].settled(),
        episodes={other: e for other, e in series.episodes.items() if other != episode},
        removed={**series.removed, record.sha256: episode},
        attachments={kind: path for kind, path in series.attachments.items() if kind != "gallery"},
        purge=_leftovers(store, name, [episode]),
    )


def without_person(store: Store, name: str, series: Series, person_id: str) -> Series:
    """Write the person's episodes again without them, and return the series of those files."""
    purge = [
        *_leftovers(store, name, {*series.episodes, *_ever_tracked(store, name)}),
        layout.labelled_metric(name),
    ]
    tombstones = read_tombstones(store, series.attachments.get("tombstones"))
    episodes = dict(series.episodes)
    for episode, tubes in by_episode(series.cast.where("person_id", [person_id])).items():
        old = episodes[episode]
        places = read_boxes(store, old, tubes)
        for column, value in (("episode", episode), ("sha256", old.sha256)):
            places = places.append_column(column, pa.repeat(value, len(places)))
        tombstones = pa.concat_tables(
            [tombstones, places.select(tombstones.column_names).cast(tombstones.schema)]
        )
        key = tombstones_key(tombstones_for(tombstones, episode, old.sha256))
        episodes[episode] = _rewrite(store, name, episode, old, set(tubes), key)
    return replace(
        series,
        cast=forget(series.cast, person_id),
        episodes=episodes,
        attachments={"tombstones": tombstones},
        forgotten=tuple(p for p, living in series.cast.current.items() if living == person_id),
        purge=purge,
    )


def _ever_tracked(store: Store, name: str) -> list[str]:
    """The episodes that have crops, with those that no run has got as far as publishing."""
    return list(map(layout.partition_value, store.names(layout.partition("crops", name))))


def _leftovers(store: Store, name: str, episodes: Collection[str]) -> list[str]:
    """Files that no revision names but that may show the same faces, as after a run that died.

    They are listed before the commit: a writer at work on any of them then loses the race.
    """
    folders = [layout.rounds(name), layout.partition("reports", name), *layout.series_folders(name)]
    folders += [folder for episode in episodes for folder in layout.episode_folders(name, episode)]
    return [path for folder in folders for path in store.walk(folder)]


def _rewrite(
    store: Store, name: str, episode: str, old: Episode, gone: set[str], key: str | None
) -> Episode:
    dropped = {**old.dropped, "forgotten": old.dropped.get("forgotten", 0) + len(gone)}
    new = old.model_copy(
        update={"tombstones_key": key, "tubes": old.tubes - len(gone), "dropped": dropped}
    )
    kinds = ("faces", "embeddings", "tubes", "crops")
    files = {kind: layout.episode_file(kind, name, episode, new.file_key(kind)) for kind in kinds}
    for kind in ("faces", "embeddings"):
        with opened(store, old.files[kind]) as parquet:
            schema = parquet.schema_arrow
        with appending(store, files[kind], schema) as append:
            for table in read_groups(store, old.files[kind]):
                append(table.filter(pc.invert(is_in(table["tube_id"], gone))))
    write_table(
        store, files["tubes"], without_tubes(read_table(store, old.files["tubes"]), gone), TUBES
    )
    _rewrite_crops(store, old, files["crops"], gone)
    return new.model_copy(update={"files": {"shots": old.files["shots"], **files}})


def _rewrite_crops(store: Store, old: Episode, path: str, gone: set[str]) -> None:
    """Crops are generous, so the forgotten face is also blacked out of its neighbours'."""
    places = read_boxes(store, old)
    ids, frames, boxes = (
        np.array(places["tube_id"].to_pylist()),
        places["frame"].to_numpy(),
        times_and_boxes(places)[1],
    )
    forgotten = np.isin(ids, list(gone))
    shared = set(frames[forgotten].tolist())
    with appending(store, path, schemas.CROPS, CROP_GROUP_ROWS) as append:
        for tubes, crops in read_crops(store, old):
            for tube, rows in groupby(zip(tubes, crops, strict=True), key=lambda row: row[0]):
                if tube in gone:
                    continue
                kept = [crop for _, crop in rows]
                for i, crop in enumerate(kept):
                    if crop.frame in shared:
                        here = np.flatnonzero(frames == crop.frame)
                        kept[i] = crop.without(
                            boxes[here[ids[here] == tube][0]], boxes[here[forgotten[here]]]
                        )
                append(crop_rows(tube, kept))
