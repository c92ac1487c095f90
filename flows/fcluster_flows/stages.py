"""A run's stages as flows of their own, so that workers can share them out."""

from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from contextvars import copy_context
from uuid import uuid4

from prefect import get_run_logger
from prefect.runtime import flow_run

from fcluster_core.fingerprint import fingerprint
from fcluster_core.runtime.progress import stage
from fcluster_core.series import Episode, Recipe
from fcluster_core.series.admit import Delivery
from fcluster_core.series.prepare import Prepared
from fcluster_core.series.publish import Published, RunOptions
from fcluster_core.series.repair import Finding
from fcluster_core.series.stages import Stages, Start
from fcluster_core.settings import DeviceName, TrackingSettings
from fcluster_core.store import layout
from fcluster_core.store.store import Store
from fcluster_flows.cluster import Order, cluster_series
from fcluster_flows.dispatch import call, is_awaited
from fcluster_flows.episode import embed_episode, track_episode
from fcluster_flows.repair import repair_series
from fcluster_tasks.context import is_deployed, logged

MAX_IN_FLIGHT = 64
MAX_LISTED_FILES = 500
"""More would not fit in a flow's parameters, so the repair then finds them itself."""


class FlowStages(Stages):
    """On a worker, all the episodes are handed out at once."""

    def __init__(self, store: Store, series: str, device: DeviceName | None) -> None:
        super().__init__(store, series, device)
        self._target = store.url, series

    def check_device(self) -> None:
        if not is_deployed():  # Each worker checks its own device.
            super().check_device()

    def repair(self, weights: str | None, damaged: list[str], models: str | None) -> list[Finding]:
        logged(f"Repairing {len(damaged)} file(s).")
        files = damaged if len(damaged) <= MAX_LISTED_FILES else None
        return call(repair_series, *self._target, weights, files, models).findings

    def track(self, episode: str, source: str, sha256: str, settings: TrackingSettings) -> Episode:
        logged(f"Tracking {episode}.")
        video = episode, source, sha256
        # The deployment knows whether its pool has GPUs.
        if is_deployed() and self.device != "cpu":
            return call(track_episode, *self._target, *video, settings)
        return call(track_episode, *self._target, *video, settings, self.device)

    def embed(self, episode: str, record: Episode, recipe: Recipe) -> Episode:
        logged(f"Embedding {episode}, which has {record.tubes} tube(s).")
        return call(embed_episode, *self._target, episode, record, recipe, self.device)

    def publish(self, delivery: Delivery, recipe: Recipe, options: RunOptions) -> Published:
        logged("Clustering and publishing.")
        order = Order(delivery=delivery, recipe=recipe, options=options).model_dump_json()
        # A run that is taken up again makes the same key, and so joins its earlier clustering.
        key = fingerprint(flow_run.id or uuid4().hex, order)
        self.store.initialise()
        self.store.write(layout.order(key), order.encode())
        try:
            return call(cluster_series, *self._target, None, self.device, options.recluster, key)
        finally:
            if not is_awaited():  # If this run is being stopped, its clustering may go on.
                self.store.delete(layout.order(key))

    @contextmanager
    def side_by_side(self) -> Iterator[Start]:
        if is_deployed():  # If this run is ended, the threads' runs may go on.
            threads = ThreadPoolExecutor(MAX_IN_FLIGHT)
            yield lambda work: threads.submit(copy_context().run, work)
        else:
            with super().side_by_side() as start:
                yield start

    def wait(self, started: list[Future[object]], prepared: Prepared) -> None:
        if not (is_deployed() and started):
            super().wait(started, prepared)
            return
        with stage("Processing the episodes", len(started)) as advance:
            for done, future in enumerate(as_completed(started), start=1):
                future.result()
                advance(done)

    def log_failure(self, episode: str) -> None:
        get_run_logger().exception("%s failed", episode)
