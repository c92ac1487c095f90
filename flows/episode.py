"""The flows that work on one episode. They share nothing with other flows but the store."""

from prefect import flow

from fcluster_core.settings import DeviceName, TrackingSettings
from fcluster_core.store.manifest import Episode, Recipe
from tasks.embed import embed_crops
from tasks.track import track_video


@flow(name="track-episode", flow_run_name="track {series} {episode}")
def track_episode(
    store: str, series: str, episode: str, source: str, sha256: str, settings: TrackingSettings
) -> Episode:
    """Find an episode's shots and face tubes, and keep a few crops of each tube."""
    return track_video(store, series, episode, source, sha256, settings)


@flow(name="embed-episode", flow_run_name="embed {series} {episode}")
def embed_episode(
    store: str,
    series: str,
    episode: str,
    record: Episode,
    recipe: Recipe,
    device: DeviceName = "auto",
) -> Episode:
    """Embed a tracked episode's crops with the series' base model."""
    return embed_crops(store, series, episode, record, recipe, device)
