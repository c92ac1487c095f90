"""Telling a Prefect server, if there is one, of the revisions that the app makes."""

import logging
import threading
from collections import defaultdict

from fcluster.api.server import has_server
from fcluster_core.store.manifest import Manifest
from fcluster_core.store.store import Store

GATHER_S = 5.0
"""The revisions of this long share one flow run, and one new cast artifact."""
_log = logging.getLogger(__name__)


class Announcer:
    """No correction waits for the server, or fails with it."""

    def __init__(self, store: Store) -> None:
        self._store, self._lock, self._sending = store, threading.Lock(), threading.Lock()
        self._waiting: dict[str, list[tuple[int, str]]] = defaultdict(list)

    def add(self, revision: Manifest) -> None:
        """Announce a revision soon."""
        if not has_server():
            return
        with self._lock:
            if not self._waiting:
                timer = threading.Timer(GATHER_S, self.flush)
                timer.daemon = True
                timer.start()
            self._waiting[revision.series].append((revision.revision, revision.lineage[-1]))

    def flush(self) -> bool:
        """Announce what waits now, and say whether a server has been told of it all."""
        with self._sending:
            with self._lock:
                waiting, self._waiting = self._waiting, defaultdict(list)
            told = [self._send(series, revisions) for series, revisions in waiting.items()]
        return has_server() and all(told)

    def _send(self, series: str, revisions: list[tuple[int, str]]) -> bool:
        from fcluster_flows.corrections import announce_review

        try:
            announce_review(self._store.url, series, revisions)
        except Exception as error:  # Prefect's client has many kinds.
            _log.error("The Prefect server was not told of a revision of %s: %s", series, error)
            return False
        return True
