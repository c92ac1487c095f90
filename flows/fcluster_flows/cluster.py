"""The flow that clusters a series and publishes a revision."""

from typing import Annotated

from fcluster_core.series import Episode, Recipe
from fcluster_core.series.publish import Published, RunOptions, publish
from fcluster_core.store.manifest import footage
from fcluster_core.store.store import Store
from fcluster_flows.base import (
    Device,
    People,
    Recluster,
    Replace,
    Retrack,
    SeriesName,
    StoreUrl,
    described,
    device_name,
    flow,
)
from fcluster_flows.dispatch import write_result
from fcluster_tasks.announce import emit_published
from fcluster_tasks.stages import clustering_step


@flow("cluster-series", "cluster {series}")
def cluster_series(
    store: StoreUrl,
    series: SeriesName,
    episodes: Annotated[
        dict[str, Episode] | None, described("What `embed-episode` made, by id.")
    ] = None,
    recipe: Annotated[
        Recipe | None, described("Left out, the series keeps its model and settings.")
    ] = None,
    people: People = None,
    device: Device = None,
    overwrite: Replace = False,
    recluster: Recluster = False,
    retrack: Retrack = False,
) -> Published:
    """Add embedded episodes to a series, link their tubes to its people, and publish."""
    opened, episodes = Store(store), episodes or {}
    base, recipe = opened.head(series), recipe or opened.require(series).recipe
    options = RunOptions(people, overwrite, recluster, retrack)
    published = publish(
        opened, series, episodes, recipe, options, device_name(device), clustering_step
    )
    # With episodes, an earlier attempt may have published them and died before its event.
    if (head := opened.require(series)) != base or footage(episodes):
        emit_published(opened, head)
    return write_result(store, published)
