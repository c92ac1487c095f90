"""The tasks. Their arguments and results hold no face data, so Prefect never sees any.

Each imports its use case only when it runs: a flow that waits for workers needs no torch.
"""

from collections.abc import Callable

from prefect import task
from prefect.cache_policies import NO_CACHE

from fcluster_core.series import Episode, Recipe
from fcluster_core.settings import DeviceName, TrackingSettings
from fcluster_core.store.store import Store


@task(task_run_name="track {episode}", cache_policy=NO_CACHE)
def track_video(
    store: str,
    series: str,
    episode: str,
    source: str,
    sha256: str,
    settings: TrackingSettings,
    device: DeviceName,
) -> Episode:
    """Track one episode."""
    from fcluster_core.series import track

    return track.track_video(Store(store), series, episode, source, sha256, settings, device)


@task(task_run_name="embed {episode}", cache_policy=NO_CACHE)
def embed_crops(
    store: str, series: str, episode: str, record: Episode, recipe: Recipe, device: DeviceName
) -> Episode:
    """Embed one episode's crops."""
    from fcluster_core.series import embed

    return embed.embed_crops(Store(store), series, episode, record, recipe, device)


@task(task_run_name="{name}", retries=2, cache_policy=NO_CACHE)
def clustering_step(name: str, work: Callable[[], None]) -> None:
    """Run one round of adaptation, or the verification."""
    work()
