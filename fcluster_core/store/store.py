"""A store: its format version, its series and their manifests, and its copies of weights."""

import json
from contextlib import suppress

from pydantic import ValidationError

from fcluster_core.errors import StoreError
from fcluster_core.store import layout
from fcluster_core.store.files import Files
from fcluster_core.store.manifest import Manifest

FORMAT_VERSION = 1


class Store(Files):
    """Opening a store writes nothing. One of a newer format is refused."""

    def __init__(self, url: str) -> None:
        super().__init__(url)
        if not self.exists(layout.FORMAT):
            return
        try:
            version = int(json.loads(self.read(layout.FORMAT))["version"])
        except (ValueError, KeyError, TypeError) as error:
            raise StoreError(
                f"{self.location(layout.FORMAT)} is corrupt, or not fcluster's. If this is a "
                "store that no newer fcluster has written to, delete that file."
            ) from error
        if version > FORMAT_VERSION:
            raise StoreError(
                f"The store {self.location()} has format {version}, and this fcluster reads up to "
                f"{FORMAT_VERSION}. Upgrade fcluster."
            )

    def initialise(self) -> None:
        """Mark this as a store, before the first write to it."""
        if not self.exists(layout.FORMAT):
            self.create(layout.FORMAT, json.dumps({"version": FORMAT_VERSION}).encode())

    def keep_weights(self, sha256: str, data: bytes) -> None:
        """Copy base weights into the store, so that no later command needs their source."""
        if not self.exists(layout.weights(sha256)):
            self.initialise()
            self.write(layout.weights(sha256), data)

    def series(self) -> list[str]:
        """The series that have a revision."""
        names = map(layout.partition_value, self.names(layout.INTERNAL))
        return [name for name in names if name and self.revisions(name)]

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

    def require(self, series: str) -> Manifest:
        """The newest revision of a series that must exist."""
        if (head := self.head(series)) is None:
            others = ", ".join(self.series())
            hint = f"It has: {others}." if others else "It has none; check --store."
            raise StoreError(f"There is no series {series!r} in {self.location()}. {hint}")
        return head
