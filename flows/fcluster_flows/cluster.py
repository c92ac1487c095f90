"""The flow that clusters a series and publishes a revision."""

from typing import Annotated

from pydantic import BaseModel

from fcluster_core.errors import FclusterError
from fcluster_core.series import Recipe
from fcluster_core.series.admit import Delivery
from fcluster_core.series.publish import Published, RunOptions, publish
from fcluster_core.series.report import write_report
from fcluster_core.store import layout
from fcluster_core.store.manifest import footage
from fcluster_core.store.store import Store
from fcluster_flows.base import (
    Device,
    People,
    Recluster,
    SeriesName,
    StoreUrl,
    described,
    device_name,
    flow,
)
from fcluster_flows.dispatch import write_result
from fcluster_tasks.announce import emit_published, show_cast
from fcluster_tasks.context import is_deployed, logged
from fcluster_tasks.stages import clustering_step


class Order(BaseModel):
    """What `ingest` asks for. It goes through the store, since parameters are limited in size."""

    delivery: Delivery
    recipe: Recipe
    options: RunOptions


@flow("cluster-series", "cluster {series}")
def cluster_series(
    store: StoreUrl,
    series: SeriesName,
    people: People = None,
    device: Device = None,
    recluster: Recluster = True,
    order: Annotated[str | None, described("Set by `ingest`. Leave it out.")] = None,
) -> Published:
    """Cluster a whole series again, and publish. As a step of `ingest`, add new episodes."""
    opened = Store(store)
    if order is None:
        options = RunOptions(people, recluster=recluster)
        job = Order(delivery=Delivery(), recipe=opened.require(series).recipe, options=options)
    elif opened.exists(layout.order(order)):
        job = Order.model_validate_json(opened.read(layout.order(order)))
    else:
        raise FclusterError("The `ingest` that asked for this has ended. Run that again instead.")
    base, chosen = opened.head(series), device_name(device)
    published = publish(
        opened, series, job.delivery, job.recipe, job.options, chosen, clustering_step
    )
    head = opened.require(series)
    logged("Nothing has changed." if head == base else f"Published revision {head.revision}.")
    # With episodes, an earlier attempt may have published them and died before its event.
    if head != base or footage(job.delivery.episodes):
        emit_published(opened, head)
    # An `ingest` in this process shows it next. One on another worker might be stopped first.
    if order is None or (head != base and is_deployed()):
        show_cast(opened, series)
    if order is None and head.footage:
        write_report(opened, series, only_if_stale=True)
    return write_result(store, published)
