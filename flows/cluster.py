"""The flow that clusters a series and publishes a revision."""

from dataclasses import replace
from functools import partial

from prefect import flow
from pydantic import BaseModel

from fcluster_core.choices import check_unchanged
from fcluster_core.embedding.device import choose_device
from fcluster_core.errors import FclusterError
from fcluster_core.intake import Outcome
from fcluster_core.settings import DeviceName
from fcluster_core.store.commits import Series, commit
from fcluster_core.store.manifest import Episode, Recipe
from fcluster_core.store.models import load_embedder
from fcluster_core.store.store import Store
from tasks.arrivals import bring_in
from tasks.cluster import Clusterer


class Published(BaseModel):
    """The revision that now stands, and what became of each episode."""

    revision: int = 0
    outcomes: list[Outcome] = []
    unmatched: list[str] = []


@flow(name="cluster-series", flow_run_name="cluster {series}")
def cluster_series(
    store: str,
    series: str,
    episodes: dict[str, Episode],
    recipe: Recipe,
    people: int | None = None,
    device: DeviceName = "auto",
    overwrite: bool = False,
    recluster: bool = False,
    retrack: bool = False,
) -> Published:
    """Add embedded episodes to a series, link their tubes to its people, and publish."""
    opened = Store(store)
    embedder = partial(load_embedder, opened, recipe, choose_device(device))
    clusterer, published = Clusterer(opened, series, choose_device(device)), Published()

    def change(before: Series | None) -> Series:
        start = before or Series(recipe)
        if start.footage:
            check_unchanged(start.recipe, recipe, retrack=retrack, recluster=recluster)
        arrivals = bring_in(opened, replace(start, recipe=recipe), episodes, embedder, overwrite)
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

    published.revision = commit(opened, series, change).revision
    clusterer.discard_checkpoints()
    return published
