"""Track one episode: from its video to its shots, faces, tubes and crops in the store."""

import hashlib
import math
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from itertools import groupby

from fcluster_core.advice import option
from fcluster_core.cast.model import TUBES
from fcluster_core.errors import FclusterError, VideoError
from fcluster_core.io.sources import is_web, open_in_place, open_source
from fcluster_core.io.urls import public_url
from fcluster_core.io.views import SharedFile
from fcluster_core.runtime.limits import has_cuda_driver
from fcluster_core.runtime.progress import stage
from fcluster_core.settings import DeviceName, TrackingSettings
from fcluster_core.store.detectors import load_detector
from fcluster_core.store.episodes import tube_writer, write_shots
from fcluster_core.store.integrity import is_whole
from fcluster_core.store.kinds import EpisodeFile, Rebuild
from fcluster_core.store.manifest import Episode, Manifest
from fcluster_core.store.migrations import read_tombstones
from fcluster_core.store.parquet import write_table
from fcluster_core.store.store import Store
from fcluster_core.store.tombstones import Tombstones
from fcluster_core.store.tubes import with_splits, write_tubes
from fcluster_core.tubes.forgotten import BoxTrack, TombstoneFilter, forgotten_tubes, without_faces
from fcluster_core.tubes.parallel import ParallelTracking
from fcluster_core.tubes.tracking import Tracking
from fcluster_core.tubes.tube import Tube
from fcluster_core.tubes.version import make_tube_id, tracking_key
from fcluster_core.video.copies import Sketch
from fcluster_core.video.reader import open_video

_TRACKED = [kind for kind in EpisodeFile if kind.rebuild is not Rebuild.FROM_CROPS]


def track_video(
    store: Store,
    series: str,
    episode: str,
    source: str,
    sha256: str,
    settings: TrackingSettings,
    device: DeviceName = "cpu",
) -> Episode:
    """Return the episode's record: at once, if the store has these results already."""
    tombstones = read_tombstones(store, store.head(series)).applying_to(episode, sha256)
    record = _planned(series, episode, source, sha256, settings, tombstones.key)
    marker = record.files[EpisodeFile.DONE]
    if store.exists(marker) and all(is_whole(store, path) for path in record.files.values()):
        stored = Episode.model_validate_json(store.read(marker))
        return stored.model_copy(update={"source": record.source})
    try:
        return _track_new(store, episode, source, record, settings, device, tombstones)
    except VideoError as error:
        return Episode(source=record.source, sha256=sha256, status="refused", reason=str(error))


def track_start(
    store: Store,
    series: str,
    episode: str,
    source: str,
    sha256: str,
    settings: TrackingSettings,
    device: DeviceName,
    tombstones: Tombstones,
    until_s: float,
) -> Episode:
    """Track a video up to a time, into a store that is thrown away. The rest is not read.

    That store has no tombstones, so the record does not name those that were applied.
    """
    record = _planned(series, episode, source, sha256, settings, tombstones_key=None)
    return _track_new(store, episode, source, record, settings, device, tombstones, until_s)


def track_again(store: Store, head: Manifest, episode: str, tube_ids: set[str]) -> None:
    """Write a published episode's files anew, provided that the very same tubes come out."""
    record, settings = head.footage[episode], head.recipe.tracking
    if record.tracking_key != tracking_key(head.series, episode, record.sha256, settings):
        raise FclusterError(f"an older tracker or other settings made it; use {option('retrack')}")
    tombstones = read_tombstones(store, head).applying_to(episode, record.sha256)
    record = record.model_copy(update={"on_gpu": record.on_gpu and _uses_gpu("auto")})
    try:
        _track(store, episode, record.source, record, settings, tombstones, tube_ids)
    except (FclusterError, FileNotFoundError) as error:
        raise FclusterError(f"it needs the video {record.source} as it was ({error})") from error


def _planned(
    series: str,
    episode: str,
    source: str,
    sha256: str,
    settings: TrackingSettings,
    tombstones_key: str | None,
) -> Episode:
    """The record as far as it is known before tracking: its keys, and where its files go."""
    record = Episode(
        source=public_url(source),
        sha256=sha256,
        status="ok",
        tracking_key=tracking_key(series, episode, sha256, settings),
        tombstones_key=tombstones_key,
    )
    files = {kind: record.path_for(kind, series, episode) for kind in _TRACKED}
    return record.model_copy(update={"files": files})


