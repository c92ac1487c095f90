"""The flows that work on one episode. They share nothing with other flows but the store."""

from typing import Annotated

from fcluster_core.series import Episode, Recipe
from fcluster_core.settings import TrackingSettings
from fcluster_flows.base import (
    Device,
    EpisodeId,
    SeriesName,
    StoreUrl,
    described,
    device_name,
    flow,
)
from fcluster_flows.dispatch import write_result
from fcluster_flows.failures import unless
from fcluster_tasks.context import logged
from fcluster_tasks.stages import embed_crops, track_video


@flow("track-episode", "track {series} {episode}")
def track_episode(
    store: StoreUrl,
    series: SeriesName,
    episode: EpisodeId,
    source: Annotated[str, described("The video's path or URL.")],
    sha256: Annotated[str, described("Of the video's bytes, in hexadecimal.")],
    settings: Annotated[TrackingSettings, described("How faces are found and followed.")],
    device: Device = "cpu",
) -> Episode:
    """Find an episode's shots and face tubes, and keep a few crops of each. A step of `ingest`."""
    record = track_video(store, series, episode, source, sha256, settings, device_name(device))
    said = logged(f"{record.status.capitalize()}: {record.reason or f'{record.tubes} tubes'}.")
    return unless([] if record.files else [said], write_result(store, record))


@flow("embed-episode", "embed {series} {episode}")
def embed_episode(
    store: StoreUrl,
    series: SeriesName,
    episode: EpisodeId,
    record: Annotated[Episode, described("What `track-episode` made.")],
    recipe: Annotated[Recipe, described("The series' model, weights and settings.")],
    device: Device = None,
) -> Episode:
    """Embed a tracked episode's crops with the series' base model. A step of `ingest`."""
    record = embed_crops(store, series, episode, record, recipe, device_name(device))
    return write_result(store, record)
