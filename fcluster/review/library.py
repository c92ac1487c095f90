"""The store's series that the app has open, and what it keeps of them in memory."""

import logging
import threading
from collections import OrderedDict
from collections.abc import Iterable
from functools import lru_cache, partial
from typing import Annotated

import pyarrow as pa
from fastapi import Depends, Request

from fcluster.review.announcer import Announcer
from fcluster.review.view import Row, View
from fcluster_core.cast.log import Correction
from fcluster_core.errors import FclusterError
from fcluster_core.series.live import LiveSeries
from fcluster_core.series.playback import Playback, open_playback, source_stamp
from fcluster_core.store.actors import read_actors
from fcluster_core.store.episodes import read_boxes
from fcluster_core.store.pictures import read_pictures
from fcluster_core.store.store import Store

OPEN_SERIES = 8
KEPT_PORTRAITS, KEPT_CROPS, KEPT_EPISODES = 4000, 100, 8
PICTURE_AGE_S = 1.0
"""A page asks for many pictures at once. They do not each look for a newer revision."""
_log = logging.getLogger(__name__)


class OpenSeries:
    """A live series, its view, and caches of its episodes' files."""

    def __init__(self, live: LiveSeries) -> None:
        self.live = live
        self._view = View(live.name, live.current())
        self._files = _EpisodeFiles(live.store, self._view)

    def view(self, max_age_s: float = 0) -> View:
        """Of the newest state."""
        series, view = self.live.current(max_age_s), self._view
        if series is not view.series:
            self._view = view = View(self.live.name, series)
        if series.episodes is not self._files.episodes:
            self._files = _EpisodeFiles(self.live.store, view)  # A forgotten face goes with them.
        return view

    def actor_names(self, entries: Iterable[Correction]) -> dict[str, str]:
        """By id. The list of actors is read only if one of these entries is about an actor."""
        is_needed = any(entry.kind in ("link", "unlink") for entry in entries)
        return read_actors(self.live.store).names if is_needed else {}

    def portrait(self, clip: Row) -> list[bytes]:
        """A tube's small JPEG, if it has one."""
        return self._files.portraits(clip["episode"], clip["tube_id"], clip["start_s"])

    def crops(self, clip: Row) -> list[bytes]:
        """A tube's larger JPEGs."""
        return self._files.crops(clip["episode"], clip["tube_id"], clip["start_s"])

    def boxes(self, episode: str) -> pa.Table:
        """An episode's rows of `faces`."""
        return self._files.boxes(episode)

    def playback(self, episode: str) -> Playback:
        """An episode's source as it is now. A VideoError says why it cannot be played."""
        stamp = source_stamp(self.view(PICTURE_AGE_S).episode(episode))
        return self._files.playback(episode, *stamp)


class _EpisodeFiles:
    def __init__(self, store: Store, view: View) -> None:
        self.episodes = episodes = view.series.episodes

        def pictures(column: str, episode: str, tube: str, time_s: float) -> list[bytes]:
            return read_pictures(store, episodes[episode], tube, time_s, column)

        def boxes(episode: str) -> pa.Table:
            return read_boxes(store, episodes[episode])

        def playback(episode: str, size: int, _stamp: str) -> Playback:
            return open_playback(store, episodes[episode], size)

        self.portraits = lru_cache(KEPT_PORTRAITS)(partial(pictures, "portrait"))
        self.crops = lru_cache(KEPT_CROPS)(partial(pictures, "jpeg"))
        self.boxes = lru_cache(KEPT_EPISODES)(boxes)
        self.playback = lru_cache(None)(playback)


class Library:
    """The series that were used last stay open."""

    def __init__(self, store: Store) -> None:
        self.store, self.announcer = store, Announcer(store)
        self._open: OrderedDict[str, OpenSeries] = OrderedDict()
        self._lock = threading.Lock()

    def open(self, name: str) -> OpenSeries:
        """A series that must exist."""
        with self._lock:
            if name not in self._open:
                self._open[name] = OpenSeries(self._live(name))
            self._open.move_to_end(name)
            if len(self._open) > OPEN_SERIES:
                self._open.popitem(last=False)
            return self._open[name]

    def publish_all(self) -> None:
        """Publish what waits in any journal, as an app that was killed has left it."""
        for name in self.store.series():
            try:
                self._live(name).publish()
            except (FclusterError, OSError) as error:
                _log.error("The series %s cannot be brought up to date: %s", name, error)

    def opened(self) -> list[OpenSeries]:
        """Those that are in memory."""
        with self._lock:
            return list(self._open.values())

    def publish_open(self) -> None:
        """Return once every correction that this app has taken is in the tables."""
        for series in self.opened():
            series.live.publish()

    def close(self) -> None:
        """Finish publishing."""
        self.publish_open()
        self.announcer.flush()

    def _live(self, name: str) -> LiveSeries:
        return LiveSeries(self.store, name, self.announcer.add)


def _library(request: Request) -> Library:
    return request.app.state.library


TheLibrary = Annotated[Library, Depends(_library)]


def _open_series(library: TheLibrary, series: str) -> OpenSeries:
    return library.open(series)


TheSeries = Annotated[OpenSeries, Depends(_open_series)]
"""The one in the query. Names go there and not in the path, as they may hold any character."""
