"""A store: its format version, its series and their manifests, and its copies of weights."""

import hashlib
import json
from contextlib import suppress
from uuid import uuid4

from pydantic import ValidationError

from fcluster_core.advice import command, option
from fcluster_core.errors import (
    NewerFormatError,
    StoreError,
    UnknownNameError,
    UnwritableStoreError,
)
from fcluster_core.store import layout
from fcluster_core.store.files import Files
from fcluster_core.store.manifest import FORMAT_VERSION, Manifest

_UNKNOWN_TO_US = {"extra_forbidden", "enum", "literal_error"}
"""Pydantic's errors for a field, a kind of file or a setting's value that we do not have."""
_probed: set[str] = set()
"""The remote stores that this process has seen to honour conditional writes."""


class Store(Files):
    """Opening a store writes nothing. One of a newer format is refused."""

    def __init__(self, url: str) -> None:
        super().__init__(url)
        self.format()

    def format(self) -> int | None:
        """The newest format that was written here, or None if nothing was."""
        if not self.exists(layout.FORMAT):
            return None
        try:
            version = int(json.loads(self.read(layout.FORMAT))["version"])
        except (ValueError, KeyError, TypeError) as error:
            raise StoreError(
                f"{self.location(layout.FORMAT)} is corrupt, or not fcluster's. If this is a "
                "store that no newer fcluster has written to, delete that file."
            ) from error
        if version > FORMAT_VERSION:
            raise NewerFormatError(
                f"The store {self.location()} has format {version}, and this fcluster reads up to "
                f"{FORMAT_VERSION}. Upgrade fcluster."
            )
        return version

    def initialise(self) -> None:
        """Mark the store with our format before writing to it, so that older versions keep out."""
        version, marker = self.format(), json.dumps({"version": FORMAT_VERSION}).encode()
        if version is None:
            self.create(layout.FORMAT, marker)
        if not (self._local or self.url in _probed):
            self._probe(version or FORMAT_VERSION)
        if version and version < FORMAT_VERSION:
            self.write(layout.FORMAT, marker)

    def _probe(self, version: int) -> None:
        """Create a file that exists. A server that allows it would lose commits without a word."""
        marker = json.dumps({"version": version, "probe": uuid4().hex}).encode()
        if self.create(layout.FORMAT, marker):
            raise UnwritableStoreError(
                f"The server of {self.location()} ignores conditional writes (If-None-Match), so "
                "one writer could undo another's work. Upgrade it, or keep the store elsewhere."
            )
        _probed.add(self.url)

    def keep_weights(self, sha256: str, data: bytes) -> None:
        """Copy base weights into the store, so that no later command needs their source."""
        if not self.exists(layout.weights(sha256)):
            self.initialise()
            self.write(layout.weights(sha256), data)

    def read_weights(self, sha256: str) -> bytes:
        """The store's copy of a model."""
        path = layout.weights(sha256)
        if not self.exists(path) or hashlib.sha256(data := self.read(path)).hexdigest() != sha256:
            raise StoreError(
                f"{self.location(path)} is missing or corrupt. Run "
                f"{command('repair', 'repair-series')}, with {option('weights')} if they are "
                "your own."
            )
        return data

    def series(self) -> list[str]:
        """The series that have a revision."""
        names = map(layout.partition_value, self.names(layout.INTERNAL))
        return [name for name in names if name and self.revisions(name)]

    def check_series(self, name: str) -> None:
        """Refuse a name for a new series if it is unfit, or too like one that is here."""
        # On a disk that ignores case, only the listing tells a series from its twin.
        listed = list(map(layout.partition_value, self.names(layout.INTERNAL)))
        if name not in listed or not self.revisions(name):
            layout.check_new_series(name, listed, self.revisions)

    def revisions(self, series: str) -> list[int]:
        """The revisions that have not been pruned, oldest first."""
        names = (name.removesuffix(layout.SPARE) for name in self.names(layout.revisions(series)))
        stems = (name.removesuffix(".json") for name in names)
        return sorted({int(stem) for stem in stems if stem.isdecimal()})

    def manifest(self, series: str, revision: int) -> Manifest:
        """One revision's manifest, from its second copy if need be."""
        path = layout.manifest(series, revision)
        try:
            return Manifest.model_validate_json(self.read(path))
        except (FileNotFoundError, ValidationError) as error:
            with suppress(FileNotFoundError, ValidationError):
                return Manifest.model_validate_json(self.read(path + layout.SPARE))
            if isinstance(error, FileNotFoundError) and revision not in self.revisions(series):
                raise
            if isinstance(error, ValidationError) and _is_newer(error):
                raise NewerFormatError(
                    f"Revision {revision} of {series!r} in {self.location()} was written by a "
                    "newer fcluster. Upgrade fcluster."
                ) from error
            raise StoreError(
                f"{self.location(path)} is corrupt, with no good second copy. "
                "Restore it from a backup."
            ) from error

    def head(self, series: str) -> Manifest | None:
        """The newest revision, if the series has one."""
        while revisions := self.revisions(series):
            try:
                return self.manifest(series, revisions[-1])
            except FileNotFoundError:
                continue  # pruned since it was listed
        return None

    def require(self, series: str, revision: int | None = None) -> Manifest:
        """A revision of a series that must exist: by default, the newest."""
        if revision is not None:
            with suppress(FileNotFoundError):
                return self.manifest(series, revision)
        if (head := self.head(series)) is None:
            others = ", ".join(self.series())
            hint = f"It has: {others}." if others else f"It has none; check {option('store')}."
            raise UnknownNameError(f"There is no series {series!r} in {self.location()}. {hint}")
        if revision is None:
            return head
        state = "has been pruned" if 0 < revision < head.revision else "does not exist"
        raise StoreError(
            f"Revision {revision} of {series!r} {state}. Read the newest, which is {head.revision}."
        )


def _is_newer(error: ValidationError) -> bool:
    """Whether a manifest states a later format, or is valid except for things that we lack."""
    faults = error.errors()
    later = any(f["loc"] == ("format",) and f["type"] == "less_than_equal" for f in faults)
    return later or all(fault["type"] in _UNKNOWN_TO_US for fault in faults)
