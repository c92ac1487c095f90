"""Which episode each video of a run is: a new one, a moved one, or another copy of one."""

from concurrent.futures import Future, wait
from functools import cache, partial
from itertools import count
from typing import NamedTuple

from fcluster_core.errors import FclusterError
from fcluster_core.io.hashes import remembered_hash
from fcluster_core.io.inputs import Inputs
from fcluster_core.io.sources import is_gone, is_web
from fcluster_core.io.urls import public_url
from fcluster_core.series.admit import Delivery, Outcome, check_by_hash, ways_to_admit
from fcluster_core.series.prepare import Prepared
from fcluster_core.series.publish import RunOptions
from fcluster_core.series.stages import Stages, Start
from fcluster_core.series.work import Step, Work
from fcluster_core.store.layout import check_name
from fcluster_core.store.manifest import Episode, Manifest, footage
from fcluster_core.store.same_footage import same_footage
from fcluster_core.tubes.version import tracking_key


class _Copy(NamedTuple):
    """A video that is tracked, and waits to take the place of an episode whose file is gone."""

    url: str
    record: Episode
    places: list[str]

    @property
    def pixels(self) -> int:
        return self.record.video.width * self.record.video.height if self.record.video else 0


class Batch:
    """An episode follows its bytes before anything else.

    So a video that could replace an episode waits until every file has been hashed, and it is
    known which episodes have only moved.
    """

    def __init__(
        self,
        stages: Stages,
        start: Start,
        head: Manifest | None,
        prepared: Prepared,
        options: RunOptions,
        inputs: Inputs,
    ) -> None:
        self._store, self._series, self._recipe = stages.store, stages.series, prepared.recipe
        self._work, self._options, self._inputs = Work(stages, prepared, start), options, inputs
        self._footage = head.footage if head else {}
        self._removed = head.removed if head else {}
        self._owners = {episode.sha256: name for name, episode in self._footage.items()}
        self._hash, self._delivery = cache(remembered_hash), Delivery()
        self._tracked: set[str] = set()
        self._by_bytes: dict[str, Future[object]] = {}
        """The work that settles which episode, if any, has the file with this SHA-256."""
        self._waiting: list[str] = []
        self._copies: dict[str, _Copy] = {}

    def process(self) -> tuple[Delivery, list[Outcome]]:
        """Take the inputs, and then the stored episodes that the recipe outdates.

        The outcomes are those of the videos that are not in the delivery.
        """
        videos, work = self._inputs.videos, self._work
        for name, url in videos.items():
            work.attempt(self._sort, name, url)
        # Twins come last, since the episode that has their bytes may be about to be replaced.
        for name in sorted(self._waiting, key=lambda n: self._hash(videos[n]) in self._owners):
            work.attempt(self._admit, self._free_id(name), videos[name])
        for name, url in self._inputs.rivals:
            work.start_guarded(self._refuse_rival, name, url)
        work.wait()
        for name in sorted(self._copies, key=lambda n: (-self._copies[n].pixels, n)):
            work.attempt(self._place_copy, name, self._copies[name].url)
        for name, record in self._footage.items():
            if name not in self._tracked and self._must_track(name):
                work.attempt(self._admit, name, record.source)
        work.wait()
        done = footage(work.ready)
        for name, record in self._footage.items():
            if record.embedder_key != self._recipe.embedder_key and name not in done:
                work.start(partial(work.embed, name, record))
        work.wait()
        order = {name: place for place, name in enumerate(videos | self._footage)}
        for name in sorted(work.ready, key=lambda name: (order.get(name, len(order)), name)):
            self._delivery.episodes[name] = work.ready[name]
        outcomes = sorted(work.outcomes, key=lambda o: order.get(o.episode or "", len(order)))
        return self._delivery, outcomes

    def _sort(self, name: str, url: str) -> None:
        """Follow a moved file, and start on a plainly new one. Any other has to wait."""
        check_name("episode", name)
        sha256, source = self._hash(url), public_url(url)
        if (owner := self._owners.get(sha256)) is None:
            if name in self._footage or sha256 in self._by_bytes:
                self._waiting.append(name)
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
            self._waiting.append(name)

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
        taken = self._footage | footage(dict(self._work.ready))
        taken |= {other: copy.record for other, copy in dict(self._copies).items()}
        outcome = check_by_hash(
            name, public_url(url), sha256, taken, self._removed, self._options.replace
        )
        action = outcome.action
        if action == "added" or (action == "refused" and old and self._has_left(old)):
            self._start(self._track_new, name, url)
        elif action == "replaced" or (action == "unchanged" and self._must_track(name)):
            self._start(self._track, name, url)
        else:
            self._work.outcomes.append(outcome)

    def _track(self, name: str, url: str) -> None:
        self._work.embed(name, self._work.track(name, url, self._hash(url)))

    def _track_new(self, name: str, url: str) -> None:
        """Track a video that may be another copy of an episode whose file is gone."""
        record, known = self._work.track(name, url, self._hash(url)), dict(self._footage)
        places = [e for e in same_footage(self._store, record, known) if self._has_left(known[e])]
        if record.files and (places or name in known):
            self._copies[name] = _Copy(url, record, sorted(places, key=lambda place: place != name))
        else:
            self._work.embed(name, record)

    def _refuse_rival(self, name: str, url: str) -> None:
        """It is tracked to say what it is. If it later takes the episode's place, that is kept."""
        old, sha256 = self._footage[name], self._hash(url)
        if sha256 == old.sha256 or any(
            same_footage(self._store, self._work.track(name, url, sha256), {name: old})
        ):
            cause = f"it is the same footage as {old.source}; delete the one that you do not want"
        else:
            cause = f"it would share the episode id {name!r} with {old.source}; rename it"
        self._work.note(name, url, "refused", cause)

    def _place_copy(self, name: str, url: str) -> None:
        _, record, places = self._copies[name]
        place = next(filter(self._is_vacant, places), None)
        if place is None and name in self._footage:
            cause = f"it is other footage than episode {name}, whose file is gone"
            self._work.note(name, url, "refused", f"{cause}; {ways_to_admit()}")
            return
        if place is not None:
            self._delivery.superseded.append(self._footage[place].sha256)
        if place is None or place == name:
            self._start(lambda *_: self._work.embed(name, record), name, url)
            return
        # Tube ids and tombstones belong to the episode's id, so it is tracked again under that.
        for path in record.files.values():
            self._store.delete(path)
        self._start(self._track, place, url)

    def _start(self, step: Step, name: str, url: str) -> None:
        self._tracked.add(name)
        self._by_bytes[self._hash(url)] = started = self._work.start_guarded(step, name, url)
        if name in self._footage:
            self._by_bytes[self._footage[name].sha256] = started

    def _is_vacant(self, name: str) -> bool:
        """Whether no other file of this run has become this episode."""
        is_replaced = name in self._tracked and name not in self._copies
        settled = (*self._delivery.moved, *self._delivery.superseded)
        return not is_replaced and self._footage[name].sha256 not in settled

    def _has_left(self, episode: Episode) -> bool:
        """Whether an episode's source is known not to have its bytes any more."""
        source = episode.source
        try:
            return is_gone(source) or (not is_web(source) and self._hash(source) != episode.sha256)
        except (FclusterError, OSError):
            return False

    def _must_track(self, name: str) -> bool:
        old = self._footage[name]
        key = tracking_key(self._series, name, old.sha256, self._recipe.tracking)
        return self._options.retrack and old.tracking_key != key
