"""Ledgers in the store. They are numbered like revisions, so of two scans only one can write."""

from contextlib import suppress

from pydantic import ValidationError

from fcluster_core.fingerprint import fingerprint
from fcluster_core.store import layout
from fcluster_core.store.ledger import Ledger
from fcluster_core.store.store import Store


class LedgerFile:
    """One series' ledger, as it was when this was opened."""

    def __init__(self, store: Store, inbox: str, series: str) -> None:
        self._store, self._folder = store, layout.ledgers(fingerprint(inbox), series)
        self._numbers = self._list()
        self.ledger = Ledger()
        if self._numbers:
            # A lost ledger costs only a second hashing. If another scan has just replaced it,
            # `replace` will fail.
            with suppress(FileNotFoundError, ValidationError):
                self.ledger = Ledger.model_validate_json(store.read(self._path(self._numbers[-1])))

    def replace(self, ledger: Ledger) -> bool:
        """Write the next ledger, and say whether this scan got in first."""
        if ledger == self.ledger:
            return True
        number = max(self._numbers, default=0) + 1
        self._store.initialise()
        if not self._store.create(self._path(number), ledger.model_dump_json().encode()):
            return False
        *older, newest = self._list()
        for old in older:
            self._store.delete(self._path(old))
        return newest == number

    def _list(self) -> list[int]:
        stems = (name.removesuffix(".json") for name in self._store.names(self._folder))
        return [int(stem) for stem in stems if stem.isdecimal()]

    def _path(self, number: int) -> str:
        return f"{self._folder}/{number:08d}.json"
