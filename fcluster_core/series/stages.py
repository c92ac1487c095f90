"""Where the stages of a run are carried out. The flows override this to use workers."""

import logging
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_EXCEPTION, Future, ThreadPoolExecutor, as_completed, wait
from contextlib import contextmanager
from contextvars import copy_context
from dataclasses import dataclass
from importlib import import_module
from threading import Event

from fcluster_core.runtime.limits import usable_cores
from fcluster_core.runtime.progress import stopping
from fcluster_core.runtime.subprocesses import pool
from fcluster_core.series.admit import Delivery
from fcluster_core.series.prepare import Prepared
from fcluster_core.series.publish import Published, RunOptions, publish
from fcluster_core.series.repair import Finding, repair
from fcluster_core.settings import DeviceName, TrackingSettings
from fcluster_core.store.manifest import Episode, Recipe
from fcluster_core.store.store import Store

EPISODES_AT_ONCE = 2
"""Each stage can use all the cores. A second episode fills them while one starts or ends."""
HEAD_START_S = 1.5
"""Loading the face model holds Python's lock, so the tracking gets this long to start first."""

Start = Callable[[Callable[[], object]], Future[object]]
"""Starts one episode's work."""


@dataclass
class Stages:
    """Runs each stage in this process. torch is loaded only when needed."""

    store: Store
    series: str
    device: DeviceName | None

    def check_device(self) -> None:
        """Fail before any work if the device is missing."""
        if self.device == "cuda":
            from fcluster_core.runtime.device import choose_device

            choose_device(self.device)

    def repair(self, weights: str | None, damaged: list[str], models: str | None) -> list[Finding]:
        """Rebuild these files."""
        return repair(self.store, self.series, weights, damaged, models).findings

    def track(self, episode: str, source: str, sha256: str, settings: TrackingSettings) -> Episode:
        """Track one episode."""
        from fcluster_core.series.track import track_video

        return track_video(
            self.store, self.series, episode, source, sha256, settings, self.device or "auto"
        )

    def embed(self, episode: str, record: Episode, recipe: Recipe) -> Episode:
        """Embed one episode's crops."""
        from fcluster_core.series.embed import embed_crops

        return embed_crops(self.store, self.series, episode, record, recipe, self.device or "auto")

    def publish(self, delivery: Delivery, recipe: Recipe, options: RunOptions) -> Published:
        """Cluster, and publish a revision."""
        return publish(self.store, self.series, delivery, recipe, options, self.device or "auto")

    @contextmanager
    def side_by_side(self) -> Iterator[Start]:
        """Within this, episodes are worked on by threads. An error or Ctrl-C stops them all."""
        token = stopping.set(stop := Event())
        with pool.kept(), ThreadPoolExecutor(min(usable_cores(), EPISODES_AT_ONCE)) as threads:

            def start(work: Callable[[], object]) -> Future[object]:
                # Two threads that import different parts of SciPy at once can deadlock.
                import_module("fcluster_core.series.track")
                return threads.submit(copy_context().run, work)

            try:
                yield start
            finally:
                stopping.reset(token)
                stop.set()
                threads.shutdown(cancel_futures=True)

    def wait(self, started: list[Future[object]], prepared: Prepared) -> None:
        """Wait for the work that was started, and raise its first error."""
        if wait(started, HEAD_START_S, FIRST_EXCEPTION).not_done and usable_cores() > 1:
            from fcluster_core.series.embed import warm_up

            warm_up(self.store, prepared, self.device or "auto")
        for future in as_completed(started):
            future.result()

    def log_failure(self, episode: str) -> None:
        """Log the exception that is being handled. The run's result reports it to the user."""
        logging.getLogger("fcluster").info("%s failed", episode, exc_info=True)
