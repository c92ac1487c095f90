"""`fcluster.open`, and the store that it returns."""

import os
from collections.abc import Iterator

from fcluster.api.series import Series
from fcluster_core.errors import StoreError
from fcluster_core.store import store as core


class Store:
    """The series in a store, by name."""

    def __init__(self, url: str | os.PathLike[str]) -> None:
        self._store = core.Store(os.fspath(url))
        if self._store.format() is None and not self._store.series():
            raise StoreError(f"There is no store at {self._store.location()}.")

    def series(self) -> list[str]:
        """The names of the series."""
        return self._store.series()

    def __getitem__(self, name: str) -> Series:
        """A series at its newest revision."""
        return Series(self._store, self._store.require(name))

    def __iter__(self) -> Iterator[str]:
        return iter(self.series())

    def __repr__(self) -> str:
        return f"fcluster.open({self._store.location()!r})"


def open(url: str | os.PathLike[str]) -> Store:
    """Open a store by its path or URL. This writes nothing."""
    return Store(url)
