"""The episodes of one run, on their way to being clustered."""

from collections.abc import Callable
from concurrent.futures import Future, wait
from functools import partial
from threading import Lock

from fcluster_core.errors import FclusterError
from fcluster_core.io.sources import hash_source
from fcluster_core.io.urls import public_url
from fcluster_core.series.admit import Outcome, check_by_hash
from fcluster_core.series.prepare import Prepared
from fcluster_core.series.publish import RunOptions
from fcluster_core.series.stages import Stages
from fcluster_core.store.layout import check_name
from fcluster_core.store.manifest import Episode, Manifest, footage
from fcluster_core.tubes.version import tracking_key


class Batch:
    """Tracks and embeds episodes. One that fails stops no other."""

    def __init__(
        self, stages: Stages, head: Manifest | None, prepared: Prepared, options: RunOptions
    ) -> None:
        self.ready: dict[str, Episode] = {}
        self.outcomes: list[Outcome] = []
        """Of the videos that did not get as far as `ready`."""
        self._footage = head.footage if head else {}
        self._removed = head.removed if head else {}
        self._stages, self._prepared, self._options = stages, prepared, options
        self._weights_lock = Lock()
        self._by_bytes: dict[str, Future[object]] = {}
        """The work that settles which episode, if any, has the file with this SHA-256."""

    def process(self, videos: dict[str, str]) -> None:
        """Bring these videos, and the stored episodes that the recipe outdates, to `ready`."""
        stages = self._stages
        stale = {name: e.source for name, e in self._footage.items() if self._must_track(name)}
        work = [self._guarded(self._start, name, url) for name, url in (stale | videos).items()]
        stages.wait([future for future in work if future])
        stages.wait(
            [
                stages.start(partial(self._embed, name, record))
                for name, record in self._footage.items()
                if record.embedder_key != self._prepared.recipe.embedder_key
                and name not in footage(self.ready)
            ]
        )
        order = {name: place for place, name in enumerate(stale | videos | self.ready)}
        self.ready = dict(sorted(self.ready.items(), key=lambda item: order[item[0]]))

    def _must_track(self, name: str) -> bool:
        old, settings = self._footage[name], self._prepared.recipe.tracking
        key = tracking_key(self._stages.series, name, old.sha256, settings)
        return self._options.retrack and old.tracking_key != key

    def _guarded(
        self, step: Callable[..., Future[object] | None], name: str, url: str, *more: str
    ) -> Future[object] | None:
        try:
            return step(name, url, *more)
        except Exception as error:
            self._stages.log_failure(name)
            expected = isinstance(error, FclusterError | OSError)
            note = str(error).rstrip(".") if expected else f"{error!r}; --verbose shows where"
            self.outcomes.append(
                Outcome(episode=name, source=public_url(url), action="failed", note=note)
            )
            return None

    def _start(self, name: str, url: str) -> Future[object] | None:
        """Start on a video, or else note why there is no need."""
        check_name("episode", name)
        sha256 = hash_source(url)
        if sha256 in self._by_bytes:
            wait([self._by_bytes[sha256]])
        taken = self._footage | footage(dict(self.ready))
        outcome = check_by_hash(
            name, public_url(url), sha256, taken, self._removed, self._options.replace
        )
        if outcome.action not in ("added", "replaced") and not (
            outcome.action == "unchanged" and self._must_track(name)
        ):
            self.outcomes.append(outcome)
            return None
        future = self._stages.start(partial(self._guarded, self._track, name, url, sha256))
        self._by_bytes[sha256] = future
        if name in self._footage:
            self._by_bytes[self._footage[name].sha256] = future
        return future

    def _track(self, name: str, url: str, sha256: str) -> None:
        settings = self._prepared.recipe.tracking
        record = self._stages.track(name, url, sha256, settings)
        if record.files:
            self._embed(name, record)
        else:
            self.ready[name] = record

    def _embed(self, name: str, record: Episode) -> None:
        with self._weights_lock:
            self._prepared.keep_weights(self._stages.store)
        self.ready[name] = self._stages.embed(name, record, self._prepared.recipe)
