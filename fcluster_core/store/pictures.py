"""One tube's pictures, read with a few small requests however long its episode is."""

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from fcluster_core.store.kinds import EpisodeFile
from fcluster_core.store.manifest import Episode
from fcluster_core.store.parquet import opened
from fcluster_core.store.store import Store


def read_pictures(
    store: Store, episode: Episode, tube: str, time_s: float, column: str
) -> list[bytes]:
    """The JPEGs in one column of a tube's crops. `time_s` is a moment of the tube.

    Tubes are stored about in order of time, so the search starts at the likeliest row group.
    """
    frame = time_s * episode.video.frame_rate if episode.video else 0
    with opened(store, episode.files[EpisodeFile.CROPS], read_ahead=False) as parquet:
        for group in _nearest_first(parquet.metadata, frame):
            ids = parquet.read_row_group(group, ["tube_id"], use_threads=False)["tube_id"]
            if pc.any(own := pc.equal(ids, pa.scalar(tube))).as_py():
                jpegs = parquet.read_row_group(group, [column], use_threads=False)[column]
                return list(jpegs.filter(own).drop_null().to_pylist())
    return []


def _nearest_first(metadata: pq.FileMetaData, frame: float) -> list[int]:
    column = metadata.schema.names.index("frame")

    def distance(group: int) -> float:
        frames = metadata.row_group(group).column(column).statistics
        return float(max(frames.min - frame, frame - frames.max)) if frames else 0

    return sorted(range(metadata.num_row_groups), key=distance)
