"""The journal: corrections that were acknowledged, and wait for a commit.

A commit rewrites a series' tables, which takes too long to wait for after every click. So the
review app writes one small file for each correction, and commits afterwards. Every commit takes
in the files that wait, so none is lost if the app is killed. Its manifest lists them, and they are
then deleted.
"""

import uuid
from collections.abc import Iterable
from contextlib import suppress

from pydantic import ValidationError

from fcluster_core.cast.accepted import Accepted
from fcluster_core.cast.model import Cast
from fcluster_core.store import layout
from fcluster_core.store.manifest import Manifest
from fcluster_core.store.store import Store


def append(store: Store, series: str, accepted: Accepted) -> str:
    """Write a file, and return its name. Names sort by time."""
    name = f"{accepted.entries[0].time:%Y%m%dT%H%M%S%f}-{uuid.uuid4().hex[:8]}.json"
    store.initialise()  # An older fcluster would commit without it.
    store.write(f"{layout.journal(series)}/{name}", accepted.model_dump_json().encode())
    return name


def names(store: Store, series: str) -> list[str]:
    """All the files, oldest first. The newest revision may have taken some of them in."""
    return store.names(layout.journal(series))


def waiting(store: Store, head: Manifest) -> list[str]:
    """The files that this revision has not taken in."""
    return [name for name in names(store, head.series) if name not in head.journal]


def applied(store: Store, series: str, files: Iterable[str], cast: Cast) -> Cast:
    """A cast with these files' corrections. A corrupt one has none, and holds nothing up."""
    for name in files:
        with suppress(ValidationError):
            data = store.read(f"{layout.journal(series)}/{name}")
            cast = Accepted.model_validate_json(data).applied_to(cast)
    return cast


def discard(store: Store, head: Manifest) -> None:
    """Delete the files that this revision has taken in."""
    for name in set(head.journal).intersection(names(store, head.series)):
        store.delete(f"{layout.journal(head.series)}/{name}")