def _track_new(
    store: Store,
    episode: str,
    source: str,
    record: Episode,
    settings: TrackingSettings,
    device: DeviceName,
    tombstones: Tombstones,
    until_s: float = math.inf,
) -> Episode:
    """Write a planned record's files, and last of all the marker."""
    record = record.model_copy(update={"on_gpu": _uses_gpu(device)})
    record = _track(store, episode, source, record, settings, tombstones, until_s=until_s)
    store.write(record.files[EpisodeFile.DONE], record.model_dump_json().encode())
    return record


def _uses_gpu(device: DeviceName) -> bool:
    if device == "cpu" or (device == "auto" and not has_cuda_driver()):
        return False
    from fcluster_core.runtime.device import choose_device  # This loads torch.

    return choose_device(device).type == "cuda"


def _track(
    store: Store,
    episode: str,
    source: str,
    record: Episode,
    settings: TrackingSettings,
    tombstones: Tombstones,
    expected: set[str] | None = None,
    until_s: float = math.inf,
) -> Episode:
    """Write the record's files, except the marker. Return the record with what was found."""
    files, tube_id = record.files, partial(make_tube_id, str(record.tracking_key))
    forgotten = tombstones.for_tracking(record.sha256)
    is_whole_file = until_s == math.inf
    opener = open_source if is_whole_file or is_web(source) else open_in_place
    with opener(source) as file, open_video((shared := SharedFile(file)).view(), until_s) as video:
        store.initialise()
        detector = load_detector(store, settings, record.on_gpu)
        tracking = ParallelTracking(shared, video, detector, settings, bool(forgotten))
        eraser = TombstoneFilter(forgotten, (video.display.width, video.display.height))
        with (
            stage(f"Tracking {episode}", video.stated_duration_s) as advance,
            tube_writer(store, files) as write,
            closing(tracking.tubes(advance)) as tracked,
        ):
            found = with_splits(tracked, record)
            if forgotten:
                keep = None if expected is None else lambda tube: tube_id(tube) in expected
                found = _without_forgotten(found, tracking, eraser, keep)
            tubes = write_tubes(write, episode, ((tube_id(tube), tube) for tube in found))
            if is_whole_file and _sha256(shared) != record.sha256:
                raise FclusterError(
                    "it changed while it was being read; run again when it is complete"
                )
            if expected is not None and expected != set(tubes["tube_id"].to_pylist()):
                raise FclusterError("this kind of machine finds other tubes in it")
        info = tracking.info()
    write_table(store, files[EpisodeFile.TUBES], tubes, TUBES)
    write_shots(store, files[EpisodeFile.SHOTS], tracking.timeline.shots)
    return record.model_copy(
        update={
            "status": "damaged" if info.damage else "ok",
            "reason": info.damage,
            "video": info,
            "sketch": Sketch.of(tracking.timeline.shots),
            "tubes": len(tubes),
            "dropped": dict(tracking.dropped),
            "unaligned": eraser.unaligned,
        }
    )


def _sha256(file: SharedFile) -> str:
    return hashlib.file_digest(file.view(), "sha256").hexdigest()  # type: ignore[call-overload]


def _without_forgotten(
    tubes: Iterator[Tube],
    tracking: Tracking,
    eraser: TombstoneFilter,
    keep: Callable[[Tube], bool] | None,
) -> Iterator[Tube]:
    """Drop the forgotten tubes of each shot, and black them out in the rest.

    A repair knows which tubes the revision has, and says so with `keep`.
    """
    with_tubes, timeline = set(), tracking.timeline
    for number, group in groupby(tubes, lambda tube: tube.shot):
        in_shot = list(group)
        erased = eraser.locate(timeline.frames_of(timeline.shots[number]))
        if keep:
            dropped = {i for i, tube in enumerate(in_shot) if not keep(tube)}
        else:
            dropped = forgotten_tubes(in_shot, erased)
        tracking.dropped.update("forgotten" for _ in dropped)
        erased += [BoxTrack.of(in_shot[i]) for i in dropped]
        yield from (without_faces(t, erased) for i, t in enumerate(in_shot) if i not in dropped)
        with_tubes.add(number)
    for shot in timeline.shots:  # A tombstone in a shot with no tube is aligned all the same.
        if eraser.unaligned and shot.shot not in with_tubes:
            eraser.locate(timeline.frames_of(shot))
