"""The episodes of one run, on their way to being clustered."""

from collections.abc import Callable
from concurrent.futures import Future, wait
from functools import cache, partial
from itertools import count
from threading import Lock

from fcluster_core.errors import CancelledError, FclusterError, UnwritableStoreError
from fcluster_core.io.inputs import Inputs
from fcluster_core.io.sources import hash_source, is_gone, is_web
from fcluster_core.io.urls import public_url
from fcluster_core.runtime.memory import TOO_LITTLE, is_lack_of_memory
from fcluster_core.series.admit import Action, Delivery, Outcome, check_by_hash
from fcluster_core.series.copies import same_footage
from fcluster_core.series.prepare import Prepared
from fcluster_core.series.publish import RunOptions
from fcluster_core.series.stages import Stages
from fcluster_core.store.layout import check_name
from fcluster_core.store.manifest import Episode, Manifest, footage
from fcluster_core.tubes.version import tracking_key

Step = Callable[[str, str], None]
"""Takes an episode id and a video's URL."""


class Batch:
    """Tracks and embeds episodes. One that fails stops no other.

    An episode follows its bytes before anything else. So a video that could replace an episode
    waits until every file has been hashed, and it is known which episodes have only moved.
    """

    def __init__(
        self,
        stages: Stages,
        head: Manifest | None,
        prepared: Prepared,
        options: RunOptions,
        inputs: Inputs,
    ) -> None:
        self.outcomes: list[Outcome] = []
        """Of the videos that are not in the delivery."""
        self._stages, self._prepared, self._options = stages, prepared, options
        self._inputs, self._hash = inputs, cache(hash_source)
        self._footage = head.footage if head else {}
        self._removed = head.removed if head else {}
        self._owners = {episode.sha256: name for name, episode in self._footage.items()}
        self._delivery, self._weights_lock = Delivery(), Lock()
        self._started: list[Future[object]] = []
        self._tracked: set[str] = set()
        self._by_bytes: dict[str, Future[object]] = {}
        """The work that settles which episode, if any, has the file with this SHA-256."""
        self._waiting: dict[str, str] = {}
        self._copies: dict[str, tuple[Episode, list[str]]] = {}
        """Tracked videos that wait too, each with the episodes whose place it may take."""

    def process(self) -> Delivery:
        """Take the inputs, and then the stored episodes that the recipe outdates."""
        videos, ready = self._inputs.videos, self._delivery.episodes
        for name, url in videos.items():
            self._guarded(self._sort, name, url)
        # Twins come last, since the episode that has their bytes may be about to be replaced.
        for name in sorted(self._waiting, key=lambda n: self._hash(videos[n]) in self._owners):
            self._guarded(self._admit, self._free_id(name), videos[name])
        self._wait()
        for name in sorted(self._copies, key=lambda n: (-_pixels(self._copies[n][0]), n)):
            self._guarded(self._place_copy, name, videos[name])
        for name, record in self._footage.items():
            if name not in self._tracked and self._must_track(name):
                self._guarded(self._admit, name, record.source)
        self._wait()
        done, key = footage(ready), self._prepared.recipe.embedder_key
        for name, record in self._footage.items():
            if record.embedder_key != key and name not in done:
                self._started.append(self._stages.start(partial(self._embed, name, record)))
        self._wait()
        order = {name: place for place, name in enumerate(videos | self._footage)}
        names = sorted(ready, key=lambda name: (order.get(name, len(order)), name))
        return self._delivery.model_copy(update={"episodes": {n: ready[n] for n in names}})

    def _sort(self, name: str, url: str) -> None:
        """Follow a moved file, and start on a plainly new one. Any other has to wait."""
        check_name("episode", name)
        sha256, source = self._hash(url), public_url(url)
        if (owner := self._owners.get(sha256)) is None:
            if name in self._footage or sha256 in self._by_bytes:
                self._waiting[name] = url
            else:
                self._admit(name, url)
            return
        old = self._footage[owner]
        # A second copy of a whole library would otherwise have the first one hashed at every run.
        is_elsewhere = owner == name and old.source not in self._inputs.ids
        if old.source != source and (is_gone(old.source) if is_elsewhere else self._has_left(old)):
            self._delivery.moved[sha256] = source
            self._footage[owner] = old.model_copy(update={"source": source})
        elif owner == name or (old.source == source and source in self._inputs.ids):
            self._admit(owner, url)
        else:
            self._waiting[name] = url

    def _free_id(self, name: str) -> str:
        """Another id, if this one stays with an episode whose file has been renamed."""
        ids, holder = self._inputs.ids, self._footage.get(name)
        is_known = self._hash(self._inputs.videos[name]) in self._owners
        if is_known or not holder or ids.get(holder.source, name) == name:
            return name
        taken = {other.casefold() for other in (*self._footage, *ids.values())}
        return next(new for n in count(2) if (new := f"{name} ({n})").casefold() not in taken)

    def _admit(self, name: str, url: str) -> None:
        """Start on a video, or else note why there is no need."""
        sha256, old = self._hash(url), self._footage.get(name)
        if sha256 in self._by_bytes:
            wait([self._by_bytes[sha256]])
        taken = self._footage | footage(dict(self._delivery.episodes))
        taken |= {other: record for other, (record, _) in dict(self._copies).items()}
        outcome = check_by_hash(
            name, public_url(url), sha256, taken, self._removed, self._options.replace
        )
        if outcome.action == "added" or (
            outcome.action == "refused" and old and self._has_left(old)
        ):
            self._start(self._track_new, name, url)
        elif outcome.action == "replaced" or (
            outcome.action == "unchanged" and self._must_track(name)
        ):
            self._start(self._track, name, url)
        else:
            self.outcomes.append(outcome)

    def _track_new(self, name: str, url: str) -> None:
        """Track a video that may be another copy of an episode whose file is gone."""
        record = self._tracking(name, url)
        places = [
            other
            for other in same_footage(self._stages.store, record, dict(self._footage))
            if self._has_left(self._footage[other])
        ]
        if record.files and (places or name in self._footage):
            self._copies[name] = record, sorted(places, key=lambda other: other != name)
        else:
            self._embed(name, record)

    def _place_copy(self, name: str, url: str) -> None:
        record, places = self._copies[name]
        place = next(filter(self._is_vacant, places), None)
        if place is None and name in self._footage:
            cause = f"it is other footage than episode {name}, whose file is gone"
            self._note(name, url, "refused", f"{cause}; give --episode another id, or --replace")
            return
        if place is not None:
            self._delivery.superseded.append(self._footage[place].sha256)
        if place is None or place == name:
            self._start(lambda *_: self._embed(name, record), name, url)
            return
        # Tube ids and tombstones belong to the episode's id, so it is tracked again under that.
        for path in record.files.values():
            self._stages.store.delete(path)
        self._tracked.add(place)
        self._start(lambda *_: self._track(place, url), name, url)

    def _is_vacant(self, name: str) -> bool:
        old, delivery = self._footage[name], self._delivery
        return not (
            old.sha256 in delivery.moved
            or old.sha256 in delivery.superseded
            or (name in self._tracked and name not in self._copies)
        )

    def _has_left(self, episode: Episode) -> bool:
        """Whether an episode's source is known not to have its bytes any more."""
        source = episode.source
        try:
            return is_gone(source) or (not is_web(source) and self._hash(source) != episode.sha256)
        except (FclusterError, OSError):
            return False

    def _must_track(self, name: str) -> bool:
        old, settings = self._footage[name], self._prepared.recipe.tracking
        key = tracking_key(self._stages.series, name, old.sha256, settings)
        return self._options.retrack and old.tracking_key != key

    def _track(self, name: str, url: str) -> None:
        self._embed(name, self._tracking(name, url))

    def _tracking(self, name: str, url: str) -> Episode:
        return self._stages.track(name, url, self._hash(url), self._prepared.recipe.tracking)

    def _embed(self, name: str, record: Episode) -> None:
        if record.files:
            with self._weights_lock:
                self._prepared.keep_weights(self._stages.store)
            record = self._stages.embed(name, record, self._prepared.recipe)
        self._delivery.episodes[name] = record

    def _start(self, step: Step, name: str, url: str) -> None:
        self._tracked.add(name)
        self._started.append(work := self._stages.start(partial(self._guarded, step, name, url)))
        self._by_bytes[self._hash(url)] = work
        if name in self._footage:
            self._by_bytes[self._footage[name].sha256] = work

    def _wait(self) -> None:
        self._stages.wait(self._started)
        self._started = []

    def _guarded(self, step: Step, name: str, url: str) -> None:
        try:
            step(name, url)
        except UnwritableStoreError:
            raise
        except CancelledError:
            self._note(name, url, "cancelled", None)
        except (FclusterError, OSError) as error:
            self._note(name, url, "failed", str(error).rstrip("."))
        except Exception as error:
            self._stages.log_failure(name)
            cause = (
                TOO_LITTLE.rstrip(".")
                if is_lack_of_memory(error)
                else f"{error!r}; --verbose shows where"
            )
            self._note(name, url, "failed", cause)

    def _note(self, name: str, url: str, action: Action, note: str | None) -> None:
        self.outcomes.append(
            Outcome(episode=name, source=public_url(url), action=action, note=note)
        )


def _pixels(record: Episode) -> int:
    return record.video.width * record.video.height if record.video else 0
