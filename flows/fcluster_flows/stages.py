"""A run's stages as flows of their own, so that workers can share them out."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from contextvars import copy_context

from prefect import get_run_logger

from fcluster_core.runtime.progress import stage
from fcluster_core.series import Episode, Recipe
from fcluster_core.series.publish import Published, RunOptions
from fcluster_core.series.repair import Finding
from fcluster_core.series.stages import Stages
from fcluster_core.settings import DeviceName, TrackingSettings
from fcluster_core.store.store import Store
from fcluster_flows.cluster import cluster_series
from fcluster_flows.dispatch import call
from fcluster_flows.episode import embed_episode, track_episode
from fcluster_flows.repair import repair_series
from fcluster_tasks.context import is_deployed

MAX_IN_FLIGHT = 64


class FlowStages(Stages):
    """On a worker, episodes are processed side by side. Elsewhere, one after another."""

    def __init__(self, store: Store, series: str, device: DeviceName | None) -> None:
        super().__init__(store, series, device)
        self._target = store.url, series
        self._threads = ThreadPoolExecutor(MAX_IN_FLIGHT) if is_deployed() else None

    def check_device(self) -> None:
        if not is_deployed():  # Each worker checks its own device.
            super().check_device()

    def repair(self, weights: str | None, damaged: list[str], models: str | None) -> list[Finding]:
        return call(repair_series, *self._target, weights, damaged, models).findings

    def track(self, episode: str, source: str, sha256: str, settings: TrackingSettings) -> Episode:
        return call(track_episode, *self._target, episode, source, sha256, settings)

    def embed(self, episode: str, record: Episode, recipe: Recipe) -> Episode:
        return call(embed_episode, *self._target, episode, record, recipe, self.device)

    def publish(
        self, episodes: dict[str, Episode], recipe: Recipe, options: RunOptions
    ) -> Published:
        flags = options.replace, options.recluster, options.retrack
        return call(
            cluster_series, *self._target, episodes, recipe, options.people, self.device, *flags
        )

    def start(self, work: Callable[[], object]) -> Future[object]:
        if self._threads:
            return self._threads.submit(copy_context().run, work)
        return super().start(work)

    def wait(self, started: list[Future[object]]) -> None:
        if self._threads and started:
            with stage("Episodes", len(started)) as advance:
                for done, future in enumerate(as_completed(started), start=1):
                    future.result()
                    advance(done)

    def log_failure(self, episode: str) -> None:
        get_run_logger().exception("%s failed", episode)
