"""A series that stays in memory and follows the store, for a program that corrects it often."""

import logging
import threading
import time
from collections.abc import Callable
from dataclasses import replace

from fcluster_core.cast.accepted import Accepted
from fcluster_core.cast.model import Cast
from fcluster_core.series.correct import Change
from fcluster_core.store import journal
from fcluster_core.store.commits import commit_journal, tidy_after_journal
from fcluster_core.store.manifest import Manifest
from fcluster_core.store.series import Series, load_series
from fcluster_core.store.store import Store

RETRY_S = 5.0
HEAD_START_S = 0.4
"""Publishing waits this long, and leaves the cores to the page that follows a correction."""
_log = logging.getLogger(__name__)


class LiveSeries:
    """A correction returns once it is in the journal, and a thread then publishes it.

    Any thread may call it. `on_published` is told of each revision that it makes.
    """

    def __init__(
        self, store: Store, name: str, on_published: Callable[[Manifest], None] = lambda _: None
    ) -> None:
        self.store, self.name, self._on_published = store, name, on_published
        self.lost: list[Accepted] = []
        """Its corrections that gave way to another operator's, made at the same moment."""
        self.fault: str | None = None
        """Why publishing fails, for as long as it does."""
        self._lock, self._publishing = threading.RLock(), threading.Lock()
        self._head = store.require(name)
        self._series: Series | None = None
        self._applied: list[str] = []
        """The journal's files that `_series` has, and `_head` has not."""
        self._own: dict[str, Accepted] = {}
        self._checked_at = 0.0
        self._has_publisher = self._is_behind = False

    def current(self, max_age_s: float = 0) -> Series:
        """The newest revision with the journal's corrections. Unchanged, it is the same object."""
        if (series := self._series) and time.monotonic() - self._checked_at < max_age_s:
            return series
        with self._lock:
            while True:
                # The journal is listed first: a file that is gone by then is in the head.
                listed, head = journal.names(self.store, self.name), self.store.require(self.name)
                try:
                    series = self._follow(head, listed)
                except FileNotFoundError:
                    now = journal.names(self.store, self.name), self.store.require(self.name)
                    if now == (listed, head):
                        raise
                else:
                    self._checked_at = time.monotonic()
                    return series

    def correct(self, correction: Change) -> tuple[Cast, Cast]:
        """Put a correction in the journal, and return the cast before and after it."""
        with self._lock:
            series = self.current()
            before, after = series.cast, correction(series.cast)
            if after is not before:
                accepted = Accepted.between(before, after)
                name = journal.append(self.store, self.name, accepted)
                self._series, self._own[name] = replace(series, cast=after), accepted
                self._applied.append(name)
                self._publish_soon()
            return before, after

    def publish(self) -> None:
        """Return once all that is in the journal is in the tables."""
        with self._publishing:
            if made := commit_journal(self.store, self.name):
                self._move_on_to(made)
            if made or self.fault:
                tidy_after_journal(self.store, self.name)
            if made:
                self._on_published(made)

    def _follow(self, head: Manifest, listed: list[str]) -> Series:
        series, applied = self._series, self._applied
        if series is None or head.lineage != self._head.lineage:
            series, applied = load_series(self.store, head), []
        if new := [name for name in listed if name not in (*head.journal, *applied)]:
            series = replace(series, cast=journal.applied(self.store, self.name, new, series.cast))
            self._publish_soon()  # Their writer may have been killed.
        if head.lineage != self._head.lineage:
            self._note_losses(series.cast, new)
        self._series, self._head, self._applied = series, head, applied + new
        return series

    def _note_losses(self, cast: Cast, waiting: list[str]) -> None:
        """Another writer has committed. What is about someone who has gone is not kept to tell."""
        lost = [name for name, own in self._own.items() if own.is_lost_in(cast)]
        self.lost = [
            own
            for own in (*self.lost, *map(self._own.pop, lost))
            if all(cast.current.get(entry.person_id, entry.creates) for entry in own.entries)
        ]
        self._own = {name: own for name, own in self._own.items() if name in waiting}

    def _move_on_to(self, made: Manifest) -> None:
        """If a revision holds just what is in memory, it need not be read."""
        with self._lock:
            new = [name for name in made.journal if name not in self._head.journal]
            follows = made.lineage[-2] == self._head.lineage[-1]
            if follows and made.format == self._head.format and new == self._applied[: len(new)]:
                self._head, self._applied = made, self._applied[len(new) :]
                self._own = {name: own for name, own in self._own.items() if name not in new}

    def _publish_soon(self) -> None:
        self._is_behind = True
        if not self._has_publisher:
            self._has_publisher = True
            threading.Thread(target=self._keep_publishing, daemon=True).start()

    def _keep_publishing(self) -> None:
        time.sleep(HEAD_START_S)
        while True:
            with self._lock:
                self._has_publisher, self._is_behind = self._is_behind, False
                if not self._has_publisher:
                    return
            try:
                self.publish()
                self.fault = None
            except Exception as error:  # Whatever it is, the journal keeps the corrections.
                if str(error) != self.fault:
                    _log.error("The corrections of %s are not published yet: %s", self.name, error)
                self.fault, self._is_behind = str(error), True
                time.sleep(RETRY_S)
