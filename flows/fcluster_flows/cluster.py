"""The flow that clusters a series and publishes a revision."""

from dataclasses import replace
from functools import partial
from typing import Annotated

from pydantic import BaseModel

from fcluster_core.errors import FclusterError
from fcluster_core.series.admit import Outcome
from fcluster_core.series.choices import check_unchanged
from fcluster_core.store.commits import Series, commit
from fcluster_core.store.manifest import Episode, Recipe, footage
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


class Published(BaseModel):
    """The revision that now stands, and what became of each episode."""

    revision: int = 0
    outcomes: list[Outcome] = []
    unmatched: list[str] = []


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
    from fcluster_core.runtime.device import choose_device
    from fcluster_core.series.arrivals import add_episodes
    from fcluster_core.series.cluster import Clusterer
    from fcluster_core.store.models import load_embedder

    opened, chosen = Store(store), choose_device(device_name(device))
    recipe, episodes = recipe or opened.require(series).recipe, episodes or {}
    embedder = partial(load_embedder, opened, recipe, chosen)
    clusterer, published = Clusterer(opened, series, chosen), Published()

    def change(before: Series | None) -> Series:
        start = before or Series(recipe)
        if start.footage:
            check_unchanged(start.recipe, recipe, retrack=retrack, recluster=recluster)
        arrivals = add_episodes(
            opened, replace(start, recipe=recipe), episodes, embedder, overwrite
        )
        published.outcomes, published.unmatched = arrivals.outcomes, arrivals.unmatched
        after = arrivals.series
        if any(episode.embedder_key != recipe.embedder_key for episode in after.footage.values()):
            raise FclusterError(
                "Not every episode is embedded with these weights yet. Run it again."
            )

        # A number of people is a fact about the whole series, and only about it as it is now.
        whole = recluster or (people is not None and (people != start.people or arrivals.fresh))
        if not (whole or arrivals.fresh) or not len(after.cast.tubes):
            return replace(after, cast=after.cast.settled())
        if recipe.embedder_key != start.recipe.embedder_key:
            after = after.without_models()
        names = list(after.footage) if whole else arrivals.fresh
        after = clusterer.cluster(replace(after, people=people), names, embedder())
        return start if replace(after, attachments=start.attachments) == start else after

    base = opened.head(series)
    head = commit(opened, series, change)
    if head != base or footage(episodes):  # an earlier attempt may have died before it got here
        emit_published(opened, head)
    clusterer.discard_checkpoints()
    published.revision = head.revision
    return write_result(store, published)
