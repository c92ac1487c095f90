"""Finding the series that a command is about."""

from contextlib import suppress

from fcluster_core.errors import FclusterError, StoreError, UsageError
from fcluster_core.store.commits import commit_journal, tidy
from fcluster_core.store.manifest import Manifest
from fcluster_core.store.store import Store


def choose_series(store: Store, series: str | None) -> str:
    """The one named, or else the store's only one."""
    if series is not None:
        return series
    names = store.series()
    if not names:
        raise FclusterError(f"There is no series in {store.location()}; check --store.")
    if len(names) > 1:
        raise UsageError(f"Choose a series with --series: {', '.join(names)}.")
    return names[0]


def open_series(store: str, series: str | None) -> tuple[Store, Manifest]:
    """The store and a series' head, after what other writers left undone, if we may write."""
    opened = Store(store)
    series = choose_series(opened, series)
    with suppress(OSError, StoreError):
        commit_journal(opened, series)
        return opened, tidy(opened, series)
    return opened, opened.require(series)
