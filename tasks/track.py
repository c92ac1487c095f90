"""Track one episode: from its video to its shots, faces, tubes and crops in the store."""

import hashlib
from collections.abc import Callable

import numpy as np
import pyarrow as pa
from prefect import task
from prefect.cache_policies import NO_CACHE

from fcluster_core.arrays import Ints
from fcluster_core.cast.model import TUBES
from fcluster_core.cast.succession import Places
from fcluster_core.clustering.constraints import shared_frames
from fcluster_core.errors import FclusterError, VideoError
from fcluster_core.fingerprint import fingerprint
from fcluster_core.settings import TrackingSettings
from fcluster_core.sources import open_source
from fcluster_core.store import layout, schemas
from fcluster_core.store.episodes import tube_writer
from fcluster_core.store.manifest import Episode
from fcluster_core.store.parquet import write_table
from fcluster_core.store.store import Store
from fcluster_core.store.tombstones import read_tombstones, tombstones_for, tombstones_key
from fcluster_core.tubes.mtcnn import Mtcnn
from fcluster_core.tubes.tracking import Tracking
from fcluster_core.tubes.version import tracking_key
from fcluster_core.urls import public_url
from fcluster_core.video.reader import open_video
from tasks.progress import stage


@task(task_run_name="track {episode}", cache_policy=NO_CACHE)
def track_video(
    store_url: str, series: str, episode: str, source: str, sha256: str, settings: TrackingSettings
) -> Episode:
    """Return the episode's record: at once, if the store has these results already."""
    store = Store(store_url)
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
    if all(map(store.exists, files.values())):
        return Episode.model_validate_json(store.read(files["done"])).model_copy(
            update={"source": record.source}
        )

    try:
        with open_source(source) as file, open_video(file) as video:
            store.initialise()
            tracking = Tracking(video, Mtcnn(settings.min_face_px), settings)
            with stage(f"Tracking {episode}", video.stated_duration_s) as advance:
                tubes = _write_tubes(
                    store, files, episode, key, tracking, Places(tombstones), advance
                )
            info = video.info()
            file.seek(0)
            changed = hashlib.file_digest(file, "sha256").hexdigest() != sha256  # type: ignore[call-overload]
    except VideoError as error:
        return record.model_copy(update={"reason": str(error)})
    if changed:
        for path in files.values():
            store.delete(path)
        raise FclusterError("it changed while it was being read; run again when it is complete")

    write_table(store, files["tubes"], tubes, TUBES)
    write_table(
        store,
        files["shots"],
        pa.Table.from_pylist(list(map(vars, tracking.shots)), schemas.SHOTS),
        schemas.SHOTS,
    )
    record = Episode(
        source=record.source,
        sha256=sha256,
        status="damaged" if info.damage else "ok",
        reason=info.damage,
        video=info,
        tracking_key=key,
        tombstones_key=keyed.tombstones_key,
        tubes=len(tubes),
        dropped=dict(tracking.dropped),
        files=files,
    )
    store.write(files["done"], record.model_dump_json().encode())
    return record


def _write_tubes(
    store: Store,
    files: dict[str, str],
    episode: str,
    key: str,
    tracking: Tracking,
    forgotten: Places,
    advance: Callable[[float], None],
) -> pa.Table:
    """Stream the faces and crops to the store, and return a row for each tube."""
    ids: list[str] = []
    rows: list[dict[str, object]] = []
    detected: list[Ints] = []
    with tube_writer(store, files) as write:
        for tube in tracking.tubes(advance):
            if forgotten.covers(tube.times_s, tube.boxes):
                tracking.dropped["forgotten"] += 1
                continue
            # By place and not by count, so that an id can never pass to another face.
            ids.append(
                "t"
                + fingerprint(key, int(tube.frames[0]), np.round(tube.boxes[0]).tolist(), length=15)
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
