"""Track one episode: from its video to its shots, faces, tubes and crops in the store."""

import hashlib
from collections.abc import Callable

import numpy as np
import pyarrow as pa

from fcluster_core.arrays import Ints
from fcluster_core.cast.model import TUBES
from fcluster_core.cast.succession import BoxIndex
from fcluster_core.clustering.constraints import shared_frames
from fcluster_core.errors import FclusterError, VideoError
from fcluster_core.fingerprint import fingerprint
from fcluster_core.io.sources import open_source
from fcluster_core.io.urls import public_url
from fcluster_core.runtime.progress import stage
from fcluster_core.settings import TrackingSettings
from fcluster_core.store import layout, schemas
from fcluster_core.store.episodes import tube_writer
from fcluster_core.store.integrity import is_whole
from fcluster_core.store.manifest import Episode, Manifest
from fcluster_core.store.parquet import write_table
from fcluster_core.store.store import Store
from fcluster_core.store.tombstones import read_tombstones, tombstones_for, tombstones_key
from fcluster_core.tubes.mtcnn import Mtcnn
from fcluster_core.tubes.tracking import Tracking
from fcluster_core.tubes.tube import Tube
from fcluster_core.tubes.version import tracking_key
from fcluster_core.video.info import VideoInfo
from fcluster_core.video.reader import open_video


def track_video(
    store: Store, series: str, episode: str, source: str, sha256: str, settings: TrackingSettings
) -> Episode:
    """Return the episode's record: at once, if the store has these results already."""
    head = store.head(series)
    tombstones = read_tombstones(store, head and head.files.get("tombstones"))
    tombstones = tombstones_for(tombstones, episode, sha256)
    key = tracking_key(series, episode, sha256, settings)
    record = Episode(source=public_url(source), sha256=sha256, status="refused")
    keyed = record.model_copy(
        update={"tracking_key": key, "tombstones_key": tombstones_key(tombstones)}
    )
    kinds = ("shots", "faces", "tubes", "crops", "done")
    files = {
        kind: layout.episode_file(kind, series, episode, keyed.file_key(kind)) for kind in kinds
    }
    if store.exists(files["done"]) and all(is_whole(store, path) for path in files.values()):
        return Episode.model_validate_json(store.read(files["done"])).model_copy(
            update={"source": record.source}
        )

    try:
        info, tubes, dropped = _track(store, files, episode, source, keyed, settings, tombstones)
    except VideoError as error:
        return record.model_copy(update={"reason": str(error)})
    record = Episode(
        source=record.source,
        sha256=sha256,
        status="damaged" if info.damage else "ok",
        reason=info.damage,
        video=info,
        tracking_key=key,
        tombstones_key=keyed.tombstones_key,
        tubes=tubes,
        dropped=dropped,
        files=files,
    )
    store.write(files["done"], record.model_dump_json().encode())
    return record


def track_again(store: Store, head: Manifest, episode: str, tube_ids: set[str]) -> None:
    """Write a published episode's files anew, provided that the very same tubes come out."""
    record, settings = head.footage[episode], head.recipe.tracking
    if record.tracking_key != tracking_key(head.series, episode, record.sha256, settings):
        raise FclusterError("an older tracker or other settings made it; run with --retrack")
    tombstones = read_tombstones(store, head.files.get("tombstones"))
    tombstones = tombstones_for(tombstones, episode, record.sha256)
    try:
        _track(store, record.files, episode, record.source, record, settings, tombstones, tube_ids)
    except (FclusterError, FileNotFoundError) as error:
        raise FclusterError(f"it needs the video {record.source} as it was ({error})") from error


def _track(
    store: Store,
    files: dict[str, str],
    episode: str,
    source: str,
    keyed: Episode,
    settings: TrackingSettings,
    tombstones: pa.Table,
    expected: set[str] | None = None,
) -> tuple[VideoInfo, int, dict[str, int]]:
    """Write all but the marker. Return the video's facts, its number of tubes, and the dropped."""
    with open_source(source) as file, open_video(file) as video:
        store.initialise()
        tracking = Tracking(video, Mtcnn(settings.min_face_px), settings)
        with (
            stage(f"Tracking {episode}", video.stated_duration_s) as advance,
            tube_writer(store, files) as write,
        ):
            key, forgotten = str(keyed.tracking_key), BoxIndex(tombstones)
            tubes = _write_tubes(write, episode, key, tracking, forgotten, advance)
            file.seek(0)
            if hashlib.file_digest(file, "sha256").hexdigest() != keyed.sha256:  # type: ignore[call-overload]
                raise FclusterError(
                    "it changed while it was being read; run again when it is complete"
                )
            if expected is not None and expected != set(tubes["tube_id"].to_pylist()):
                raise FclusterError("this kind of machine finds other tubes in it")
        info = video.info()
    write_table(store, files["tubes"], tubes, TUBES)
    shots = pa.Table.from_pylist(list(map(vars, tracking.shots)), schemas.SHOTS)
    write_table(store, files["shots"], shots, schemas.SHOTS)
    return info, len(tubes), dict(tracking.dropped)


def _write_tubes(
    write: Callable[[str, Tube], None],
    episode: str,
    key: str,
    tracking: Tracking,
    forgotten: BoxIndex,
    advance: Callable[[float], None],
) -> pa.Table:
    """Stream the faces and crops to the store, and return a row for each tube."""
    ids: list[str] = []
    rows: list[dict[str, object]] = []
    detected: list[Ints] = []
    for tube in tracking.tubes(advance):
        if forgotten.covers(tube.times_s, tube.boxes):
            tracking.dropped["forgotten"] += 1
            continue
        # By place and not by count, so that an id can never pass to another face.
        ids.append(
            "t" + fingerprint(key, int(tube.frames[0]), np.round(tube.boxes[0]).tolist(), length=15)
        )
        write(ids[-1], tube)
        detected.append(tube.frames[tube.detected])
        rows.append(
            {
                "episode": episode,
                "tube_id": ids[-1],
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
