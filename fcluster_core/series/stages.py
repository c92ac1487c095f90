"""Where the stages of a run are carried out. The flows override this to use workers."""

import logging
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass

from fcluster_core.series.admit import Delivery
from fcluster_core.series.publish import Published, RunOptions, publish
from fcluster_core.series.repair import Finding, repair
from fcluster_core.settings import DeviceName, TrackingSettings
from fcluster_core.store.manifest import Episode, Recipe
from fcluster_core.store.store import Store


@dataclass
class Stages:
    """Runs each stage in this process, one after another. torch is loaded only when needed."""

    store: Store
    series: str
    device: DeviceName | None

    def check_device(self) -> None:
        """Fail before any work if the device is missing."""
        from fcluster_core.runtime.device import choose_device

        choose_device(self.device or "auto")

    def repair(self, weights: str | None, damaged: list[str], models: str | None) -> list[Finding]:
        """Rebuild these files."""
        return repair(self.store, self.series, weights, damaged, models).findings

    def track(self, episode: str, source: str, sha256: str, settings: TrackingSettings) -> Episode:
        """Track one episode."""
        from fcluster_core.series.track import track_video

        return track_video(self.store, self.series, episode, source, sha256, settings)

    def embed(self, episode: str, record: Episode, recipe: Recipe) -> Episode:
        """Embed one episode's crops."""
        from fcluster_core.series.embed import embed_crops

        return embed_crops(self.store, self.series, episode, record, recipe, self.device or "auto")

    def publish(self, delivery: Delivery, recipe: Recipe, options: RunOptions) -> Published:
        """Cluster, and publish a revision."""
        return publish(self.store, self.series, delivery, recipe, options, self.device or "auto")

    def start(self, work: Callable[[], object]) -> Future[object]:
        """Start one episode's work. Here it is finished when this returns."""
        future: Future[object] = Future()
        future.set_result(work())
        return future

    def wait(self, started: list[Future[object]]) -> None:
        """Wait for the work that was started, and raise its first error."""
        for future in started:
            future.result()

    def log_failure(self, episode: str) -> None:
        """Log the exception that is being handled. The run's result reports it to the user."""
        logging.getLogger("fcluster").info("%s failed", episode, exc_info=True)
