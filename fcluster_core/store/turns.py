"""Fairness between writers. A slow one would lose every race against a stream of quick ones.

The marker only asks them to wait. Whether a commit holds is decided by its conditional create.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from fcluster_core.store import layout
from fcluster_core.store.store import Store

MAX_WAIT_S, POLL_S = 15.0, 0.05
"""A marker that stays for longer is taken to be that of a writer who was killed."""


@contextmanager
def taking_turn(store: Store, series: str, insist: bool) -> Iterator[None]:
    """Around an attempt at a commit: ask the others to wait, or else wait for one who has asked."""
    marker = layout.turn(series)
    if not insist:
        deadline = time.monotonic() + MAX_WAIT_S
        while store.exists(marker):
            if time.monotonic() > deadline:
                store.delete(marker)
            time.sleep(POLL_S)
        yield
        return
    store.write(marker, b"")
    try:
        yield
    finally:
        store.delete(marker)
