"""The episodes of one run, on their way to being clustered."""

from collections.abc import Callable
from concurrent.futures import Future, as_completed, wait
from contextlib import nullcontext
from threading import Lock

from prefect import get_run_logger

from fcluster_core.errors import FclusterError
from fcluster_core.io.sources import hash_source
from fcluster_core.io.urls import public_url
from fcluster_core.runtime.progress import stage
from fcluster_core.series.admit import Outcome, check_by_hash
from fcluster_core.series.prepare import Prepared
from fcluster_core.settings import DeviceName
from fcluster_core.store.layout import check_name
from fcluster_core.store.manifest import Episode, Manifest, footage
from fcluster_core.store.store import Store
from fcluster_core.tubes.version import tracking_key
from fcluster_flows.dispatch import Callers, call
from fcluster_flows.episode import embed_episode, track_episode
from fcluster_tasks.context import is_deployed


class Batch:
    """Tracks and embeds episodes. One that fails stops no other."""

    def __init__(
        self,
        store: Store,
        series: str,
        head: Manifest | None,
        prepared: Prepared,
        device: DeviceName | None,
        replace: bool,
        retrack: bool,
    ) -> None:
        self.ready: dict[str, Episode] = {}
        self.outcomes: list[Outcome] = []
        """Of the videos that did not get as far as `ready`."""
        self._footage = head.footage if head else {}
        self._removed = head.removed if head else {}
        self._store, self._series, self._prepared = store, series, prepared
        self._device, self._replace, self._retrack = device, replace, retrack
        self._callers, self._weights_lock = Callers(), Lock()
        self._by_bytes: dict[str, Future[None]] = {}
        """The work that settles which episode, if any, has the file with this SHA-256."""

    def process(self, videos: dict[str, str]) -> None:
        """Bring these videos, and the stored episodes that the recipe outdates, to `ready`."""
        stale = {name: e.source for name, e in self._footage.items() if self._must_track(name)}
        work = [self._guarded(self._take, name, url) for name, url in (stale | videos).items()]
        _finish([future for future in work if future])
        _finish(
            [
                self._callers.submit(self._embed, name, record)
                for name, record in self._footage.items()
                if record.embedder_key != self._prepared.recipe.embedder_key
                and name not in footage(self.ready)
            ]
        )
        order = {name: place for place, name in enumerate(stale | videos | self.ready)}
        self.ready = dict(sorted(self.ready.items(), key=lambda item: order[item[0]]))

    def _must_track(self, name: str) -> bool:
        old, settings = self._footage[name], self._prepared.recipe.tracking
        key = tracking_key(self._series, name, old.sha256, settings)
        return self._retrack and old.tracking_key != key

    def _guarded(
        self, step: Callable[..., Future[None] | None], name: str, url: str, *more: str
    ) -> Future[None] | None:
        try:
            return step(name, url, *more)
        except Exception as error:
            get_run_logger().exception("%s failed", name)
            expected = isinstance(error, FclusterError | OSError)
            note = str(error).rstrip(".") if expected else f"{error!r}; --verbose shows where"
            self.outcomes.append(
                Outcome(episode=name, source=public_url(url), action="failed", note=note)
            )
            return None

    def _take(self, name: str, url: str) -> Future[None] | None:
        """Start on a video, or else note why there is no need."""
        check_name("episode", name)
        sha256 = hash_source(url)
        if sha256 in self._by_bytes:
            wait([self._by_bytes[sha256]])
        taken = self._footage | footage(dict(self.ready))
        outcome = check_by_hash(name, public_url(url), sha256, taken, self._removed, self._replace)
        if outcome.action not in ("added", "replaced") and not (
            outcome.action == "unchanged" and self._must_track(name)
        ):
            self.outcomes.append(outcome)
            return None

        def work() -> None:
            self._guarded(self._track, name, url, sha256)

        self._by_bytes[sha256] = future = self._callers.submit(work)
        if name in self._footage:
            self._by_bytes[self._footage[name].sha256] = future
        return future

    def _track(self, name: str, url: str, sha256: str) -> None:
        settings = self._prepared.recipe.tracking
        record = call(track_episode, self._store.url, self._series, name, url, sha256, settings)
        if record.files:
            self._embed(name, record)
        else:
            self.ready[name] = record

    def _embed(self, name: str, record: Episode) -> None:
        with self._weights_lock:
            self._prepared.keep_weights(self._store)
        recipe = self._prepared.recipe
        self.ready[name] = call(
            embed_episode, self._store.url, self._series, name, record, recipe, self._device
        )


def _finish(work: list[Future[None]]) -> None:
    """In process the work is done by now, and has shown its own progress."""
    bar = stage("Episodes", len(work)) if work and is_deployed() else nullcontext(lambda _: None)
    with bar as advance:
        for done, future in enumerate(as_completed(work), start=1):
            future.result()
            advance(done)
