"""An episode's tubes as whole objects, on their way into its files and back."""

from collections.abc import Callable, Iterable, Iterator
from itertools import groupby, pairwise
from operator import itemgetter

import numpy as np
import pyarrow as pa

from fcluster_core.arrays import Ints
from fcluster_core.cast.model import TUBES
from fcluster_core.cast.succession import times_and_boxes
from fcluster_core.clustering.constraints import shared_frames
from fcluster_core.store.episodes import read_crops
from fcluster_core.store.kinds import EpisodeFile
from fcluster_core.store.manifest import Episode
from fcluster_core.store.parquet import read_groups, read_table
from fcluster_core.store.store import Store
from fcluster_core.tubes.tube import Tube
from fcluster_core.tubes.version import make_tube_id


def read_tubes(store: Store, episode: Episode) -> Iterator[Tube]:
    """The tubes in stored order, one at a time."""
    rows = read_table(store, episode.files[EpisodeFile.TUBES], ["shot", "end_s"]).to_pylist()
    crops = (pair for batch in read_crops(store, episode) for pair in zip(*batch, strict=True))
    by_tube = zip(rows, _faces(store, episode), groupby(crops, itemgetter(0)), strict=True)
    for row, faces, (_, own) in by_tube:
        frames, scores, detected = (faces[n].to_numpy() for n in ("frame", "score", "detected"))
        times_s, boxes = times_and_boxes(faces)
        kept = [crop for _, crop in own]
        yield Tube(row["shot"], frames, times_s, row["end_s"], boxes, scores, detected, kept)


def with_splits(tubes: Iterable[Tube], record: Episode) -> Iterator[Tube]:
    """The tubes as they were tracked, with each of the record's `splits` in two parts."""
    for tube in tubes:
        frames = record.splits.get(make_tube_id(str(record.tracking_key), tube))
        yield from tube.split(*frames) if frames else [tube]


def write_tubes(
    write: Callable[[str, Tube], None], episode: str, tubes: Iterable[tuple[str, Tube]]
) -> pa.Table:
    """Stream the faces and crops to the store, and return a row for each tube."""
    ids: list[str] = []
    rows: list[dict[str, object]] = []
    detected: list[Ints] = []
    for tube_id, tube in tubes:
        ids.append(tube_id)
        write(tube_id, tube)
        detected.append(tube.frames[tube.detected])
        rows.append(
            {
                "episode": episode,
                "tube_id": tube_id,
                "shot": tube.shot,
                "start_s": tube.times_s[0],
                "end_s": tube.end_s,
                "merit": max(crop.merit for crop in tube.crops),
            }
        )
    seen_with: list[dict[str, int]] = [{} for _ in ids]
    for (first, second), frames in zip(*shared_frames(detected), strict=True):
        seen_with[first][ids[second]] = int(frames)
    for row, others in zip(rows, seen_with, strict=True):
        row.update(seen_with=list(others), shared_frames=list(others.values()))
    return pa.Table.from_pylist(rows, TUBES)


def _faces(store: Store, episode: Episode) -> Iterator[pa.Table]:
    """Each tube's rows. No row group splits a tube."""
    for group in read_groups(store, episode.files[EpisodeFile.FACES]):
        ids = group["tube_id"].to_numpy()
        starts = [0, *(1 + np.flatnonzero(ids[1:] != ids[:-1])), len(ids)]
        yield from (group.slice(a, b - a) for a, b in pairwise(starts))
